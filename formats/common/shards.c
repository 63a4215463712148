#include "common/shards.h"

#include "common/hub_folders.h"

enum { MISSING_LISTED = 8, INFIX_SIZE = 4, MOST_LOOKED_THROUGH = 256 };

#define DIGITS "0123456789"

static bool parse_around(const char *name, const char *infix, ckpt_shard_name *shard)
{
    const char *index = infix;
    while (index > name && strchr(DIGITS, index[-1]))
        index--;
    ckpt_bytes total = {(const uint8_t *)infix + INFIX_SIZE, strspn(infix + INFIX_SIZE, DIGITS)};
    *shard = (ckpt_shard_name){.prefix = {(const uint8_t *)name, index - name},
                               .rest = infix,
                               .suffix = infix + INFIX_SIZE + total.size,
                               .width = (int)(infix - index)};
    /* After anything but a dot there may be a hash, which differs from shard to shard. */
    return (shard->suffix[0] == '\0' || shard->suffix[0] == '.') &&
           ckpt_bytes_decimal((ckpt_bytes){(const uint8_t *)index, infix - index}, &shard->index) &&
           ckpt_bytes_decimal(total, &shard->total) && shard->total > 0 &&
           shard->total <= UINT32_MAX && shard->index <= shard->total;
}

bool ckpt_shard_name_parse(const char *name, ckpt_shard_name *shard)
{
    for (const char *of = strstr(name, "of"); of; of = strstr(of + 1, "of"))
        if (of > name && (of[-1] == '-' || of[-1] == '_') && of[2] == of[-1] &&
            parse_around(name, of - 1, shard))
            return true;
    return false;
}

const char *ckpt_shard_name_with(ckpt_job *job, const ckpt_shard_name *shard, uint64_t index)
{
    return ckpt_arena_printf(ckpt_scratch(job), "%.*s%0*" PRIu64 "%s", (int)shard->prefix.size,
                             (const char *)shard->prefix.data, shard->width, index, shard->rest);
}

const char *ckpt_shard_set_name(ckpt_job *job, const ckpt_entry *file)
{
    ckpt_shard_name shard;
    if (!ckpt_shard_name_parse(file->name, &shard))
        return NULL;
    return ckpt_arena_printf(ckpt_scratch(job), "%.*s*%s", (int)shard.prefix.size, file->name,
                             shard.rest);
}

typedef struct {
    ckpt_job *job;
    ckpt_entry *folder;
    const ckpt_shard_name *like;
    bool takes_any_total;
    ckpt_bytes ending; /* what follows the last number that may differ */
    size_t most;
    ckpt_entries found;
} search;

static void consider(search *s, ckpt_entry *entry)
{
    ckpt_shard_name name;
    if (s->found.count < s->most && ckpt_bytes_ends(ckpt_bytes_of(entry->name), s->ending) &&
        !ckpt_is_folder(entry) && (s->takes_any_total || ckpt_is_file(entry)) &&
        ckpt_shard_name_parse(entry->name, &name) && name.prefix.size == s->like->prefix.size &&
        ckpt_bytes_is(s->ending, s->takes_any_total ? name.suffix : name.rest))
        (void)CKPT_PUSH(ckpt_scratch(s->job), &s->found, entry);
}

/*
 * Finds the shards that begin with `start`, which ends within the index or the total, at `number`.
 * Thousands of sets may share a prefix, so a crowd of names is narrowed down digit by digit.
 */
