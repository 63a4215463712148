/* Surveys of stores other than the user's: the inside of an archive, and standard input. */
#include "engine/mount.h"

#include "engine/conclude.h"
#include "reader/mount.h"
#include "store/local/pipe.h"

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
            const ckpt_content *content = ckpt_member_content(*child);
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

void ckpt_survey_mount(ckpt_job *job, ckpt_entry *file, const ckpt_store *store)
{
    ckpt_survey inner;
    if (ckpt_survey_init(&inner, ckpt_run_of(job), store, job->survey->depth + 1)) {
        ckpt_entry *root = inner.tree.root;
        inner.tree.is_distant =
            file->tree->is_distant && !ckpt_is_prefetched_whole(job, ckpt_stored_file(file));
        const char *archive = ckpt_path_of(job, file);
        size_t first_artifact = published_count(inner.run);
        root->shown = ckpt_arena_printf(&inner.arena, "%s!/", archive);
        if (ckpt_is_marked_above(file, CKPT_MARK_DOWNGRADED))
            ckpt_mark_entry(root, CKPT_MARK_DOWNGRADED);
        if (ckpt_is_marked(file, CKPT_MARK_TARGET))
            ckpt_mark_entry(root, CKPT_MARK_TARGET);
        withhold_inert_members(&inner);
        ckpt_survey_add_entry(&inner, root);
        ckpt_survey_check(&inner);
        unpack_steps(&inner, archive, first_artifact);
        if (ckpt_is_marked(root, CKPT_MARK_REPORTED)) {
            ckpt_mark_entry(file, CKPT_MARK_TAKEN);
            ckpt_mark_reported(file);
        }
    }
    ckpt_survey_release(&inner);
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
        if (!ckpt_is_marked(pipe, CKPT_MARK_REPORTED))
            ckpt_run_say(run, &run->report->complaints,
                         "-: nothing to check: standard input is empty, or of no format that "
                         "ckptcheck knows");
    }
    ckpt_survey_release(&survey);
}
