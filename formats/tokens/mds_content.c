#include "tokens/mds_content.h"

/* No snappy block unpacks to this many times its size. */
enum { SNAPPY_RATIO = 32 };

typedef struct {
    ckpt_items items;
    ckpt_hasher **hashers;
    ckpt_buffer block;
} content_state;

static bool flag_fault(ckpt_stream *stream, ckpt_fault fault)
{
    if (stream->arena->state == CKPT_ARENA_OK)
        ckpt_flag_fault(stream->job, stream->extent->file, &fault, NULL);
    return false;
}

static bool begin(ckpt_stream *stream)
{
    const ckpt_mds_content *content = stream->extent->context;
    content_state *state = stream->state;
    if (state->hashers)
        return true;
    state->items = (ckpt_items){&content->layout, content->is_packed};
    state->hashers = ckpt_arena_array(stream->arena, content->hashes.count + 1, sizeof(void *));
    for (size_t i = 0; state->hashers && i < content->hashes.count; i++) {
        state->hashers[i] = ckpt_hasher_new(content->hashes.items[i].kind, content->size);
        if (!state->hashers[i])
            return flag_fault(stream, (ckpt_fault){CKPT_FAULT_INTERRUPTED});
    }
    return state->hashers != NULL;
}

static bool feed_unpacked(ckpt_stream *stream, ckpt_bytes bytes)
{
    const ckpt_mds_content *content = stream->extent->context;
    content_state *state = stream->state;
    for (size_t i = 0; i < content->hashes.count; i++)
        if (!ckpt_hasher_update(state->hashers[i], bytes))
            return flag_fault(stream, (ckpt_fault){CKPT_FAULT_INTERRUPTED});
    return !content->has_items || ckpt_items_feed(stream, &state->items, bytes);
}

static bool feed(ckpt_stream *stream, ckpt_bytes bytes)
{
    const ckpt_mds_content *content = stream->extent->context;
    content_state *state = stream->state;
    if (!begin(stream))
        return false;
    if (!content->is_snappy)
        return feed_unpacked(stream, bytes);
    if (content->size / SNAPPY_RATIO > stream->extent->size)
        return flag_fault(stream, (ckpt_fault){CKPT_FAULT_MALFORMED, 0,
                                               "it is too short to unpack to its recorded size"});
    return ckpt_arena_admits(stream->arena, ckpt_max(content->size, stream->extent->size)) &&
           ckpt_buffer_append(stream->arena, &state->block, bytes);
}

static bool unpack_snappy(ckpt_stream *stream, ckpt_bytes block, uint64_t size)
{
    if (block.size == 0)
        return flag_fault(stream, (ckpt_fault){CKPT_FAULT_CUT});
    uint8_t *plain = ckpt_arena_alloc(stream->arena, size + 1);
    if (!plain)
        return false;
    ckpt_fault fault =
        ckpt_codec_decode_block(stream->arena, CKPT_CODEC_SNAPPY_BLOCK, block, plain, size).fault;
    return fault.kind ? flag_fault(stream, fault)
                      : feed_unpacked(stream, (ckpt_bytes){plain, size});
}

static bool check_hash(ckpt_stream *stream, ckpt_hasher *hasher, const ckpt_mds_hash *recorded)
{
    uint8_t digest[CKPT_HASH_MAX_SIZE];
    if (!ckpt_hasher_finish(hasher, digest))
        return flag_fault(stream, (ckpt_fault){CKPT_FAULT_INTERRUPTED});
    if (memcmp(digest, recorded->digest, ckpt_hash_size(recorded->kind)) == 0)
        return true;
    ckpt_flag(stream->job, CKPT_CHECKSUM, ckpt_over(stream->extent->file, 0, stream->extent->size),
              "once unpacked, its %s is not the recorded one", ckpt_hash_name(recorded->kind));
    return false;
}

static void end(ckpt_stream *stream)
{
    const ckpt_mds_content *content = stream->extent->context;
    content_state *state = stream->state;
    if (!begin(stream) || (content->is_snappy &&
                           !unpack_snappy(stream, ckpt_buffer_bytes(&state->block), content->size)))
        return;
    if (content->has_items)
        ckpt_items_finish(stream, &state->items, content->size);
    stream->proven = content->hashes.count > 0;
    for (size_t i = 0; stream->proven && i < content->hashes.count; i++)
        stream->proven = check_hash(stream, state->hashers[i], &content->hashes.items[i]);
}

static void release(ckpt_stream *stream)
{
    const content_state *state = stream->state;
    for (ckpt_hasher **hasher = state->hashers; hasher && *hasher; hasher++)
        ckpt_hasher_free(*hasher);
}

const ckpt_consumer ckpt_mds_consumer = {
    .state_size = sizeof(content_state),
    .feed = feed,
    .end = end,
    .release = release,
};