static void gather(search *s, const char *start, uint64_t number, bool is_in_total)
{
    ckpt_arena *arena = ckpt_scratch(s->job);
    if (s->found.count == s->most || number > (s->takes_any_total ? UINT32_MAX : s->like->total) ||
        ckpt_interrupted(s->job))
        return;
    ckpt_entries crowd = ckpt_children_from(s->job, s->folder, start);
    if (crowd.count <= MOST_LOOKED_THROUGH || strlen(start) > NAME_MAX) {
        CKPT_EACH (entry, &crowd)
            consider(s, *entry);
        return;
    }
    if (s->takes_any_total && !is_in_total) {
        gather(s, ckpt_arena_printf(arena, "%s-of-", start), 0, true);
        gather(s, ckpt_arena_printf(arena, "%s_of_", start), 0, true);
    } else {
        const char *name = ckpt_arena_printf(arena, "%s%s", start, (const char *)s->ending.data);
        crowd = ckpt_children_from(s->job, s->folder, name);
        if (crowd.count && ckpt_text_is(crowd.items[0]->name, name))
            consider(s, crowd.items[0]);
    }
    for (unsigned digit = 0; digit < 10; digit++)
        gather(s, ckpt_arena_printf(arena, "%s%u", start, digit), 10 * number + digit, is_in_total);
}

static ckpt_entries find(search s)
{
    gather(&s, ckpt_arena_text(ckpt_scratch(s.job), s.like->prefix), 0, false);
    return s.found;
}

ckpt_entries ckpt_shards_like(ckpt_job *job, ckpt_entry *folder, const ckpt_shard_name *like)
{
    return find((search){job, folder, like, true, ckpt_bytes_of(like->suffix), SIZE_MAX});
}

ckpt_entries ckpt_shard_set(ckpt_job *job, ckpt_entry *file, size_t most)
{
    ckpt_entries set = {0};
    ckpt_shard_name own;
    if (ckpt_shard_name_parse(file->name, &own))
        set = find((search){job, file->parent, &own, false, ckpt_bytes_of(own.rest), most});
    if (set.count == 0)
        (void)CKPT_PUSH(ckpt_scratch(job), &set, file);
    return set;
}

/* A copy such as "train-00001-of-00004.bak" stands beside its original, and promises no others. */
static bool is_stray_copy(ckpt_job *job, ckpt_entry *file, const ckpt_shard_name *shard)
{
    const char *extension = strrchr(file->name, '.');
    return extension && extension >= shard->suffix &&
           ckpt_childf(job, file->parent, "%.*s", (int)(extension - file->name), file->name);
}

static bool is_wanted_whole(ckpt_entries set)
{
    size_t wanted_count = 0;
    CKPT_EACH (file, &set)
        wanted_count += ckpt_is_wanted(*file);
    return wanted_count > 1 || ckpt_is_wanted(set.items[0]->parent);
}

typedef struct {
    ckpt_entry *folder;
    ckpt_shard_name shard; /* with the least width of all */
    ckpt_map present;
    uint64_t first, last;
} numbering;

/* Sets count from 0 to N - 1 or from 1 to N, and a few from 0 to N. */
static bool read_numbering(ckpt_job *job, ckpt_entries set, numbering *numbers)
{
    int width = INT_MAX;
    CKPT_EACH (file, &set) {
        if (!ckpt_shard_name_parse((*file)->name, &numbers->shard) ||
            !ckpt_map_put_number(ckpt_scratch(job), &numbers->present, numbers->shard.index, NULL))
            return false;
        width = numbers->shard.width < width ? numbers->shard.width : width;
    }
    uint64_t total = numbers->shard.total;
    bool has_total = ckpt_map_get_number(&numbers->present, total);
    numbers->folder = set.items[0]->parent;
    numbers->shard.width = width;
    numbers->first = has_total && !ckpt_map_get_number(&numbers->present, 0);
    numbers->last = has_total ? total : total - 1;
    return true;
}

static void grade_absence(ckpt_job *job, ckpt_entry *folder, ckpt_finding *finding)
{
    if (ckpt_hub_is_download(job, folder))
        ckpt_lower(finding, CKPT_WARNING);
    ckpt_advise(job, finding,
                "fetch or write the shard again; if this is a part of the set on purpose, pass "
                "--allow missing");
}

