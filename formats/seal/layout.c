/* The bytes of a seal, both ways. */
#include "base/text.h"
#include "digest/guard.h"
#include "seal/seal.h"

#define MAGIC CKPT_LITERAL(CKPT_SEAL_MAGIC)

enum {
    VERSION = 1,
    MAGIC_SIZE = 8,
    PREAMBLE_SIZE = 20, /* magic, version and size; with the trailer, the same in every version */
    HEADER_SIZE = 36,
    TRAILER_SIZE = 16,
    FILE_FIELDS_SIZE = 60,
    CRC_SIZE = 4,
};

void ckpt_seal_number_blocks(ckpt_seal *seal)
{
    seal->block_count = 0;
    seal->parity.seal = seal;
    for (ckpt_sealed_file *file = seal->files; file < seal->files + seal->file_count; file++) {
        file->seal = seal;
        file->first_block = seal->block_count;
        seal->block_count += ckpt_sealed_block_count(file);
    }
}

static int compare_path(const void *path, const void *file)
{
    return strcmp(path, ((const ckpt_sealed_file *)file)->path);
}

const ckpt_sealed_file *ckpt_seal_find(const ckpt_seal *seal, const char *path)
{
    return bsearch(path, seal->files, seal->file_count, sizeof *seal->files, compare_path);
}

static uint64_t divide_up(uint64_t a, uint64_t b)
{
    return (a + b - 1) / b;
}

uint64_t ckpt_seal_group_count(const ckpt_seal *seal)
{
    return ckpt_max(1, seal->block_count / seal->group_blocks);
}

static ckpt_parity_group shape_group(const ckpt_seal *seal, uint64_t block_count)
{
    enum { USUAL_ROWS = 100, LEAST_USUAL_PERCENT = 3 };
    /* Few parity rows are poor against scattered damage, and many are slow. */
    uint64_t most = seal->parity_percent < LEAST_USUAL_PERCENT
                        ? CKPT_MOST_DATA_ROWS
                        : ckpt_min(USUAL_ROWS, 100 * CKPT_MOST_PARITY_ROWS / seal->parity_percent);
    ckpt_parity_group group = {.block_count = block_count,
                               .stripe_count = ckpt_max(1, divide_up(block_count, most))};
    group.data_rows = (unsigned)divide_up(block_count, group.stripe_count);
    group.parity_rows = (unsigned)divide_up((uint64_t)group.data_rows * seal->parity_percent, 100);
    return group;
}

ckpt_parity_group ckpt_seal_group(const ckpt_seal *seal, uint64_t index)
{
    bool is_last = index + 1 == ckpt_seal_group_count(seal);
    ckpt_parity_group usual = shape_group(seal, seal->group_blocks);
    uint64_t first = index * seal->group_blocks;
    ckpt_parity_group group = is_last ? shape_group(seal, seal->block_count - first) : usual;
    group.first_block = first;
    group.first_parity_block = index * usual.stripe_count * usual.parity_rows;
    return group;
}

uint64_t ckpt_seal_parity_size(const ckpt_seal *seal)
{
    ckpt_parity_group last = ckpt_seal_group(seal, ckpt_seal_group_count(seal) - 1);
    return (last.first_parity_block + last.stripe_count * last.parity_rows) * seal->block_size;
}

bool ckpt_is_plain_path(ckpt_bytes path)
{
    ckpt_bytes rest = path;
    do {
        ckpt_bytes name = ckpt_bytes_split(&rest, '/');
        if (name.size == 0 || ckpt_bytes_is(name, ".") || ckpt_bytes_is(name, ".."))
            return false;
    } while (rest.size);
    return !ckpt_bytes_ends(path, CKPT_LITERAL("/"));
}

