#include "keras/hdf5/index.h"

enum {
    FIXED_HEADER_SIZE = 28,
    EXTENSIBLE_HEADER_SIZE = 72,
    BLOCK_PREFIX_SIZE = 14,  /* signature, version, client and the header's address */
    MOST_POSITION_BITS = 48, /* the library uses 32; this keeps all sizes below from overflowing */
};

static const ckpt_h5_structure fixed_header = {"a chunk index header", "FAHD", 0, true};
static const ckpt_h5_structure fixed_block = {"a chunk index block", "FADB", 0, true};
static const ckpt_h5_structure extensible_header = {"a chunk index header", "EAHD", 0, true};
static const ckpt_h5_structure index_block = {"a chunk index block", "EAIB", 0, true};
static const ckpt_h5_structure secondary_block = {"a chunk index block", "EASB", 0, true};
static const ckpt_h5_structure data_block = {"a chunk index block", "EADB", 0, true};
static const ckpt_h5_structure page = {"a chunk index page", .has_checksum = true};

typedef struct {
    ckpt_h5 *h5;
    ckpt_h5_visitor visitor;
    size_t record_size;
    uint64_t page_count; /* records in a page */
    size_t prefix_size;  /* of the blocks of an extensible array */
} array;

/* Some records in a row. */
typedef struct {
    uint64_t address, position, count;
} run;

static bool visit_run(const array *a, const uint8_t *data, run records)
{
    for (uint64_t i = 0, at = 0; i < records.count; i++, at += a->record_size) {
        ckpt_cursor record = ckpt_h5_cursor(a->h5, data + at, a->record_size, records.address + at);
        if (!a->visitor.visit(a->visitor.context, record, records.position + i))
            return false;
    }
    return true;
}

static bool walk_block(const array *a, const ckpt_h5_structure *structure, size_t prefix_size,
                       run block)
{
    uint64_t size = prefix_size + block.count * a->record_size + CKPT_H5_CHECKSUM_SIZE;
    const uint8_t *data = ckpt_h5_load(a->h5, structure, block.address, size);
    block.address += prefix_size;
    return data && visit_run(a, data + prefix_size, block);
}

static uint64_t pages_for(const array *a, uint64_t count)
{
    return count > a->page_count ? (count + a->page_count - 1) / a->page_count : 0;
}

/* A bit for each page, the highest of a byte first, says whether it was ever written. */
static bool walk_pages(const array *a, run pages, const uint8_t *bitmap, uint64_t bit)
{
    for (; pages.count; bit++) {
        run one = {pages.address, pages.position, ckpt_min(pages.count, a->page_count)};
        if (bitmap[bit / 8] & 0x80 >> bit % 8 && !walk_block(a, &page, 0, one))
            return false;
        pages.address += one.count * a->record_size + CKPT_H5_CHECKSUM_SIZE;
        pages.position += one.count;
        pages.count -= one.count;
    }
    return true;
}

static bool impossible(ckpt_h5 *h5, uint64_t address)
{
    return CKPT_H5_MALFORMED(h5, h5->base + address, "a chunk index gives impossible sizes");
}

bool ckpt_h5_walk_fixed_array(ckpt_h5 *h5, uint64_t address, ckpt_h5_visitor visitor)
{
    const uint8_t *header = ckpt_h5_load(h5, &fixed_header, address, FIXED_HEADER_SIZE);
    if (!header)
        return false;
    run block = {.address = ckpt_load_u64le(header + 16), .count = ckpt_load_u64le(header + 8)};
    if (!header[6] || header[7] > MOST_POSITION_BITS || block.count >> MOST_POSITION_BITS)
        return impossible(h5, address);
    if (block.address == CKPT_H5_UNDEFINED)
        return true;
    array a = {h5, visitor, .record_size = header[6], .page_count = UINT64_C(1) << header[7]};
    uint64_t pages = pages_for(&a, block.count);
    if (!pages)
        return walk_block(&a, &fixed_block, BLOCK_PREFIX_SIZE, block);
    uint64_t size = BLOCK_PREFIX_SIZE + (pages + 7) / 8 + CKPT_H5_CHECKSUM_SIZE;
    const uint8_t *data = ckpt_h5_load(h5, &fixed_block, block.address, size);
    block.address += size;
    return data && walk_pages(&a, block, data + BLOCK_PREFIX_SIZE, 0);
}

