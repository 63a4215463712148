#include "upload/push.h"

#include <errno.h>

#include "upload/match.h"
#include "upload/send.h"

/* For aborting what a cancelled push leaves unfinished. */
#define GRACE (10 * CKPT_SECOND)

enum { LONGEST_KEY = 1024 };

typedef CKPT_LIST(ckpt_transfer_file *) file_list;

static bool is_valid_key(const char *key)
{
    size_t size = strlen(key);
    return size <= LONGEST_KEY && ckpt_utf8_valid_size(ckpt_bytes_of(key)) == size &&
           !strpbrk(key, "\r\n");
}

static bool can_be_sent(ckpt_transfer *transfer)
{
    if (transfer->excluded_payload)
        return ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE,
                                  "%s is excluded, but its checkpoint is not; exclude all of that",
                                  transfer->excluded_payload);
    CKPT_EACH (file, &transfer->files)
        if ((*file)->key && !is_valid_key((*file)->key))
            return ckpt_transfer_fail(
                transfer, CKPT_EXIT_TROUBLE,
                "%s cannot be named in a bucket, which takes one line of UTF-8 "
                "of up to 1,024 bytes; rename or --exclude it",
                (*file)->path);
    return true;
}

static bool note_any(void *context, const char *name, const ckpt_object *object)
{
    (void)name, (void)object;
    *(bool *)context = true;
    return false;
}

/* One listing can spare a request for each file. */
static bool may_be_occupied(ckpt_site *site)
{
    ckpt_transfer *transfer = site->transfer;
    if (transfer->name)
        return true;
    bool is_occupied = false;
    ckpt_mishap mishap = {0};
    if (site->service->list(site->service, &transfer->arena, site->prefix, note_any, &is_occupied,
                            &mishap))
        return is_occupied;
    return mishap.error == EACCES ||
           ckpt_transfer_fail(transfer, CKPT_EXIT_TROUBLE, "%s: %s", site->shown, mishap.text);
}

static void look_ahead(ckpt_site *site, ckpt_arena *arena, ckpt_transfer_file *file)
{
    ckpt_match(site, arena, file, CKPT_MATCH_PROVE);
    if (file->outcome == CKPT_OUTCOME_MISSING ||
        (file->outcome == CKPT_OUTCOME_DIFFERENT && file->role == CKPT_ROLE_POINTER)) {
        file->outcome = CKPT_OUTCOME_PENDING;
        file->message = NULL;
    }
}

static size_t depth_of(const ckpt_transfer_file *file)
{
    size_t depth = 0;
    for (const char *at = file->name; file->role != CKPT_ROLE_DATA && *at; at++)
        depth += *at == '/';
    return depth;
}

/* By role; within one, what lies deeper comes first, since what lies above commits that too. */
static int compare_waves(const ckpt_transfer_file *a, const ckpt_transfer_file *b)
{
    return a->role != b->role ? ckpt_order(a->role, b->role) : ckpt_order(depth_of(b), depth_of(a));
}

static int compare_for_sending(const void *a, const void *b)
{
    const ckpt_transfer_file *first = *(ckpt_transfer_file *const *)a;
    const ckpt_transfer_file *second = *(ckpt_transfer_file *const *)b;
    int order = compare_waves(first, second);
    order = order ? order : ckpt_order(second->stat.size, first->stat.size);
    return order ? order : strcmp(first->name, second->name);
}

static int compare_for_removal(const void *a, const void *b)
{
    return compare_for_sending(b, a);
}

/* A wave begins only when all of the one before it has succeeded. */
static bool run_waves(ckpt_site *site, file_list files, ckpt_file_step *step)
{
    for (size_t first = 0, count = 1; first < files.count; first += count, count = 1) {
        ckpt_transfer_file **wave = files.items + first;
        while (first + count < files.count && compare_waves(wave[0], wave[count]) == 0)
            count++;
        ckpt_site_visit(site, wave, count, step);
    }
    return !site->is_down && !site->run->error;
}

static bool commits(const ckpt_transfer_file *file)
{
    return file->role == CKPT_ROLE_INDEX || file->role == CKPT_ROLE_MARKER;
}

/* Of one artifact. */
typedef struct {
    bool is_replaced, has_commit;
    size_t writes;
} overwriting;

static overwriting *overwriting_of(ckpt_arena *arena, ckpt_map *all, const ckpt_transfer_file *file)
{
    ckpt_map_value *value = file->artifact && file->outcome != CKPT_OUTCOME_LEFT
                                ? ckpt_map_put(arena, all, ckpt_bytes_of(file->artifact), NULL)
                                : NULL;
    if (value && !value->pointer)
        value->pointer = CKPT_NEW(arena, overwriting);
    return value ? value->pointer : NULL;
}