static bool parse_file(ckpt_cursor *in, const ckpt_seal *seal, ckpt_sealed_file *file)
{
    uint16_t flags, path_size;
    ckpt_bytes hash, path, crcs;
    file->sums = CKPT_ALL_CRCS;
    if (!ckpt_cursor_u16le(in, &path_size) || !ckpt_cursor_u16le(in, &flags) ||
        !ckpt_cursor_u64le(in, &file->size) || !ckpt_cursor_u32le(in, &file->sums.crc32) ||
        !ckpt_cursor_u32le(in, &file->sums.crc32c) || !ckpt_cursor_u64le(in, &file->sums.crc64) ||
        !ckpt_cursor_take(in, CKPT_SHA256_SIZE, &hash) ||
        !ckpt_cursor_take(in, path_size + UINT64_C(1), &path))
        return false;
    file->path = (const char *)path.data;
    if (strnlen(file->path, path.size) != path_size ||
        !ckpt_is_plain_path(ckpt_bytes_of(file->path)))
        return ckpt_cursor_malformed(in, "a path does not lead to a file below the seal's folder");
    file->seal = seal;
    file->flags = flags;
    file->sums.hash_kind = flags & CKPT_SEALED_SHA256 ? CKPT_SHA256 : CKPT_HASH_NONE;
    memcpy(file->sums.hash, hash.data, hash.size);
    if (!ckpt_cursor_take(in, ckpt_sealed_block_count(file) * CRC_SIZE, &crcs))
        return false;
    file->block_crcs = crcs.data;
    return true;
}

static bool parse_header(ckpt_cursor *in, ckpt_seal *seal)
{
    uint32_t count;
    if (!ckpt_cursor_u32le(in, &seal->block_size) || !ckpt_cursor_u32le(in, &count) ||
        !ckpt_cursor_u32le(in, &seal->parity_percent) ||
        !ckpt_cursor_u32le(in, &seal->group_blocks))
        return false;
    if (seal->block_size < CKPT_LEAST_BLOCK || seal->block_size > CKPT_MOST_BLOCK ||
        (seal->block_size & (seal->block_size - 1)) || count == 0 ||
        seal->parity_percent > CKPT_MOST_PARITY_PERCENT || seal->group_blocks == 0)
        return ckpt_cursor_malformed(in, "a number in the header is out of range");
    seal->file_count = count;
    return ckpt_cursor_holds(in, count, FILE_FIELDS_SIZE);
}

static bool parse_body(ckpt_arena *arena, ckpt_cursor *in, ckpt_seal *seal)
{
    if (!parse_header(in, seal) ||
        !(seal->files = ckpt_arena_array(arena, seal->file_count, sizeof *seal->files)))
        return false;
    for (size_t i = 0; i < seal->file_count; i++) {
        if (!parse_file(in, seal, &seal->files[i]))
            return false;
        if (i && strcmp(seal->files[i - 1].path, seal->files[i].path) >= 0)
            return ckpt_cursor_malformed(in, "the paths are out of order");
    }
    ckpt_seal_number_blocks(seal);
    if (seal->parity_percent && !parse_file(in, seal, &seal->parity))
        return false;
    if (seal->parity_percent &&
        (seal->parity.size != ckpt_seal_parity_size(seal) || strchr(seal->parity.path, '/')))
        return ckpt_cursor_malformed(in, "the parity does not fit the files");
    return ckpt_cursor_left(in) == 0 || ckpt_cursor_malformed(in, "bytes follow the last file");
}

static bool is_intact(ckpt_bytes bytes, ckpt_fault *fault)
{
    bool has_end = bytes.size >= PREAMBLE_SIZE + TRAILER_SIZE && ckpt_bytes_ends(bytes, MAGIC);
    if (!has_end && ckpt_bytes_starts(bytes, ckpt_bytes_first(MAGIC, bytes.size)) &&
        (bytes.size < PREAMBLE_SIZE + TRAILER_SIZE ||
         bytes.size < ckpt_load_u64le(bytes.data + PREAMBLE_SIZE - sizeof(uint64_t))))
        return ckpt_fault_set(fault, CKPT_FAULT_CUT, bytes.size, "the end of the seal is lost");
    if (!has_end)
        return ckpt_fault_set(fault, CKPT_FAULT_MALFORMED, 0, "it does not end as a seal does");
    ckpt_bytes covered = ckpt_bytes_first(bytes, bytes.size - TRAILER_SIZE);
    if (!ckpt_guard_passes(ckpt_crc64_update(0, covered),
                           ckpt_load_u64le(bytes.data + covered.size)) ||
        !ckpt_bytes_starts(bytes, MAGIC))
        return ckpt_fault_set(fault, CKPT_FAULT_CHECKSUM, 0, "the seal does not match its own CRC");
    return ckpt_load_u32le(bytes.data + MAGIC_SIZE) == VERSION ||
           ckpt_fault_set(fault, CKPT_FAULT_UNSUPPORTED, MAGIC_SIZE,
                          "the seal is of a version that only a newer ckptcheck reads");
}