/* An extensible array grows by tiers, which double by turns in blocks and in records per block. */
typedef struct {
    uint64_t position, block_count, record_count;
} tier;

/* `bitmap` is NULL for the first tiers, whose blocks are too small for pages. */
static bool walk_tier(const array *a, tier t, const uint8_t *addresses, const uint8_t *bitmap)
{
    uint64_t pages = bitmap ? pages_for(a, t.record_count) : 0;
    for (uint64_t i = 0; i < t.block_count; i++) {
        run block = {ckpt_load_u64le(addresses + i * CKPT_H5_ADDRESS_SIZE),
                     t.position + i * t.record_count, t.record_count};
        if (block.address == CKPT_H5_UNDEFINED)
            continue;
        run paged = block;
        paged.address += a->prefix_size + CKPT_H5_CHECKSUM_SIZE;
        if (pages)
            block.count = 0;
        if (!walk_block(a, &data_block, a->prefix_size, block) ||
            (pages && !walk_pages(a, paged, bitmap, i * pages)))
            return false;
    }
    return true;
}

static bool walk_secondary_block(const array *a, tier t, uint64_t address)
{
    if (address == CKPT_H5_UNDEFINED)
        return true;
    uint64_t bitmap_size = t.block_count * ((pages_for(a, t.record_count) + 7) / 8);
    uint64_t size =
        a->prefix_size + bitmap_size + t.block_count * CKPT_H5_ADDRESS_SIZE + CKPT_H5_CHECKSUM_SIZE;
    const uint8_t *data = ckpt_h5_load(a->h5, &secondary_block, address, size);
    return data && walk_tier(a, t, data + a->prefix_size + bitmap_size, data + a->prefix_size);
}

bool ckpt_h5_walk_extensible_array(ckpt_h5 *h5, uint64_t address, ckpt_h5_visitor visitor)
{
    const uint8_t *header = ckpt_h5_load(h5, &extensible_header, address, EXTENSIBLE_HEADER_SIZE);
    if (!header)
        return false;
    unsigned position_bits = header[7], least_records = header[9], least_blocks = header[10];
    unsigned direct_tiers = 2 * ckpt_h5_log2(least_blocks);
    if (!header[6] || position_bits > MOST_POSITION_BITS || header[11] > MOST_POSITION_BITS ||
        !ckpt_h5_is_power_of_two(least_records) || !ckpt_h5_is_power_of_two(least_blocks) ||
        position_bits < direct_tiers + ckpt_h5_log2(least_records))
        return impossible(h5, address);
    run first = {.address = ckpt_load_u64le(header + 60), .count = header[8]};
    if (first.address == CKPT_H5_UNDEFINED)
        return true;

    array a = {h5, visitor, .record_size = header[6], .page_count = UINT64_C(1) << header[11],
               .prefix_size = BLOCK_PREFIX_SIZE + (position_bits + 7) / 8};
    unsigned tiers = 1 + position_bits - ckpt_h5_log2(least_records);
    size_t addresses_at = BLOCK_PREFIX_SIZE + first.count * a.record_size;
    size_t address_count = 2 * (least_blocks - 1) + tiers - direct_tiers;
    const uint8_t *data =
        ckpt_h5_load(h5, &index_block, first.address,
                     addresses_at + address_count * CKPT_H5_ADDRESS_SIZE + CKPT_H5_CHECKSUM_SIZE);
    first.address += BLOCK_PREFIX_SIZE;
    if (!data || !visit_run(&a, data + BLOCK_PREFIX_SIZE, first))
        return false;

    const uint8_t *next = data + addresses_at;
    tier t = {.position = first.count, .block_count = 1, .record_count = least_records};
    for (unsigned i = 0; i < tiers; i++) {
        if (i < direct_tiers ? !walk_tier(&a, t, next, NULL)
                             : !walk_secondary_block(&a, t, ckpt_load_u64le(next)))
            return false;
        next += (i < direct_tiers ? t.block_count : 1) * CKPT_H5_ADDRESS_SIZE;
        t.position += t.block_count * t.record_count;
        *(i % 2 ? &t.block_count : &t.record_count) *= 2;
    }
    return true;
}
