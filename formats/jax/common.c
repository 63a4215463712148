#include "jax/common.h"
#include "digest/guard.h"

const ckpt_dtype *ckpt_jax_other_dtype(ckpt_job *job, ckpt_bytes name, uint32_t size)
{
    ckpt_dtype *dtype = CKPT_NEW(ckpt_lasting(job), ckpt_dtype);
    if (dtype)
        *dtype = (ckpt_dtype){ckpt_arena_text(ckpt_lasting(job), name), size, 1};
    return dtype;
}

const ckpt_dtype *ckpt_jax_dtype(ckpt_job *job, ckpt_bytes name)
{
    const ckpt_dtype *known = ckpt_dtype_named(name);
    if (known)
        return known;
    /* ml_dtypes does not pack its narrow floats. Those under eight bits have no NaN or infinity. */
    bool takes_a_byte = ckpt_bytes_starts(name, CKPT_LITERAL("float8_")) ||
                        ckpt_bytes_starts(name, CKPT_LITERAL("float6_")) ||
                        ckpt_bytes_starts(name, CKPT_LITERAL("float4_"));
    return ckpt_jax_other_dtype(job, name, takes_a_byte);
}

const char *ckpt_jax_shape_text(ckpt_job *job, const uint64_t *sizes, uint32_t rank)
{
    const char *text = "";
    for (uint32_t i = 0; i < rank; i++)
        text = ckpt_arena_printf(ckpt_scratch(job), "%s%s%" PRIu64, text, i ? ", " : "", sizes[i]);
    return ckpt_arena_printf(ckpt_scratch(job), "[%s]", text);
}

bool ckpt_jax_crc_holds(ckpt_job *job, ckpt_entry *file, uint64_t offset, ckpt_bytes bytes,
                        const char *item)
{
    ckpt_bytes covered = ckpt_bytes_first(bytes, bytes.size - CKPT_JAX_CRC_SIZE);
    uint32_t stored = ckpt_load_u32le(bytes.data + covered.size);
    uint32_t actual = ckpt_crc32c(0, covered);
    if (ckpt_guard_passes(actual, stored))
        return true;
    /* As an extent the mismatch gets a cause and can be repaired, but --quick scans none. */
    if (ckpt_settings_of(job)->quick)
        ckpt_flag_crc(job, ckpt_item(ckpt_over(file, offset, covered.size), item), CKPT_CRC32C,
                      actual, stored);
    else
        ckpt_add_extent(job, &(ckpt_extent){.file = file,
                                            .offset = offset,
                                            .size = covered.size,
                                            .item = item,
                                            .crc = stored,
                                            .crc_kind = CKPT_CRC32C});
    return false;
}
