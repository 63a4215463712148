#include "fuzz/case.h"

#include <fts.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

#define MARK CKPT_LITERAL("\n--8<-- ")

void fuzz_fail(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, condition);
    abort();
}

static ckpt_bytes take_section(ckpt_bytes *rest)
{
    ckpt_bytes section = ckpt_bytes_first(*rest, ckpt_bytes_find(*rest, MARK));
    *rest = ckpt_bytes_after(*rest, section.size + MARK.size);
    return section;
}

fuzz_case fuzz_case_parse(ckpt_arena *arena, ckpt_bytes bytes)
{
    fuzz_case input = {ckpt_arena_text(arena, take_section(&bytes))};
    while (bytes.size) {
        fuzz_file file = {.content = take_section(&bytes)};
        ckpt_bytes heading = ckpt_bytes_split(&file.content, '\n');
        file.is_link = ckpt_bytes_is(ckpt_bytes_split(&heading, ' '), "link");
        file.path = ckpt_arena_text(arena, heading);
        FUZZ_REQUIRE(CKPT_PUSH(arena, &input.files, file));
    }
    return input;
}

ckpt_bytes fuzz_case_encode(ckpt_arena *arena, const fuzz_case *input)
{
    ckpt_buffer out = {0};
    ckpt_buffer_append(arena, &out, ckpt_bytes_of(input->action));
    CKPT_EACH (file, &input->files) {
        const ckpt_bytes parts[] = {MARK, ckpt_bytes_of(file->is_link ? "link " : "file "),
                                    ckpt_bytes_of(file->path), CKPT_LITERAL("\n"), file->content};
        for (size_t i = 0; i < CKPT_COUNT(parts); i++)
            ckpt_buffer_append(arena, &out, parts[i]);
    }
    return ckpt_buffer_bytes(&out);
}

static ckpt_bytes content_of(ckpt_arena *arena, const char *path)
{
    struct stat status;
    FILE *file = fopen(path, "rbe");
    FUZZ_REQUIRE(file && fstat(fileno(file), &status) == 0);
    uint8_t *content = ckpt_arena_alloc(arena, status.st_size);
    FUZZ_REQUIRE(content);
    size_t size = fread(content, 1, status.st_size, file);
    (void)fclose(file);
    return (ckpt_bytes){content, size};
}

static ckpt_bytes text_of_link(ckpt_arena *arena, const char *path)
{
    char text[PATH_MAX];
    ssize_t size = readlink(path, text, sizeof text);
    FUZZ_REQUIRE(size > 0);
    return ckpt_arena_copy(arena, (ckpt_bytes){(const uint8_t *)text, size});
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

fuzz_case fuzz_case_gather(ckpt_arena *arena, const char *action, const char *path)
{
    fuzz_case input = {action};
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
    FUZZ_REQUIRE(walk);
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_F && entry->fts_info != FTS_SL)
            continue;
        const char *whole = entry->fts_path;
        const char *below = entry->fts_level ? whole + strlen(path) + 1 : ckpt_path_name(whole);
        fuzz_file file = {ckpt_arena_string(arena, below), .is_link = entry->fts_info == FTS_SL};
        file.content = file.is_link ? text_of_link(arena, whole) : content_of(arena, whole);
        FUZZ_REQUIRE(CKPT_PUSH(arena, &input.files, file));
    }
    fts_close(walk);
    return input;
}

fuzz_case fuzz_case_load(ckpt_arena *arena, const char *path)
{
    return fuzz_case_parse(arena, content_of(arena, path));
}
