#include "digest/values.h"

#include "digest/crc_fold.h"

typedef struct {
    size_t width;
    /* It is odd if (bits & mask) == match, and then infinite if it has a fraction and that is 0. */
    uint64_t mask, match, fraction;
    uint64_t large, huge; /* the least such magnitudes; 0 if the type has none */
    uint8_t normal;       /* the bits of the top byte that are all 0 in a zero or a denormal */
} float_layout;

static const float_layout layouts[] = {
    [CKPT_FLOAT_F64] = {8, 0x7ff0000000000000, 0x7ff0000000000000, 0x000fffffffffffff,
                        0x4120000000000000, 0x4270000000000000, 0x7f},
    [CKPT_FLOAT_F32] = {4, 0x7f800000, 0x7f800000, 0x007fffff, 0x49000000, 0x53800000, 0x7f},
    [CKPT_FLOAT_F16] = {2, 0x7c00, 0x7c00, 0x03ff, 0x6400, 0x7800, 0x7c},
    [CKPT_FLOAT_BF16] = {2, 0x7f80, 0x7f80, 0x007f, 0x4900, 0x5380, 0x7f},
    [CKPT_FLOAT_E5M2] = {1, 0x7c, 0x7c, 0x03, .normal = 0x7f},
    [CKPT_FLOAT_E4M3FN] = {1, 0x7f, 0x7f, .normal = 0x7f},
    [CKPT_FLOAT_FNUZ] = {1, 0xff, 0x80, .normal = 0xff},
    [CKPT_FLOAT_E8M0] = {1, 0xff, 0xff, .normal = 0xff},
};

static void add_huge(ckpt_huge_values *total, const ckpt_huge_values *more)
{
    total->large_count += more->large_count;
    if (more->count == 0)
        return;
    bool is_empty = total->count == 0;
    if (is_empty || more->slot < total->slot ||
        (more->slot == total->slot && more->first < total->first)) {
        total->first = more->first;
        total->slot = more->slot;
        total->index = more->index;
        total->offset = more->offset;
    }
    total->last = ckpt_max(total->last, more->last);
    total->least = is_empty ? more->least : ckpt_min(total->least, more->least);
    total->most = ckpt_max(total->most, more->most);
    total->count += more->count;
    total->negative_count += more->negative_count;
}

void ckpt_bad_values_add(ckpt_bad_values *total, const ckpt_bad_values *more)
{
    if (more->nan_count && (!total->nan_count || more->first_nan < total->first_nan))
        total->first_nan = more->first_nan;
    if (more->inf_count && (!total->inf_count || more->first_inf < total->first_inf))
        total->first_inf = more->first_inf;
    total->nan_count += more->nan_count;
    total->inf_count += more->inf_count;
    total->negative_inf_count += more->negative_inf_count;
    add_huge(&total->huge, &more->huge);
}

void ckpt_value_scan_init(ckpt_value_scan *scan, const ckpt_dtype *dtype, bool big_endian,
                          uint64_t first_index)
{
    scan->dtype = dtype;
    scan->big_endian = big_endian;
    scan->index = first_index;
    scan->found = (ckpt_bad_values){0};
    scan->has_normal = dtype->float_kind == CKPT_NO_FLOAT;
    scan->stats = NULL;
    scan->held = 0;
    scan->isa = CKPT_ISA_COUNT - 1;
    while (!ckpt_isa_available(scan->isa))
        scan->isa--;
}

static void count_oddity(ckpt_bad_values *found, const float_layout *layout, uint64_t bits,
                         uint64_t index)
{
    if (layout->fraction && !(bits & layout->fraction)) {
        found->first_inf = found->inf_count++ ? found->first_inf : index;
        found->negative_inf_count += bits >> (8 * layout->width - 1);
    } else {
        found->first_nan = found->nan_count++ ? found->first_nan : index;
    }
}

static void count_huge(ckpt_huge_values *huge, uint64_t bits, uint64_t magnitude, uint64_t index)
{
    huge->first = huge->count ? huge->first : index;
    huge->last = index;
    huge->least = huge->count ? ckpt_min(huge->least, magnitude) : magnitude;
    huge->most = ckpt_max(huge->most, magnitude);
    huge->negative_count += bits != magnitude;
    huge->count++;
}

static void count_blocks(ckpt_value_scan *scan, ckpt_bytes blocks)
{
    const ckpt_dtype dtype = *scan->dtype;
    const float_layout layout = layouts[dtype.float_kind];
    const bool big_endian = scan->big_endian, is_scale = dtype.block_items > 1;
    /* The scales of quantised blocks say little of their values, and may well be denormal. */
    const uint64_t large = layout.large && !is_scale ? layout.large : UINT64_MAX;
    const uint64_t normal =
        is_scale ? UINT64_MAX : (uint64_t)layout.normal << 8 * (layout.width - 1);
    uint64_t index = scan->index, large_count = 0, seen = 0;
    for (size_t at = 0; at < blocks.size; at += dtype.block_size, index += dtype.block_items) {
        const uint8_t *floats = blocks.data + at + dtype.float_offset;
        for (size_t i = 0; i < dtype.float_count; i++) {
            uint64_t bits = ckpt_load_element(floats + i * layout.width, layout.width, big_endian);
            uint64_t magnitude = bits & (layout.mask | layout.fraction);
            seen |= bits;
            if ((bits & layout.mask) == layout.match)
                count_oddity(&scan->found, &layout, bits, index);
            else if (magnitude >= large && magnitude >= layout.huge)
                count_huge(&scan->found.huge, bits, magnitude, index);
            else
                large_count += magnitude >= large;
        }
    }
    scan->index = index;
    scan->found.huge.large_count += large_count;
    scan->has_normal |= (seen & normal) != 0;
}

