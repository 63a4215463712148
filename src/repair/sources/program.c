/* Runs other programs: what they may be given, what they print, and why they failed. */
#include <errno.h>

#include "repair/sources/download.h"

enum { LONGEST_ERROR = 300 };

typedef struct {
    ckpt_repair *repair;
    uint64_t room;
} intake;

static bool take_in(void *context, ckpt_bytes bytes)
{
    intake *work = context;
    if (bytes.size > work->room)
        return false;
    work->room -= bytes.size;
    return ckpt_repair_ok(work->repair, ckpt_stash_append(&work->repair->stash, bytes),
                          ckpt_spool_folder());
}

const ckpt_source *ckpt_program_output(ckpt_repair *repair, ckpt_program program, uint64_t most,
                                       ckpt_program_end *end)
{
    uint64_t start = repair->stash.source.size;
    intake work = {repair, most};
    program.sink = take_in;
    program.context = &work;
    /* A word for which there was no memory would be empty. */
    *end = ckpt_repair_goes_on(repair) ? ckpt_program_run(&repair->arena, &program)
                                       : (ckpt_program_end){ECANCELED};
    return ckpt_program_succeeded(*end) ? ckpt_stash_since(&repair->stash, start) : NULL;
}

bool ckpt_is_plain_word(const char *text, const char *others)
{
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    for (size_t i = 0; text && text[i]; i++)
        if (!strchr(plain, text[i]) && (i == 0 || !strchr(others, text[i])))
            return false;
    return text && text[0];
}

/* A password or a token can stand in the user, the path or the query of an address. */
static const char *without_secrets(ckpt_arena *arena, ckpt_bytes line)
{
    const char *text = "";
    while (line.size) {
        ckpt_bytes word = ckpt_bytes_split(&line, ' ');
        if (ckpt_bytes_contain(word, "/") &&
            (ckpt_bytes_contain(word, "://") || ckpt_bytes_contain(word, "?")))
            word = CKPT_LITERAL("URL");
        text = ckpt_arena_printf(arena, "%s%s%s", text, text[0] ? " " : "",
                                 ckpt_arena_text(arena, word));
    }
    return text;
}

const char *ckpt_program_failure(ckpt_arena *arena, const char *name, ckpt_program_end end,
                                 const char *marker)
{
    if (end.error)
        return ckpt_arena_printf(arena, "%s could not be run: %s", name,
                                 ckpt_errno_text(end.error).text);
    ckpt_bytes chosen = {0};
    for (ckpt_bytes lines = ckpt_bytes_of(end.error_output); lines.size;) {
        ckpt_bytes line = ckpt_bytes_trim(ckpt_bytes_split(&lines, '\n'));
        if (line.size && (ckpt_bytes_contain(line, marker) || !ckpt_bytes_contain(chosen, marker)))
            chosen = line;
    }
    if (!chosen.size)
        return ckpt_arena_printf(arena, "%s failed with status %d", name, end.status);
    return ckpt_arena_printf(arena, "%s failed: %.*s", name, LONGEST_ERROR,
                             without_secrets(arena, chosen));
}
