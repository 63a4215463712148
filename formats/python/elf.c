/* The layouts are those of elf(5), in both widths and both byte orders. */
#include "python/elf.h"

#include <elf.h>

typedef struct {
    uint8_t offset, size;
} field;

#define FIELD(type, member)                                                                        \
    {                                                                                              \
        offsetof(type, member), sizeof(((type *)NULL)->member)                                     \
    }

typedef struct {
    field table, count;       /* in the file's header */
    field type, offset, size; /* in an entry */
    size_t entry_size;
} table_layout;

/* Both tables count, because patchelf adds segments after the table of sections. */
/* clang-format off */
#define TABLES(Ehdr, Phdr, Shdr) {                                                                 \
    {FIELD(Ehdr, e_phoff), FIELD(Ehdr, e_phnum),                                                   \
     FIELD(Phdr, p_type), FIELD(Phdr, p_offset), FIELD(Phdr, p_filesz), sizeof(Phdr)},             \
    {FIELD(Ehdr, e_shoff), FIELD(Ehdr, e_shnum),                                                   \
     FIELD(Shdr, sh_type), FIELD(Shdr, sh_offset), FIELD(Shdr, sh_size), sizeof(Shdr)}}
/* clang-format on */

static const table_layout narrow[] = TABLES(Elf32_Ehdr, Elf32_Phdr, Elf32_Shdr);
static const table_layout wide[] = TABLES(Elf64_Ehdr, Elf64_Phdr, Elf64_Shdr);

static uint64_t value_of(const uint8_t *header, const uint8_t *record, field at)
{
    bool is_big_endian = header[EI_DATA] == ELFDATA2MSB;
    uint64_t value = 0;
    for (size_t i = 0; i < at.size; i++)
        value = value << 8 | record[at.offset + (is_big_endian ? i : at.size - 1U - i)];
    return value;
}

static uint64_t end_of(uint64_t offset, uint64_t size)
{
    uint64_t end;
    return !size ? 0 : ckpt_add(offset, size, &end) ? end : UINT64_MAX;
}

static uint64_t table_end(ckpt_job *job, ckpt_entry *file, const uint8_t *header,
                          const table_layout *layout)
{
    uint64_t offset = value_of(header, header, layout->table);
    uint64_t size = value_of(header, header, layout->count) * layout->entry_size;
    uint64_t end = end_of(offset, size);
    ckpt_bytes table;
    if (!size || end > file->stat.size || !ckpt_load(job, file, offset, size, &table))
        return end;
    for (const uint8_t *entry = table.data; entry < table.data + size;
         entry += layout->entry_size) {
        uint64_t type = value_of(header, entry, layout->type);
        if (type != SHT_NULL && type != SHT_NOBITS) /* no segment has those types either */
            end = ckpt_max(end, end_of(value_of(header, entry, layout->offset),
                                       value_of(header, entry, layout->size)));
    }
    return end;
}

uint64_t ckpt_elf_end(ckpt_job *job, ckpt_entry *file)
{
    uint8_t header[sizeof(Elf64_Ehdr)];
    ckpt_bytes head = ckpt_head(job, file);
    if (!ckpt_bytes_starts(head, CKPT_LITERAL(ELFMAG)))
        return 0;
    if (head.size < sizeof header)
        return sizeof header;
    memcpy(header, head.data, sizeof header);
    const table_layout *layouts = header[EI_CLASS] == ELFCLASS32 ? narrow : wide;
    uint64_t end = sizeof header;
    for (size_t i = 0; i < CKPT_COUNT(wide); i++)
        end = ckpt_max(end, table_end(job, file, header, &layouts[i]));
    return end;
}

ckpt_finding *ckpt_elf_flag_cut(ckpt_job *job, ckpt_entry *file, uint64_t end)
{
    return ckpt_flag(job, CKPT_TRUNCATED, ckpt_at(file, file->stat.size),
                     "has %s, but its ELF headers need %s; loading it can kill the process with "
                     "SIGBUS",
                     ckpt_count_text(file->stat.size, "byte").text, ckpt_count_text(end, "").text);
}
