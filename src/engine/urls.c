#include "engine/urls.h"

#include <errno.h>

#include "engine/conclude.h"
#include "net/settings.h"
#include "net/url.h"
#include "store/remote/rclone/rclone.h"

ckpt_service_settings ckpt_service_settings_of(const ckpt_options *options)
{
    return (ckpt_service_settings){
        .heap = options->heap,
        .may_ask_instance = options->flags[CKPT_FLAG_INSTANCE_CREDENTIALS] ||
                            ckpt_variable_is_on("CKPTCHECK_INSTANCE_CREDENTIALS"),
        .max_spool = ckpt_max(options->numbers[CKPT_NUMBER_MAX_SPOOL], 1),
    };
}

static bool goes_on(void *run)
{
    return ckpt_run_goes_on(run);
}

/* A path from a report lacks the password and the signature that its folder was named with. */
static const char *with_secrets(ckpt_arena *arena, const char *target, const char *folder)
{
    ckpt_url own, given;
    if (!folder || !ckpt_url_split(target, &own) || !ckpt_url_split(folder, &given) ||
        !ckpt_url_same_origin(
            folder,
            ckpt_arena_printf(arena, "%.*s", (int)((const char *)own.path.data - target), target)))
        return ckpt_rclone_with_secrets(arena, target, folder);
    const char *path = ckpt_url_escape_path(arena, (const char *)own.path.data);
    return ckpt_arena_printf(arena, "%.*s%s?%s", (int)((const char *)given.path.data - folder),
                             folder, path, ckpt_arena_text(arena, given.query));
}

static void flag_unreachable(ckpt_survey *survey, const char *shown, const ckpt_failure *failure)
{
    ckpt_finding finding = ckpt_finding_make(
        CKPT_UNREADABLE, shown,
        ckpt_arena_printf(&survey->arena, "it cannot be read: %s", failure->text));
    ckpt_report_add(survey->run->report, survey->run->options,
                    ckpt_artifact_make(shown, "unknown", "not examined"), &finding, 1);
}

static bool stop_at_once(void *context, const char *name, const ckpt_stat *stat)
{
    (void)context, (void)name, (void)stat;
    return false;
}

static void add_url(ckpt_survey *survey, const char *path, const char *shown)
{
    const ckpt_store *store = survey->tree.store;
    ckpt_report *report = survey->run->report;
    /* Were the store out of reach, each folder on the way would say so. */
    ckpt_stat stat;
    bool is_folder = store->stat(store, path, &stat) == 0 && stat.kind == CKPT_KIND_FOLDER;
    if (is_folder && survey->run->request->lists_at_once)
        ckpt_remote_list_deep(store, path);
    int error = is_folder ? store->list(store, path, stop_at_once, NULL) : 0;
    if (!error)
        error = ckpt_survey_add_path(survey, path, shown, true);
    if (!error)
        return;
    int reason = error == ENOENT && store->lists_partly ? store->stat_anew(store, path, &stat) : 0;
    ckpt_failure failure = ckpt_store_failure(store, path, reason ? reason : error);
    bool is_absent = failure.error == ENOENT || failure.error == ENOTDIR;
    bool is_explained = !ckpt_text_is(failure.text, ckpt_errno_text(failure.error).text);
    report->misses_target = true;
    report->has_absent_target |= is_absent;
    if (is_absent)
        ckpt_run_say(survey->run, &report->complaints,
                     "%s: no such object, folder or checkpoint prefix%s%s", shown,
                     is_explained ? "; " : "", is_explained ? failure.text : "");
    else
        flag_unreachable(survey, shown, &failure);
}

/* Readers advise as for local files, but no such command takes a URL. */
static void adapt_step(ckpt_arena *arena, const char *root, const char **step)
{
    if (*step && strstr(*step, root))
        *step =
            ckpt_arena_printf(arena, "with the store's own tools, or on a local copy: %s", *step);
}

static void adapt_steps(ckpt_report *report, size_t first, const char *root)
{
    for (size_t i = first; i < report->artifacts.count; i++) {
        ckpt_artifact *artifact = &report->artifacts.items[i];
        adapt_step(&report->arena, root, &artifact->advice);
        CKPT_EACH (finding, &artifact->findings)
            adapt_step(&report->arena, root, &finding->next);
    }
}

/* Takes the first of the URLs and all that lie in its store, and sets them to NULL. */
static void survey_store(ckpt_run *run, ckpt_store *store, const char *path, const char **urls,
                         size_t count)
{
    uint64_t read_before = run->shared.bytes_read;
    size_t published_before = run->report->artifacts.count;
    ckpt_pool_grow(&run->pool, ckpt_most_in_flight());
    ckpt_survey survey;
    if (ckpt_survey_init(&survey, run, store, 0)) {
        survey.tree.root->shown = ckpt_remote_root(store);
        for (size_t i = 0; i < count; i++) {
            if (i && !(urls[i] && (path = ckpt_remote_locate(store, urls[i]))))
                continue;
            add_url(&survey, path, ckpt_target_shown(&survey.arena, urls[i]));
            urls[i] = NULL;
        }
        ckpt_survey_check(&survey);
        adapt_steps(run->report, published_before, ckpt_remote_root(store));
    }
    ckpt_survey_release(&survey);
    run->shared.bytes_read = read_before + ckpt_http_received(ckpt_remote_service(store)->http);
}

void ckpt_survey_urls(ckpt_run *run, const char *const *targets, size_t target_count)
{
    ckpt_arena arena;
    ckpt_arena_init(&arena, run->shared.heap, CKPT_UNKNOWN);
    ckpt_strings urls = {0};
    for (size_t i = 0; i < target_count; i++)
        if (ckpt_is_url(targets[i]))
            (void)CKPT_PUSH(&arena, &urls, with_secrets(&arena, targets[i], run->request->run_url));
    ckpt_service_settings settings = ckpt_service_settings_of(run->options);
    settings.http = (ckpt_http_settings){.goes_on = goes_on, .context = run};
    for (size_t i = 0; i < urls.count && !run->error && arena.state == CKPT_ARENA_OK; i++) {
        const char *url = urls.items[i];
        const char *path;
        ckpt_failure failure = {0};
        ckpt_store *store = url ? ckpt_remote_open(url, &settings, &path, &failure) : NULL;
        if (store) {
            survey_store(run, store, path, urls.items + i, urls.count - i);
        } else if (url) {
            run->report->misses_target = true;
            ckpt_run_say(run, &run->report->complaints, "%s: %s", ckpt_target_shown(&arena, url),
                         failure.text);
        }
        ckpt_remote_close(store);
    }
    if (arena.state != CKPT_ARENA_OK)
        ckpt_run_stop(run, CKPT_ERROR_MEMORY);
    ckpt_arena_release(&arena);
}
