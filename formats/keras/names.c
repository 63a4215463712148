#include "keras/names.h"

#include "base/list.h"

enum { NUMBER_WIDTH = 5 };

bool ckpt_keras_parse_shard(const char *name, ckpt_keras_shard *shard)
{
    if (!ckpt_text_matches(name, "*_?????" CKPT_KERAS_WEIGHTS_SUFFIX))
        return false;
    ckpt_bytes numbered = {(const uint8_t *)name, strlen(name) - strlen(CKPT_KERAS_WEIGHTS_SUFFIX)};
    shard->stem = ckpt_bytes_first(numbered, numbered.size - NUMBER_WIDTH - 1);
    return ckpt_bytes_decimal(ckpt_bytes_after(numbered, shard->stem.size + 1), &shard->number);
}

const char *ckpt_keras_shard_name(ckpt_arena *arena, const char *map_name, uint64_t number)
{
    /* Keras drops ".weights" wherever in the name it stands. */
    ckpt_bytes dropped = CKPT_LITERAL(".weights");
    ckpt_bytes rest = {(const uint8_t *)map_name, strlen(map_name) - strlen(".json")};
    ckpt_buffer stem = {0};
    while (rest.size) {
        ckpt_bytes kept = ckpt_bytes_first(rest, ckpt_bytes_find(rest, dropped));
        if (!ckpt_buffer_append(arena, &stem, kept))
            break;
        rest = ckpt_bytes_after(rest, kept.size + dropped.size);
    }
    return ckpt_arena_printf(arena, "%s_%0*" PRIu64 CKPT_KERAS_WEIGHTS_SUFFIX,
                             ckpt_arena_text(arena, ckpt_buffer_bytes(&stem)), NUMBER_WIDTH,
                             number);
}