/* Catches what is odd or large; or, until the scan has met one, any normal value. */
static ckpt_sieve sieve_for(const ckpt_value_scan *scan)
{
    const float_layout *layout = &layouts[scan->dtype->float_kind];
    size_t shift = 8 * (layout->width - 1);
    uint64_t top = layout->normal;
    ckpt_sieve sieve = {0};
    if (scan->has_normal && layout->large) {
        sieve.limit = (uint8_t)((layout->large >> shift) - 1);
    } else if (scan->has_normal) { /* a float of one byte, which the flip makes 0xff if it is odd */
        top = layout->mask;
        sieve = (ckpt_sieve){.flip = (uint8_t)~layout->match, .limit = UINT8_MAX - 1};
    }
    for (size_t at = scan->big_endian ? 0 : shift; at < 64; at += 8 * layout->width)
        sieve.mask |= top << at;
    return sieve;
}

static bool suits_sieve(const ckpt_dtype *dtype)
{
    return dtype->float_count * layouts[dtype->float_kind].width == dtype->block_size &&
           CKPT_SIEVE_STRIDE % dtype->block_size == 0;
}

/* Most often the first value is normal, which spares the search for one. */
static void peek_for_normal(ckpt_value_scan *scan, ckpt_bytes blocks)
{
    const float_layout *layout = &layouts[scan->dtype->float_kind];
    if (blocks.size && blocks.data[scan->big_endian ? 0 : layout->width - 1] & layout->normal)
        scan->has_normal = true;
}

static void scan_blocks(ckpt_value_scan *scan, ckpt_bytes blocks)
{
    const ckpt_dtype *dtype = scan->dtype;
    if (scan->stats)
        ckpt_value_stats_feed(scan->stats, dtype, scan->big_endian, blocks);
    if (dtype->float_kind == CKPT_NO_FLOAT)
        return;
    if (!suits_sieve(dtype)) {
        count_blocks(scan, blocks);
        return;
    }
    peek_for_normal(scan, blocks);
    while (blocks.size) {
        ckpt_sieve sieve = sieve_for(scan);
        size_t ordinary = ckpt_sieve_pass(scan->isa, &sieve, blocks);
        scan->index += ordinary / dtype->block_size * dtype->block_items;
        blocks = ckpt_bytes_after(blocks, ordinary);
        count_blocks(scan, ckpt_bytes_first(blocks, CKPT_SIEVE_STRIDE));
        blocks = ckpt_bytes_after(blocks, CKPT_SIEVE_STRIDE);
    }
}

static ckpt_bytes hold(ckpt_value_scan *scan, ckpt_bytes bytes)
{
    size_t size = ckpt_min(bytes.size, scan->dtype->block_size - scan->held);
    if (size)
        memcpy(scan->partial + scan->held, bytes.data, size);
    scan->held += size;
    if (scan->held == scan->dtype->block_size) {
        scan_blocks(scan, (ckpt_bytes){scan->partial, scan->held});
        scan->held = 0;
    }
    return ckpt_bytes_after(bytes, size);
}

void ckpt_value_scan_feed(ckpt_value_scan *scan, ckpt_bytes bytes)
{
    if (scan->held)
        bytes = hold(scan, bytes);
    size_t whole = bytes.size - bytes.size % scan->dtype->block_size;
    scan_blocks(scan, ckpt_bytes_first(bytes, whole));
    hold(scan, ckpt_bytes_after(bytes, whole));
}

static uint32_t feed_apart(ckpt_value_scan *scan, ckpt_crc_kind kind, uint32_t crc,
                           ckpt_bytes bytes)
{
    if (bytes.size == 0)
        return crc;
    ckpt_value_scan_feed(scan, bytes);
    return ckpt_crc_update(kind, crc, bytes);
}

uint32_t ckpt_value_scan_feed_with_crc(ckpt_value_scan *scan, ckpt_crc_kind kind, uint32_t crc,
                                       ckpt_bytes bytes)
{
    const ckpt_dtype *dtype = scan->dtype;
    const float_layout *layout = &layouts[dtype->float_kind];
    size_t lead = scan->held ? dtype->block_size - scan->held : 0;
    ckpt_bytes strides = ckpt_whole_strides(ckpt_bytes_after(bytes, lead));
    if (strides.size < CKPT_LEAST_WORTH_FOLDING || !ckpt_crc_fold_available(scan->isa) ||
        !suits_sieve(dtype) || layout->width == 1 || scan->stats)
        return feed_apart(scan, kind, crc, bytes);
    crc = feed_apart(scan, kind, crc, ckpt_bytes_first(bytes, lead));
    peek_for_normal(scan, strides);
    ckpt_sieve sieve = sieve_for(scan);
    if (ckpt_crc_fold(scan->isa, kind, &crc, &sieve, strides))
        scan_blocks(scan, strides);
    else
        scan->index += strides.size / dtype->block_size * dtype->block_items;
    return feed_apart(scan, kind, crc, ckpt_bytes_after(bytes, lead + strides.size));
}
