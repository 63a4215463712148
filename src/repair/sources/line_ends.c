/* Takes the CR out of each CR LF as the bytes are read, so a file of any size needs no space. */
#include <errno.h>

#include "repair/sources/bytes.h"

typedef struct {
    ckpt_source source;
    const ckpt_source *text;
    ckpt_arena *arena;
    CKPT_LIST(uint64_t) starts; /* where the output of each chunk of the text begins */
    uint8_t last;               /* while the text is surveyed: the byte before this chunk */
    bool has_bare_lf;
} filter;

static bool survey_chunk(void *context, ckpt_bytes chunk)
{
    filter *plain = context;
    uint64_t start = plain->source.size;
    const uint8_t *end = chunk.data + chunk.size;
    plain->source.size += chunk.size;
    for (const uint8_t *lf = chunk.data; (lf = memchr(lf, '\n', end - lf)); lf++) {
        plain->has_bare_lf |= (lf == chunk.data ? plain->last : lf[-1]) != '\r';
        plain->source.size--;
        start -= lf == chunk.data; /* its CR ended the previous chunk */
    }
    plain->last = end[-1];
    return !plain->has_bare_lf && CKPT_PUSH(plain->arena, &plain->starts, start);
}

/* `buffer` has room for a chunk and the byte after it. */
static int filter_chunk(const filter *plain, size_t index, uint8_t *buffer, ckpt_bytes *output)
{
    uint64_t offset = (uint64_t)index * CKPT_FEED_SIZE;
    size_t size = ckpt_min(plain->text->size - offset, CKPT_FEED_SIZE + 1);
    int error = ckpt_source_read(plain->text, offset, buffer, size);
    *output = (ckpt_bytes){buffer, 0};
    for (size_t i = 0; !error && i < ckpt_min(size, CKPT_FEED_SIZE); i++)
        if (buffer[i] != '\r' || i + 1 == size || buffer[i + 1] != '\n')
            buffer[output->size++] = buffer[i];
    return error;
}

static size_t chunk_at(const filter *plain, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = plain->starts.count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(plain->starts.items[middle] <= offset ? &low : &high) = middle;
    }
    return low;
}

static int read_plain(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    const filter *plain = (const filter *)source;
    uint8_t *room = malloc(CKPT_FEED_SIZE + 1);
    int error = room ? 0 : ENOMEM;
    size_t done = 0;
    for (size_t i = chunk_at(plain, offset); !error && done < *size; i++) {
        ckpt_bytes output;
        error = i < plain->starts.count ? filter_chunk(plain, i, room, &output) : ESTALE;
        if (error)
            break;
        output = ckpt_bytes_after(output, offset + done - plain->starts.items[i]);
        output = ckpt_bytes_first(output, *size - done);
        memcpy((uint8_t *)buffer + done, output.data, output.size);
        done += output.size;
    }
    free(room);
    return error;
}

int ckpt_source_without_crs(ckpt_arena *arena, const ckpt_source *text, const ckpt_source **plain)
{
    filter *made = CKPT_NEW(arena, filter);
    *plain = NULL;
    if (!made)
        return ENOMEM;
    *made = (filter){{read_plain}, text, arena};
    int error = ckpt_source_feed(text, 0, text->size, survey_chunk, made);
    if (!error && arena->state != CKPT_ARENA_OK)
        error = ENOMEM;
    if (!error && !made->has_bare_lf && made->source.size < text->size)
        *plain = &made->source;
    return error;
}