/*
 * The indexes and markers of each artifact that is replaced, even if they stay the same. One that
 * has none, such as a set of ranks, loses its old files, since a mix of old and new would load.
 */
static file_list files_to_remove(ckpt_transfer *transfer)
{
    ckpt_map all = {0};
    file_list found = {0};
    CKPT_EACH (file, &transfer->files) {
        overwriting *artifact = overwriting_of(&transfer->arena, &all, *file);
        if (!artifact)
            continue;
        artifact->is_replaced |= (*file)->outcome == CKPT_OUTCOME_DIFFERENT;
        artifact->has_commit |= commits(*file);
        artifact->writes += (*file)->outcome != CKPT_OUTCOME_IDENTICAL;
    }
    CKPT_EACH (each, &transfer->files) {
        ckpt_transfer_file *file = *each;
        const overwriting *artifact = overwriting_of(&transfer->arena, &all, file);
        if (!artifact || !artifact->is_replaced || !file->exists)
            continue;
        if (artifact->has_commit ? commits(file)
                                 : artifact->writes > 1 && file->outcome == CKPT_OUTCOME_DIFFERENT)
            (void)CKPT_PUSH(&transfer->arena, &found, file);
    }
    CKPT_SORT(&found, compare_for_removal);
    return found;
}

static bool resolve_conflicts(ckpt_site *site, bool is_forced)
{
    ckpt_transfer *transfer = site->transfer;
    size_t count = ckpt_transfer_count(transfer, CKPT_OUTCOME_DIFFERENT, NULL);
    if (count && !is_forced)
        return ckpt_transfer_fail(transfer, CKPT_EXIT_REFUSED,
                                  "nothing was uploaded: %s already has %s with other contents; "
                                  "--force replaces what differs",
                                  site->shown, ckpt_count_text(count, "file").text);
    file_list doomed = files_to_remove(transfer);
    CKPT_EACH (file, &transfer->files) {
        if ((*file)->outcome == CKPT_OUTCOME_DIFFERENT) {
            (*file)->outcome = CKPT_OUTCOME_PENDING;
            (*file)->message = NULL;
        }
    }
    return ckpt_transfer_goes_on(transfer) && run_waves(site, doomed, ckpt_send_remove);
}

static void send_pending(ckpt_site *site)
{
    ckpt_transfer *transfer = site->transfer;
    file_list pending = {0};
    uint64_t size = 0;
    CKPT_EACH (file, &transfer->files)
        if ((*file)->outcome == CKPT_OUTCOME_PENDING &&
            CKPT_PUSH(&transfer->arena, &pending, *file))
            size += (*file)->stat.size;
    CKPT_SORT(&pending, compare_for_sending);
    ckpt_site_expect(site, site->options.flags[CKPT_FLAG_DEEP] ? 2 * size : size);
    if (ckpt_transfer_goes_on(transfer))
        run_waves(site, pending, ckpt_send);
    site->grace = ckpt_steady_clock() + GRACE;
    ckpt_site_visit(site, transfer->files.items, transfer->files.count, ckpt_send_tidy);
}

void ckpt_push_files(ckpt_site *site, unsigned flags)
{
    ckpt_transfer *transfer = site->transfer;
    if (!ckpt_site_address(site) || !can_be_sent(transfer))
        return;
    ckpt_site_expect(site, 0);
    if (may_be_occupied(site))
        ckpt_site_visit(site, transfer->files.items, transfer->files.count, look_ahead);
    if (ckpt_site_fail_for_files(site) && resolve_conflicts(site, flags & CKPT_PUSH_FORCE))
        send_pending(site);
    const ckpt_transfer_file *first;
    if (ckpt_site_fail_for_files(site) &&
        ckpt_transfer_count(transfer, CKPT_OUTCOME_DIFFERENT, &first))
        ckpt_transfer_fail(transfer, CKPT_EXIT_REFUSED, "%s: %s", first->destination,
                           first->message);
    ckpt_site_mention_unconfirmed(site);
}

static void push(ckpt_transfer *transfer, unsigned flags)
{
    ckpt_site site;
    if (ckpt_site_open(&site, transfer, true) && ckpt_gate_pass(transfer))
        ckpt_push_files(&site, flags);
    ckpt_site_close(&site);
}

ckpt_error ckpt_push(const ckpt_options *options, const char *target, const char *url,
                     unsigned flags, ckpt_transfer **transfer)
{
    *transfer = NULL;
    if (!url || (flags & ~(unsigned)CKPT_PUSH_FORCE))
        return CKPT_ERROR_ARGUMENT;
    return ckpt_transfer_run(options, target, url, push, flags, transfer);
}
