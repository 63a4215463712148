/* Surveys of stores other than the user's: the inside of an archive, and standard input. */
#include "reader/mount.h"

#include <errno.h>

#include "check/mount.h"
#include "check/survey.h"
#include "reader/auction.h"
#include "reader/registry.h"
#include "reader/remote.h"
#include "store/archive.h"
#include "store/pipe.h"

bool ckpt_is_pipe(const ckpt_entry *file)
{
    return file->tree->store == &ckpt_pipe_store;
}

bool ckpt_may_mount(ckpt_job *job, ckpt_entry *file)
{
    uint64_t most = ckpt_settings_of(job)->max_depth;
    if (job->survey->depth < most)
        return true;
    ckpt_flag(job, CKPT_LIMIT, ckpt_in(file),
              "archives nest more than %" PRIu64 " deep here; raise --max-depth", most);
    return false;
}

static const ckpt_content *content_of(const ckpt_entry *file)
{
    char path[PATH_MAX];
    if (!ckpt_is_file(file) || file->is_embedded || ckpt_entry_store_path(file, NULL, path) != 0)
        return NULL;
    return ckpt_archive_content(file->tree->store, path);
}

const void *ckpt_member_note(const ckpt_entry *file)
{
    const ckpt_content *content = content_of(file);
    return content ? content->note : NULL;
}

/* A bid reads the start of a file, for which the archive would have to be walked again. */
static void withhold_inert_members(ckpt_survey *survey)
{
    ckpt_entries folders = {0};
    (void)CKPT_PUSH(&survey->arena, &folders, survey->tree.root);
    for (size_t i = 0; i < folders.count; i++) {
        ckpt_entries children;
        if (ckpt_entry_list(folders.items[i], &children) != 0)
            ckpt_run_stop(survey->run, CKPT_ERROR_MEMORY);
        CKPT_EACH (child, &children) {
            const ckpt_content *content = content_of(*child);
            if (content && content->is_inert)
                ckpt_mark_entry(*child, CKPT_MARK_TAKEN);
            else if (ckpt_is_folder(*child) && !(*child)->stat.is_link)
                (void)CKPT_PUSH(&survey->arena, &folders, *child);
        }
    }
}

static const char *replace_all(ckpt_arena *arena, const char *text, ckpt_bytes old,
                               const char *replacement)
{
    ckpt_bytes rest = ckpt_bytes_of(text);
    ckpt_buffer result = {0};
    for (size_t at; old.size && (at = ckpt_bytes_find(rest, old)) < rest.size;) {
        ckpt_buffer_append(arena, &result, ckpt_bytes_first(rest, at));
        ckpt_buffer_append(arena, &result, ckpt_bytes_of(replacement));
        rest = ckpt_bytes_after(rest, at + old.size);
    }
    ckpt_buffer_append(arena, &result, rest);
    return ckpt_arena_text(arena, ckpt_buffer_bytes(&result));
}

/* How a quoted word starts that begins with `root`, up to where `sequel` is `spelled`. */
static ckpt_bytes quoted_start(ckpt_arena *arena, const char *root, const char *sequel,
                               const char *spelled)
{
    ckpt_bytes word =
        ckpt_bytes_of(ckpt_shell_quote(arena, ckpt_arena_printf(arena, "%s%s", root, sequel)));
    return ckpt_bytes_first(word, word.size - ckpt_min(word.size, strlen(spelled)));
}

/* No shell can follow "FILE!/path", so such a command is given for the unpacked files. */
static void unpack_step(ckpt_survey *inner, const char *archive, const char **step)
{
    if (!*step)
        return;
    ckpt_arena *arena = &inner->arena;
    const char *root = inner->tree.root->shown;
    const char *const spellings[] = {ckpt_path_join(arena, ".", root), root};
    const char *text = *step;
    for (size_t i = 0; i < CKPT_COUNT(spellings); i++) {
        text = replace_all(arena, text, quoted_start(arena, spellings[i], "\n", "\\012'"), "$'./");
        text = replace_all(arena, text, quoted_start(arena, spellings[i], "", "'"), "'./");
    }
    if (!ckpt_text_is(text, *step))
        *step = ckpt_arena_printf(&inner->run->report->arena, "unpack %s, and in that folder: %s",
                                  ckpt_shell_quote(arena, archive), text);
}

static size_t published_count(ckpt_run *run)
{
    pthread_mutex_lock(&run->lock);
    size_t count = run->report->artifacts.count;
    pthread_mutex_unlock(&run->lock);
    return count;
}

static void unpack_steps(ckpt_survey *inner, const char *archive, size_t first)
{
    ckpt_run *run = inner->run;
    pthread_mutex_lock(&run->lock);
    for (size_t i = first; i < run->report->artifacts.count; i++) {
        ckpt_artifact *artifact = &run->report->artifacts.items[i];
        if (!ckpt_text_starts(artifact->path, inner->tree.root->shown))
            continue;
        unpack_step(inner, archive, &artifact->advice);
        CKPT_EACH (finding, &artifact->findings)
            unpack_step(inner, archive, &finding->next);
    }
    pthread_mutex_unlock(&run->lock);
}

static void mark_fruitful(ckpt_entry *archive)
{
    ckpt_mark_entry(archive, CKPT_MARK_TAKEN);
    for (ckpt_entry *entry = archive; entry; entry = entry->parent)
        ckpt_mark_entry(entry, CKPT_MARK_YIELDED);
}

