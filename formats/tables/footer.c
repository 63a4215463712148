#include "tables/footer.h"

/* One read of this many last bytes brings most footers. */
enum { FIRST_READ = 32 * 1024, LONGEST_MAGIC = 8 };

static bool begins_with(ckpt_job *job, ckpt_entry *file, const char *magic)
{
    uint8_t found[LONGEST_MAGIC];
    size_t size = ckpt_min(strlen(magic), file->stat.size);
    return ckpt_read(job, file, 0, found, size) && memcmp(found, magic, size) == 0;
}

static void flag_no_end(ckpt_job *job, const ckpt_table_footer *footer)
{
    ckpt_entry *file = footer->file;
    if (begins_with(job, file, footer->magic) ||
        (footer->encrypted_magic && begins_with(job, file, footer->encrypted_magic)))
        ckpt_flag_fault(job, file,
                        &(ckpt_fault){CKPT_FAULT_CUT, file->stat.size,
                                      "the footer is lost, or its writer never closed it"},
                        NULL);
    else
        ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, 0), "it neither begins nor ends with \"%s\"",
                  footer->magic);
}

static bool read_into(ckpt_job *job, ckpt_arena *arena, ckpt_entry *file, uint64_t offset,
                      uint64_t size, ckpt_bytes *bytes)
{
    uint8_t *buffer = ckpt_arena_alloc(arena, size);
    *bytes = (ckpt_bytes){buffer, size};
    return buffer && ckpt_read(job, file, offset, buffer, size);
}

bool ckpt_table_footer_load(ckpt_job *job, ckpt_arena *arena, ckpt_table_footer *footer)
{
    ckpt_entry *file = footer->file;
    ckpt_bytes magic = ckpt_bytes_of(footer->magic), tail;
    uint64_t tail_offset = file->stat.size - ckpt_min(file->stat.size, FIRST_READ);
    if (!read_into(job, arena, file, tail_offset, file->stat.size - tail_offset, &tail))
        return false;
    if (footer->encrypted_magic && ckpt_bytes_ends(tail, ckpt_bytes_of(footer->encrypted_magic))) {
        ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_in(file), "its footer is encrypted");
        return false;
    }
    if (tail.size < 2 * magic.size + sizeof(uint32_t) || !ckpt_bytes_ends(tail, magic)) {
        flag_no_end(job, footer);
        return false;
    }
    uint64_t end = file->stat.size - magic.size - sizeof(uint32_t);
    uint64_t size = ckpt_load_u32le(tail.data + (end - tail_offset));
    if (size == 0 || size > end) {
        ckpt_flag(job, CKPT_MALFORMED, ckpt_over(file, end, sizeof(uint32_t)),
                  "its footer cannot have the %s that are recorded", ckpt_size_text(size).text);
        return false;
    }
    footer->offset = end - size;
    if (footer->offset < tail_offset)
        return ckpt_arena_admits(arena, size) &&
               read_into(job, arena, file, footer->offset, size, &footer->bytes);
    footer->bytes = (ckpt_bytes){tail.data + (footer->offset - tail_offset), size};
    return true;
}

ckpt_cursor ckpt_table_footer_cursor(const ckpt_table_footer *footer, ckpt_fault *fault)
{
    ckpt_cursor cursor = ckpt_cursor_over(footer->bytes, footer->offset, fault);
    cursor.nested = true;
    return cursor;
}

bool ckpt_table_flag_restart(ckpt_job *job, const ckpt_table_footer *footer, uint64_t data_end,
                             uint64_t described_end)
{
    /* The first bytes of the file show that a magic is no value, and no end of a whole copy. */
    enum { COMPARED = 12 };
    uint8_t first[COMPARED], again[COMPARED];
    uint64_t shift = footer->offset - described_end;
    if (described_end >= footer->offset || described_end < COMPARED || shift < COMPARED ||
        !ckpt_read(job, footer->file, shift, again, COMPARED) ||
        memcmp(again, footer->magic, strlen(footer->magic)) != 0 ||
        !ckpt_read(job, footer->file, 0, first, COMPARED) || memcmp(first, again, COMPARED) != 0)
        return false;
    ckpt_flag(job, shift < data_end ? CKPT_MALFORMED : CKPT_TRAILING, ckpt_at(footer->file, shift),
              "its footer lies %s too late", ckpt_size_text(shift).text);
    return shift < data_end;
}
