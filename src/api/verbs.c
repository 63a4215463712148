/* The public verbs. Each turns the options into a request, for the layer that does the work. */
#include "api/request.h"
#include "receipts/receipts.h"
#include "repair/repair.h"
#include "repair/salvage/salvage.h"
#include "saves/saves.h"
#include "seal/sealing.h"
#include "split/split.h"
#include "transfer/compare.h"
#include "transfer/pull/pull.h"
#include "transfer/push.h"

ckpt_error ckpt_check(const ckpt_options *options, const char *const *targets, size_t target_count,
                      ckpt_report **report)
{
    ckpt_request request = ckpt_request_of(options);
    if (request.options.numbers[CKPT_NUMBER_OLDER_THAN_MS] != CKPT_NO_NUMBER)
        return ckpt_scrub(request, targets, target_count, report);
    return ckpt_check_targets(&request, targets, target_count, report);
}

ckpt_error ckpt_check_part(const ckpt_options *options, const char *const *targets,
                           size_t target_count, size_t index, size_t count, ckpt_report **report)
{
    return ckpt_split_check(ckpt_request_of(options), targets, target_count, index, count, report);
}

ckpt_error ckpt_merge(const ckpt_options *options, const char *const *texts, const size_t *sizes,
                      size_t count, ckpt_report **report)
{
    return ckpt_split_merge(ckpt_request_of(options), texts, sizes, count, report);
}

ckpt_error ckpt_saves_find(const ckpt_options *options, const char *folder, ckpt_saves **saves)
{
    return ckpt_saves_gather(ckpt_request_of(options), folder, saves);
}

ckpt_error ckpt_check_save(const ckpt_options *options, const char *path, const char *previous,
                           ckpt_report **report)
{
    return ckpt_saves_check_one(ckpt_request_of(options), path, NULL, previous, report);
}

ckpt_error ckpt_watch(const ckpt_options *options, const char *folder, ckpt_watcher *watcher,
                      void *context)
{
    ckpt_request request = ckpt_request_of(options);
    if (request.options.rules[CKPT_RULE_WATCH_NAME].count)
        ckpt_receipts_attach(&request, folder, NULL);
    ckpt_error error = ckpt_saves_watch(request, folder, &(ckpt_watch_client){context, watcher});
    ckpt_receipts_detach(&request);
    return error;
}

ckpt_error ckpt_write_seal(const ckpt_options *options, const ckpt_seal_options *seal_options,
                           const char *target, ckpt_sealing **sealing)
{
    return ckpt_seal_target(ckpt_request_of(options), seal_options, target, sealing);
}

ckpt_error ckpt_repair_plan(const ckpt_options *options, const char *target,
                            const char *const *copies, size_t copy_count, unsigned flags,
                            ckpt_repair **repair)
{
    return ckpt_repair_begin(ckpt_request_of(options), target, copies, copy_count, flags, repair);
}

ckpt_error ckpt_salvage_run(const ckpt_options *options, const char *target, const char *out,
                            const char *const *copies, size_t copy_count, bool dry_run,
                            ckpt_salvage **salvage)
{
    ckpt_salvage_writer salvager = {.request = ckpt_request_of(options),
                                    .target = target,
                                    .copies = {(const char **)copies, copy_count},
                                    .is_dry = dry_run};
    return ckpt_salvage_perform(&salvager, out, salvage);
}

ckpt_error ckpt_gate(const ckpt_options *options, const char *target, const char *destination,
                     ckpt_transfer **transfer)
{
    return ckpt_transfer_run(ckpt_request_of(options), CKPT_PURPOSE_GATE, target, destination,
                             ckpt_gate_open, 0, transfer);
}

ckpt_error ckpt_push(const ckpt_options *options, const char *target, const char *url,
                     unsigned flags, ckpt_transfer **transfer)
{
    *transfer = NULL;
    if (!url || (flags & ~(unsigned)(CKPT_PUSH_FORCE | CKPT_PUSH_KEEP | CKPT_PUSH_DRY_RUN)))
        return CKPT_ERROR_ARGUMENT;
    return ckpt_transfer_run(ckpt_request_of(options), CKPT_PURPOSE_PUSH, target, url,
                             ckpt_push_target, flags, transfer);
}

ckpt_error ckpt_push_try(const ckpt_options *options, const char *url, ckpt_transfer **transfer)
{
    *transfer = NULL;
    if (!url)
        return CKPT_ERROR_ARGUMENT;
    return ckpt_transfer_run(ckpt_request_of(options), CKPT_PURPOSE_PUSH, "", url,
                             ckpt_push_try_destination, 0, transfer);
}

ckpt_error ckpt_pull(const ckpt_options *options, const char *source, const char *folder,
                     unsigned flags, ckpt_transfer **transfer)
{
    *transfer = NULL;
    if (!folder || (flags & ~(unsigned)(CKPT_PULL_FORCE | CKPT_PULL_LATEST | CKPT_PULL_ALLOW_NONE)))
        return CKPT_ERROR_ARGUMENT;
    return ckpt_transfer_run(ckpt_request_of(options), CKPT_PURPOSE_PULL, source, folder,
                             ckpt_pull_source, flags, transfer);
}

ckpt_error ckpt_compare(const ckpt_options *options, const char *copy, const char *original,
                        ckpt_transfer **transfer)
{
    *transfer = NULL;
    if (!copy)
        return CKPT_ERROR_ARGUMENT;
    return ckpt_transfer_run(ckpt_request_of(options), CKPT_PURPOSE_COMPARE, original, copy,
                             ckpt_compare_target, 0, transfer);
}

ckpt_error ckpt_watch_and_push(const ckpt_options *options, const char *folder, const char *url,
                               unsigned flags, ckpt_push_watcher *watcher, void *context)
{
    if (flags & ~(unsigned)CKPT_PUSH_FORCE)
        return CKPT_ERROR_ARGUMENT;
    return ckpt_push_each_save(ckpt_request_of(options), folder, url, flags, watcher, context);
}
