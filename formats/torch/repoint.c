/* The one-line pointers of DeepSpeed and Megatron, as their writers spell them. */
#include "hooks.h"
#include "torch/ranks.h"

static void point(ckpt_job *job, ckpt_entry *folder, const char *name, const char *line,
                  ckpt_repointing *pointer)
{
    ckpt_entry *file = ckpt_child(job, folder, name);
    bool is_right = ckpt_is_file(file) && file->stat.size <= CKPT_HEAD_SIZE &&
                    ckpt_bytes_is(ckpt_bytes_trim(ckpt_head(job, file)), line);
    (void)CKPT_PUSH(ckpt_scratch(job), &pointer->files,
                    (ckpt_pointer_text){name, ckpt_bytes_of(is_right ? "" : line)});
}

static void track(ckpt_job *job, ckpt_entry *folder, uint64_t iteration, ckpt_repointing *pointer)
{
    point(job, folder, CKPT_MEGATRON_TRACKER,
          ckpt_arena_printf(ckpt_scratch(job), "%" PRIu64, iteration), pointer);
}

void ckpt_repoint_deepspeed(ckpt_job *job, const ckpt_subject *subject, ckpt_repointing *pointer)
{
    const char *tag = subject->entry->name;
    /* A converted save has a pointer of its own, which names only such saves. */
    bool is_universal = ckpt_is_folder(ckpt_child(job, subject->entry, "zero"));
    point(job, subject->folder, is_universal ? "latest_universal" : "latest", tag, pointer);

    /* Megatron-DeepSpeed keeps both. */
    uint64_t iteration;
    if (ckpt_ranks_match(tag, "global_step#", &iteration) &&
        ckpt_child(job, subject->folder, CKPT_MEGATRON_TRACKER))
        track(job, subject->folder, iteration, pointer);
}

void ckpt_repoint_megatron(ckpt_job *job, const ckpt_subject *subject, ckpt_repointing *pointer)
{
    const char *name = subject->entry->name;
    uint64_t iteration;
    if (ckpt_text_is(name, "release"))
        point(job, subject->folder, CKPT_MEGATRON_TRACKER, name, pointer);
    else if (ckpt_ranks_match(name, "iter_#", &iteration) &&
             ckpt_text_is(name, ckpt_arena_printf(ckpt_scratch(job), "iter_%07" PRIu64, iteration)))
        track(job, subject->folder, iteration, pointer);
}
