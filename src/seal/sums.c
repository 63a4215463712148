/* SHA256SUMS as GNU sha256sum writes it. */
#include "seal/sealing.h"
#include "sums/listed.h"

static ckpt_bytes escape(ckpt_arena *arena, const char *path)
{
    static const char special[] = "\\\n\r", letters[] = "\\nr";
    ckpt_buffer name = {0};
    if (ckpt_text_is(path, "-")) /* which would be standard input */
        return CKPT_LITERAL("./-");
    if (!strpbrk(path, special))
        return ckpt_bytes_of(path);
    for (; *path; path++) {
        const char *found = strchr(special, *path);
        if (found)
            ckpt_buffer_append(arena, &name, CKPT_LITERAL("\\"));
        ckpt_buffer_append(
            arena, &name,
            (ckpt_bytes){(const uint8_t *)(found ? &letters[found - special] : path), 1});
    }
    return ckpt_buffer_bytes(&name);
}

static ckpt_bytes without_dot(ckpt_bytes name)
{
    return ckpt_bytes_after(name, ckpt_bytes_starts(name, CKPT_LITERAL("./")) ? 2 : 0);
}

ckpt_bytes ckpt_seal_sums(ckpt_arena *arena, const ckpt_seal *seal, ckpt_bytes old)
{
    ckpt_buffer lines = {0};
    ckpt_map names = {0};
    for (const ckpt_sealed_file *file = seal->files; file < seal->files + seal->file_count;
         file++) {
        ckpt_bytes name = escape(arena, file->path);
        const char *line = ckpt_arena_printf(
            arena, "%s%s  %s\n", name.size && memchr(name.data, '\\', name.size) ? "\\" : "",
            ckpt_hex_encode(arena, (ckpt_bytes){file->sums.hash, CKPT_SHA256_SIZE}),
            ckpt_arena_text(arena, name));
        ckpt_buffer_append(arena, &lines, ckpt_bytes_of(line));
        ckpt_map_put(arena, &names, without_dot(name), NULL);
    }
    while (old.size) {
        ckpt_bytes line = ckpt_bytes_split(&old, '\n');
        if (ckpt_map_get(&names, without_dot(ckpt_listed_name(line))))
            continue;
        ckpt_buffer_append(arena, &lines, line);
        ckpt_buffer_append(arena, &lines, CKPT_LITERAL("\n"));
    }
    return ckpt_buffer_bytes(&lines);
}