void ckpt_mount(ckpt_job *job, ckpt_entry *file, const ckpt_store *store)
{
    ckpt_survey inner;
    if (ckpt_survey_init(&inner, ckpt_run_of(job), store, job->survey->depth + 1)) {
        ckpt_entry *root = inner.tree.root;
        const char *archive = ckpt_path_of(job, file);
        size_t first_artifact = published_count(inner.run);
        root->shown = ckpt_arena_printf(&inner.arena, "%s!/", archive);
        if (ckpt_is_marked_above(file, CKPT_MARK_EXCUSED))
            ckpt_mark_entry(root, CKPT_MARK_EXCUSED);
        if (ckpt_is_marked(file, CKPT_MARK_TARGET))
            ckpt_mark_entry(root, CKPT_MARK_TARGET);
        withhold_inert_members(&inner);
        ckpt_survey_add_entry(&inner, root);
        ckpt_survey_check(&inner);
        unpack_steps(&inner, archive, first_artifact);
        if (ckpt_is_marked(root, CKPT_MARK_YIELDED))
            mark_fruitful(file);
    }
    ckpt_survey_release(&inner);
}

bool ckpt_wants_member(ckpt_job *job, const char *name, ckpt_bytes head)
{
    static const ckpt_store no_store;
    ckpt_tree nowhere = {.store = &no_store};
    ckpt_entry outer = {.name = "", .tree = &nowhere};
    ckpt_entry member = {.name = name,
                         .parent = &outer,
                         .stat = {.size = head.size},
                         .tree = &nowhere,
                         .is_embedded = true,
                         .unpacked = head.size ? head.data : (const uint8_t *)""};
    /* In a job of its own, so that nothing a bidder finds is held against the archive. */
    ckpt_job trial;
    ckpt_frame frame;
    ckpt_survey_start_job(job->survey, &trial);
    ckpt_frame_enter(&trial, &frame);
    unsigned stages = ckpt_stages_for(&member) | CKPT_STAGE_BIT(CKPT_STAGE_RECORD);
    bool is_wanted = ckpt_auction(&trial, &member, ckpt_registry, stages).format != NULL;
    ckpt_frame_leave(&trial);
    ckpt_job_inherit_failure(job, trial.lasting.state);
    ckpt_job_release(&trial);
    return is_wanted;
}

static int read_uncounted(void *context, uint64_t offset, void *buffer, size_t size,
                          size_t *arrived)
{
    const ckpt_file_source *input = context;
    const ckpt_store *store = input->holder->tree->store;
    *arrived = size = offset < input->source.size ? ckpt_min(size, input->source.size - offset) : 0;
    if (!input->holder->unpacked)
        return store->read(store, input->handle, input->origin + offset, buffer, size, arrived);
    if (size)
        memcpy(buffer, input->holder->unpacked + input->origin + offset, size);
    return 0;
}

static int read_counted(void *context, uint64_t offset, void *buffer, size_t size, size_t *arrived)
{
    ckpt_file_source *input = context;
    if (input->allowance != CKPT_UNKNOWN) {
        if ((input->is_spent |= size > input->allowance))
            return ECANCELED;
        input->allowance -= size;
    }
    int error = read_uncounted(context, offset, buffer, size, arrived);
    input->job->commons->bytes_read += error ? 0 : *arrived;
    if (!error && !ckpt_run_goes_on(ckpt_run_of(input->job)))
        error = ECANCELED;
    atomic_compare_exchange_strong(&input->error, &(int){0}, error);
    return error;
}

bool ckpt_file_source_open(ckpt_job *job, ckpt_entry *file, ckpt_file_source *input)
{
    uint64_t size = ckpt_is_pipe(file) ? CKPT_UNKNOWN : file->stat.size;
    *input = (ckpt_file_source){.source = {read_counted, input, size},
                                .uncounted = {read_uncounted, input, size},
                                .allowance = CKPT_UNKNOWN,
                                .job = job,
                                .file = file};
    if (ckpt_spares_stream(job, file))
        input->allowance = CKPT_SMALL_FILE;
    ckpt_entry *holder = input->holder = ckpt_holder(file, &input->origin);
    int error = holder->unpacked ? 0 : ckpt_entry_open(holder, CKPT_READ_CACHED, &input->handle);
    if (error)
        ckpt_job_fail(job, file, error);
    return !error;
}

void ckpt_file_source_close(ckpt_file_source *input)
{
    const ckpt_store *store = input->holder->tree->store;
    if (!input->holder->unpacked)
        store->close(store, input->handle);
    if (input->is_spent)
        ckpt_declare_sampled(input->job, input->file);
    if (input->error)
        ckpt_job_fail(input->job, input->file, input->error);
}

void ckpt_survey_pipe(ckpt_run *run)
{
    ckpt_survey survey;
    ckpt_entry *pipe = NULL;
    if (ckpt_survey_init(&survey, run, &ckpt_pipe_store, 0) &&
        ckpt_entry_child(survey.tree.root, CKPT_PIPE_NAME, &pipe) == 0) {
        survey.tree.root->shown = ".";
        ckpt_mark_entry(pipe, CKPT_MARK_TARGET);
        ckpt_survey_add_entry(&survey, pipe);
        ckpt_survey_check(&survey);
        if (!ckpt_is_marked(pipe, CKPT_MARK_YIELDED))
            ckpt_run_say(run, &run->report->complaints,
                         "-: nothing to check: standard input is empty, or of no format that "
                         "ckptcheck knows");
    }
    ckpt_survey_release(&survey);
}