static void flag_shard(ckpt_job *job, const numbering *numbers, uint64_t index, const char *more)
{
    const char *name = ckpt_shard_name_with(job, &numbers->shard, index);
    ckpt_finding *finding =
        ckpt_flag(job, CKPT_MISSING, ckpt_absent(numbers->folder, name),
                  "is absent, so the set has %zu of its %s%s%s", numbers->present.count,
                  ckpt_count_text(numbers->last - numbers->first + 1, "shard").text,
                  index == 0 ? " (if it counts from 1, the last one is absent instead)" : "", more);
    grade_absence(job, numbers->folder, finding);
}

void ckpt_shard_set_flag_missing(ckpt_job *job, ckpt_entries set)
{
    numbering numbers = {0};
    if (set.count == 0 || !read_numbering(job, set, &numbers) || !is_wanted_whole(set) ||
        is_stray_copy(job, set.items[set.count - 1], &numbers.shard))
        return;
    uint64_t absent_count = numbers.last - numbers.first + 1 - numbers.present.count;
    uint64_t listed = 0;
    for (uint64_t index = numbers.first; index <= numbers.last && listed < MISSING_LISTED; index++)
        if (!ckpt_map_get_number(&numbers.present, index)) {
            bool hides_more = ++listed == MISSING_LISTED && absent_count > listed;
            flag_shard(job, &numbers, index, hides_more ? "; later ones are not listed" : "");
        }
}

/* Whether the shard is there, with any hash. With `flags`, its absence is a finding. */
static bool has_hashed_shard(ckpt_job *job, ckpt_entry *folder, const ckpt_shard_name *like,
                             uint64_t index, bool flags)
{
    const char *stem = ckpt_shard_name_with(job, like, index);
    bool is_there = ckpt_children_from(job, folder, stem).count > 0;
    if (!is_there && flags)
        grade_absence(
            job, folder,
            ckpt_flag(job, CKPT_MISSING,
                      ckpt_absent(folder, ckpt_arena_printf(ckpt_scratch(job), "%s-*", stem)),
                      "is absent from a set of %s", ckpt_count_text(like->total, "shard").text));
    return is_there;
}

/*
 * The Hub has many sets like "train-00001-of-00004-HASH.parquet", which count from 0. Such a shard
 * is an artifact of its own, and looks for its neighbours.
 */
static void flag_hashed_neighbours(ckpt_job *job, ckpt_entry *file)
{
    enum { HASH_SIZE = 16 };
    const char *dash = strrchr(file->name, '-');
    ckpt_entry *folder = file->parent;
    ckpt_shard_name own;
    if (!dash || strspn(dash + 1, DIGITS "abcdef") != HASH_SIZE || !ckpt_is_wanted(folder) ||
        !ckpt_shard_name_parse(
            ckpt_arena_printf(ckpt_scratch(job), "%.*s", (int)(dash - file->name), file->name),
            &own) ||
        has_hashed_shard(job, folder, &own, own.total, false))
        return;
    if (own.index + 1 < own.total)
        has_hashed_shard(job, folder, &own, own.index + 1, true);
    if (own.index > 0 && !has_hashed_shard(job, folder, &own, 0, false))
        has_hashed_shard(job, folder, &own, own.index - 1, true);
}

ckpt_entries ckpt_shards_to_check(ckpt_job *job, ckpt_entry *file)
{
    ckpt_entries wanted = {0};
    if (ckpt_is_included(job)) {
        (void)CKPT_PUSH(ckpt_scratch(job), &wanted, file);
        return wanted;
    }
    ckpt_entries set = ckpt_shard_set(job, file, SIZE_MAX);
    ckpt_shard_set_flag_missing(job, set);
    flag_hashed_neighbours(job, file);
    CKPT_EACH (shard, &set)
        if (*shard == file || ckpt_is_wanted(*shard))
            (void)CKPT_PUSH(ckpt_scratch(job), &wanted, *shard);
    return wanted;
}