ckpt_seal *ckpt_seal_parse(ckpt_arena *arena, ckpt_bytes bytes, ckpt_fault *fault)
{
    if (!is_intact(bytes, fault))
        return NULL;
    ckpt_bytes body = {bytes.data + PREAMBLE_SIZE, bytes.size - PREAMBLE_SIZE - TRAILER_SIZE};
    ckpt_cursor in = ckpt_cursor_over(body, PREAMBLE_SIZE, fault);
    in.nested = true;
    ckpt_seal *seal = CKPT_NEW(arena, ckpt_seal);
    return seal && parse_body(arena, &in, seal) ? seal : NULL;
}

static uint8_t *put_number(uint8_t *out, uint64_t value, size_t width)
{
    ckpt_store_le(out, value, width);
    return out + width;
}

static uint8_t *put_file(uint8_t *out, const ckpt_sealed_file *file)
{
    out = put_number(out, strlen(file->path), sizeof(uint16_t));
    out = put_number(out, file->flags, sizeof(uint16_t));
    out = put_number(out, file->size, sizeof file->size);
    out = put_number(out, file->sums.crc32, sizeof file->sums.crc32);
    out = put_number(out, file->sums.crc32c, sizeof file->sums.crc32c);
    out = put_number(out, file->sums.crc64, sizeof file->sums.crc64);
    out = mempcpy(out, file->sums.hash, CKPT_SHA256_SIZE);
    out = mempcpy(out, file->path, strlen(file->path) + 1);
    return file->size ? mempcpy(out, file->block_crcs, ckpt_sealed_block_count(file) * CRC_SIZE)
                      : out;
}

static uint64_t encoded_size(const ckpt_sealed_file *file)
{
    return FILE_FIELDS_SIZE + strlen(file->path) + 1 + ckpt_sealed_block_count(file) * CRC_SIZE;
}

ckpt_bytes ckpt_seal_encode(ckpt_arena *arena, const ckpt_seal *seal)
{
    uint64_t size = HEADER_SIZE + TRAILER_SIZE;
    for (size_t i = 0; i < seal->file_count; i++)
        size += encoded_size(&seal->files[i]);
    size += seal->parity_percent ? encoded_size(&seal->parity) : 0;
    uint8_t *start = ckpt_arena_alloc(arena, size);
    if (!start)
        return (ckpt_bytes){0};
    uint8_t *out = mempcpy(start, CKPT_SEAL_MAGIC, MAGIC_SIZE);
    out = put_number(out, VERSION, sizeof(uint32_t));
    out = put_number(out, size, sizeof size);
    out = put_number(out, seal->block_size, sizeof seal->block_size);
    out = put_number(out, seal->file_count, sizeof(uint32_t));
    out = put_number(out, seal->parity_percent, sizeof seal->parity_percent);
    out = put_number(out, seal->group_blocks, sizeof seal->group_blocks);
    for (size_t i = 0; i < seal->file_count; i++)
        out = put_file(out, &seal->files[i]);
    if (seal->parity_percent)
        out = put_file(out, &seal->parity);
    uint64_t crc = ckpt_crc64_update(0, (ckpt_bytes){start, size - TRAILER_SIZE});
    out = mempcpy(put_number(out, crc, sizeof crc), CKPT_SEAL_MAGIC, MAGIC_SIZE);
    return (ckpt_bytes){start, (size_t)(out - start)};
}
