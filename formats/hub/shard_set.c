/*
 * Numbered shards of weights, STEM-0000K-of-0000N.SUFFIX, that no sound index accounts for.
 *
 * The names say how many there should be. Where a writer counts from 0 up to and including N, the
 * loss of the first or the last goes unseen.
 */
#include "hub/download.h"
#include "hub/parts.h"
#include "hub/weights.h"

enum { MAX_ABSENT_NAMED = 8 };

static void flag_absent(ckpt_job *job, ckpt_entry *folder, const ckpt_shard_split *set)
{
    const ckpt_shard_name *like = &set->items->name;
    uint64_t number = set->first_number;
    size_t at = 0;
    for (size_t named = 0; named < ckpt_min(set->absent_count, MAX_ABSENT_NAMED); named++) {
        for (; at < set->count && set->items[at].name.index <= number; at++)
            number += set->items[at].name.index == number;
        const char *name = ckpt_shard_name_with(job, like, number++);
        ckpt_finding *finding =
            ckpt_flag(job, CKPT_MISSING, ckpt_absent(folder, name),
                      "by their names there are %s, and the folder lacks %" PRIu64,
                      ckpt_count_text(like->total, "shard").text, set->absent_count);
        const char *step = ckpt_parts_join_step(job, folder, name);
        if (step)
            ckpt_advise(job, finding, "%s", step);
    }
}

/* save_pretrained writes config.json first and the index last, and cannot load without it. */
static void check_index(ckpt_job *job, ckpt_entry *folder, const ckpt_shard_split *set)
{
    const ckpt_shard_name *like = &set->items->name;
    const char *whole = ckpt_arena_printf(ckpt_scratch(job), "%.*s%s", (int)like->prefix.size - 1,
                                          (const char *)like->prefix.data, like->suffix);
    if (!ckpt_names_weights(set->items->file->name) || !ckpt_child(job, folder, "config.json") ||
        ckpt_child(job, folder, whole) || ckpt_folder_has(job, folder, ckpt_names_shard_index))
        return;
    /* A variant moves: "model.fp16-..." has "model.safetensors.index.fp16.json". */
    int stem_size = (int)strcspn(whole, ".");
    const char *suffix = strrchr(whole, '.');
    const char *index =
        ckpt_arena_printf(ckpt_scratch(job), "%.*s%s.index%.*s.json", stem_size, whole, suffix,
                          (int)(suffix - whole) - stem_size, whole + stem_size);
    ckpt_finding *finding =
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_absent(folder, index),
                  "there are shards but no index, which is written last: the save or the copy "
                  "stopped early");
    const char *command = ckpt_shard_index_command(job, index, set);
    if (command && set->absent_count == 0 && ckpt_error_count(job, NULL) == 1)
        ckpt_advise(job, finding, "every shard is here, so write the index: %s", command);
}

static int64_t written_at(const ckpt_shard_split *set)
{
    return set->items->file->stat.mtime;
}

/* Where saves of different splits lie mixed, the model is the newest one that is complete. */
static ckpt_shard_split choose_set(const ckpt_shard_family *family)
{
    ckpt_shard_split best = ckpt_shard_split_at(family, 0);
    for (size_t start = best.count; start < family->count;) {
        ckpt_shard_split set = ckpt_shard_split_at(family, start);
        start += set.count;
        bool is_complete = set.absent_count == 0, best_is_complete = best.absent_count == 0;
        if (is_complete != best_is_complete ? is_complete : written_at(&set) > written_at(&best))
            best = set;
    }
    return best;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_shard_name name;
    if (!ckpt_shard_name_parse(subject->entry->name, &name))
        return;
    ckpt_shard_family family = ckpt_shard_family_of(job, subject->folder, &name);
    if (family.count == 0)
        return;
    ckpt_shard_split set = choose_set(&family);
    ckpt_map owners = {0};
    CKPT_EACH (member, &set)
        ckpt_shard_register(job, &owners, member->file, ckpt_shard_include(job, member->file));
    CKPT_EACH (member, &family)
        if (member->name.total != set.items->name.total)
            ckpt_shard_flag_repeats(job, &owners, member->file,
                                    ckpt_shard_include(job, member->file));
    if (ckpt_hub_is_download(job, subject->folder))
        return;
    flag_absent(job, subject->folder, &set);
    check_index(job, subject->folder, &set);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    /* A shard that the user names is checked alone. A distributed save's rank has only some. */
    ckpt_shard_name name;
    if (!ckpt_shard_name_parse(entry->name, &name) || name.total < 2 || name.prefix.size == 0 ||
        ckpt_is_marked(entry, CKPT_MARK_TARGET) ||
        ckpt_text_matches(entry->name, "shard-[0-9]*-model-*") ||
        !(ckpt_text_ends(entry->name, ".safetensors") || ckpt_names_weights(entry->name)))
        return (ckpt_bid){CKPT_BID_NONE};
    return (ckpt_bid){CKPT_BID_FINAL,
                      ckpt_arena_printf(ckpt_scratch(job), "%.*s*%s", (int)name.prefix.size,
                                        (const char *)name.prefix.data, name.suffix)};
}

const ckpt_format ckpt_format_shard_set = {
    .name = "shard-set",
    .title = "shards without an index",
    .remedy = "download or copy the faulty files again, from the same save as the others",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
