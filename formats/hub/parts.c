/*
 * NAME.part1of2, NAME.part2of2: one file, cut at arbitrary bytes to pass a limit on uploads.
 *
 * The first part looks like a truncated model and the others like noise, yet nothing is wrong:
 * they need joining. Only then can the content be checked.
 */
#include "hub/parts.h"

#include "hub/download.h"

enum { MAX_PARTS = 999 };

typedef struct {
    ckpt_bytes whole;
    uint64_t number, count;
    int width;        /* of the number */
    const char *rest; /* "of2" */
} part_name;

static bool parse(const char *name, part_name *part)
{
    const char *dot = strrchr(name, '.');
    if (!dot || dot == name || !ckpt_text_starts(dot, ".part"))
        return false;
    const char *number = dot + strlen(".part");
    size_t width = strspn(number, "0123456789");
    *part = (part_name){.whole = ckpt_bytes_first(ckpt_bytes_of(name), dot - name),
                        .width = number[0] == '0' ? (int)width : 1,
                        .rest = number + width};
    return ckpt_text_starts(part->rest, "of") &&
           ckpt_bytes_decimal(ckpt_bytes_first(ckpt_bytes_of(number), width), &part->number) &&
           ckpt_bytes_decimal(ckpt_bytes_of(part->rest + strlen("of")), &part->count) &&
           part->number >= 1 && part->number <= part->count && part->count <= MAX_PARTS;
}

/* The names of all parts of `whole`, in order, going by the first that is there. */
static ckpt_strings names_of_parts(ckpt_job *job, ckpt_entry *folder, const char *whole)
{
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_strings names = {0};
    ckpt_entries children =
        ckpt_children_from(job, folder, ckpt_arena_printf(arena, "%s.part", whole));
    CKPT_EACH (child, &children) {
        part_name part;
        if (!parse((*child)->name, &part) || !ckpt_bytes_is(part.whole, whole))
            continue;
        for (uint64_t number = 1; number <= part.count; number++)
            if (!CKPT_PUSH(arena, &names,
                           ckpt_arena_printf(arena, "%s.part%0*" PRIu64 "%s", whole, part.width,
                                             number, part.rest)))
                break;
        break;
    }
    return names;
}

const char *ckpt_parts_join_step(ckpt_job *job, ckpt_entry *folder, const char *name)
{
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_strings names = names_of_parts(job, folder, name);
    ckpt_buffer words = {0};
    CKPT_EACH (part_path, &names) {
        ckpt_entry *part = ckpt_child(job, folder, *part_path);
        if (!ckpt_is_file(part))
            return NULL;
        ckpt_buffer_append(arena, &words, CKPT_LITERAL(" "));
        ckpt_buffer_append(arena, &words,
                           ckpt_bytes_of(ckpt_shell_quote(arena, ckpt_path_of(job, part))));
    }
    if (names.count == 0)
        return NULL;
    return ckpt_arena_printf(arena, "join the parts: cat --%s > %s",
                             ckpt_arena_text(arena, ckpt_buffer_bytes(&words)),
                             ckpt_shell_quote(arena, ckpt_entry_path_in(arena, folder, name)));
}

static void take_parts(ckpt_job *job, ckpt_entry *folder, const ckpt_strings *names)
{
    CKPT_EACH (name, names) {
        ckpt_entry *part = ckpt_child(job, folder, *name);
        if (!ckpt_is_file(part)) {
            ckpt_finding *finding =
                ckpt_flag(job, CKPT_MISSING, ckpt_absent(folder, *name), "it is one of %s",
                          ckpt_count_text(names->count, "part").text);
            ckpt_hub_advise_fetch(job, finding, folder, *name);
            continue;
        }
        ckpt_declare_unproven(job, part);
        if (part->stat.size == 0)
            ckpt_flag(job, CKPT_TRUNCATED, ckpt_in(part), "the part is empty");
        else
            ckpt_reject_placeholder(job, part);
    }
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    part_name part;
    if (!parse(subject->entry->name, &part))
        return;
    const char *whole = ckpt_arena_text(ckpt_scratch(job), part.whole);
    ckpt_strings names = names_of_parts(job, subject->folder, whole);
    ckpt_declare_count(job, names.count);
    ckpt_entry *joined = ckpt_child(job, subject->folder, whole);
    uint64_t size = 0;
    CKPT_EACH (name, &names) {
        const ckpt_entry *present = ckpt_child(job, subject->folder, *name);
        size += present ? present->stat.size : 0;
    }
    if (ckpt_is_file(joined) && joined->stat.size >= size) {
        ckpt_flag(job, CKPT_STALE, ckpt_in(subject->entry), "the parts have been joined into %s",
                  whole);
        return;
    }
    take_parts(job, subject->folder, &names);
    const char *step = ckpt_parts_join_step(job, subject->folder, whole);
    if (!step || names.count == 0)
        return;
    ckpt_finding *finding = ckpt_flag(
        job, CKPT_UNSUPPORTED, ckpt_in(ckpt_child(job, subject->folder, names.items[0])),
        "this is one of %s of %s, which can be neither loaded nor checked until they are joined",
        ckpt_count_text(names.count, "part").text, whole);
    ckpt_advise(job, finding, "%s", step);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    part_name part;
    if (!parse(entry->name, &part))
        return (ckpt_bid){CKPT_BID_NONE};
    return (ckpt_bid){CKPT_BID_FINAL,
                      ckpt_arena_printf(ckpt_scratch(job), "%.*s.part*", (int)part.whole.size,
                                        (const char *)part.whole.data)};
}

const ckpt_format ckpt_format_parts = {
    .name = "parts",
    .title = "file in parts",
    .unit = "part",
    .remedy = "download the faulty parts again, then join them all with cat",
    .stage = CKPT_STAGE_INDEX,
    .bid = bid,
    .describe = describe,
};
