/*
 * The sidecar `.NAME.crc` that Hadoop's ChecksumFileSystem, and so Spark, writes on a local disk:
 *
 *     "crc\0"  u32 size of a block  (u32 CRC-32 of a block of NAME)...        all big-endian
 *
 * Hadoop ignores a sidecar with another header, and refuses a file that does not match its own.
 */
#include "common/hub_folders.h"
#include "formats.h"

#define SUFFIX ".crc"

enum {
    HEADER_SIZE = 8,
    CRC_SIZE = 4,
    USUAL_BLOCK = 512,
    MOST_BLOCKS = 256, /* that are kept of one file, unless each would be larger than: */
    LARGEST_BLOCK = 4 << 20,
    CRCS_A_READ = 16 * 1024,
};

static bool names_sidecar(const char *name)
{
    return name[0] == '.' && strlen(name) > 1 + strlen(SUFFIX) && ckpt_text_ends(name, SUFFIX);
}

/* What a running task has written so far has no sidecar that fits. */
static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    (void)job;
    bool is_sidecar = ckpt_is_file(entry) && names_sidecar(entry->name);
    for (const ckpt_entry *above = entry->parent; is_sidecar && above; above = above->parent)
        is_sidecar = !ckpt_text_is(above->name, "_temporary") || !ckpt_is_wanted(above);
    return (ckpt_bid){is_sidecar ? CKPT_BID_NAME : CKPT_BID_NONE, ".*" SUFFIX};
}

static uint64_t sidecar_size(const ckpt_entry *file, uint64_t block_size)
{
    return HEADER_SIZE + (file->stat.size + block_size - 1) / block_size * CRC_SIZE;
}

/* The sidecars of a large table would not fit in memory, so their CRCs are joined into fewer. */
static bool join_crcs(ckpt_job *job, ckpt_entry *sidecar, uint32_t size, uint8_t *joined,
                      ckpt_expectation *expected)
{
    uint8_t crcs[CRCS_A_READ * CRC_SIZE];
    for (uint64_t offset = 0; offset < expected->size;) {
        uint64_t span = ckpt_min(expected->size - offset, (uint64_t)CRCS_A_READ * size);
        uint64_t count = (span + size - 1) / size, end = offset + span;
        if (!ckpt_read(job, sidecar, HEADER_SIZE + offset / size * CRC_SIZE, crcs,
                       count * CRC_SIZE))
            return false;
        for (uint8_t *at = crcs; at < crcs + count * CRC_SIZE; at += CRC_SIZE)
            ckpt_store_le(at, ckpt_load_u32be(at), CRC_SIZE);
        for (const uint8_t *next = crcs; offset < end;) {
            uint64_t room = expected->block_size - offset % expected->block_size;
            uint64_t length = ckpt_min(room, end - offset), whole = ckpt_max(length / size, 1);
            uint32_t crc = ckpt_crc_join(CKPT_CRC32, next, whole, size);
            uint8_t *block = joined + offset / expected->block_size * CRC_SIZE;
            length = ckpt_min(length, whole * size);
            ckpt_store_le(block, ckpt_crc_shift(CKPT_CRC32, ckpt_load_u32le(block), length) ^ crc,
                          CRC_SIZE);
            expected->crc = ckpt_crc_shift(CKPT_CRC32, expected->crc, length) ^ crc;
            next += whole * CRC_SIZE;
            offset += length;
        }
    }
    return true;
}

static void expect(ckpt_job *job, ckpt_entry *sidecar, ckpt_entry *file, uint32_t size)
{
    ckpt_expectation expected = {file, .crc_kind = CKPT_CRC32, .size = file->stat.size,
                                 .block_size = size};
    while (expected.size / expected.block_size > MOST_BLOCKS && expected.block_size < LARGEST_BLOCK)
        expected.block_size *= 2;
    uint8_t *joined =
        ckpt_arena_array(ckpt_lasting(job), expected.size / expected.block_size + 1, CRC_SIZE);
    expected.block_crcs = joined;
    if (joined &&
        (ckpt_settings_of(job)->quick || join_crcs(job, sidecar, size, joined, &expected)))
        ckpt_expect(job, &expected);
}

static void check_pair(ckpt_job *job, ckpt_entry *sidecar, ckpt_entry *file, uint32_t size)
{
    uint64_t count = (sidecar->stat.size - HEADER_SIZE) / CRC_SIZE,
             needed = sidecar_size(file, size);
    if (size & (size - 1) || size > LARGEST_BLOCK)
        ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_at(sidecar, CRC_SIZE),
                  "its blocks of %s are no power of two up to 4 MiB", ckpt_size_text(size).text);
    else if (needed + CRC_SIZE <= sidecar->stat.size)
        ckpt_flag(job, CKPT_TRUNCATED, ckpt_at(file, file->stat.size),
                  "it has %s, but %s is for more than %s",
                  ckpt_count_text(file->stat.size, "byte").text, sidecar->name,
                  ckpt_count_text((count - 1) * size, "").text);
    else if (needed > sidecar->stat.size)
        ckpt_flag(job, CKPT_INCONSISTENT, ckpt_at(sidecar, sidecar->stat.size),
                  "it ends before %s does: it is cut, or that file has grown or been replaced",
                  file->name);
    else
        expect(job, sidecar, file, size);
}

/* The sidecars that the folder's files lack, counted by size. */
static ckpt_map count_absent_sidecars(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_map counts = {0};
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children) {
        if (!ckpt_is_file(*child) || (*child)->name[0] == '.' ||
            ckpt_childf(job, folder, ".%s" SUFFIX, (*child)->name))
            continue;
        ckpt_map_value *count = ckpt_map_put_number(ckpt_scratch(job), &counts,
                                                    sidecar_size(*child, USUAL_BLOCK), NULL);
        if (count)
            count->number++;
    }
    return counts;
}

/* Other engines remove the parts of such a table by its log, and know nothing of sidecars. */
static bool lies_in_logged_table(ckpt_job *job, ckpt_entry *folder)
{
    while (folder->parent && strchr(folder->name, '='))
        folder = folder->parent;
    return ckpt_child(job, folder, "_delta_log") != NULL;
}

/* Hadoop moves and deletes a part with its sidecar. People often rename the only part, though. */
static void flag_orphans(ckpt_job *job, ckpt_entry *folder, ckpt_entries orphans)
{
    if (orphans.count == 0 || !ckpt_is_wanted(folder) || lies_in_logged_table(job, folder))
        return;
    ckpt_map renamed = count_absent_sidecars(job, folder);
    ckpt_severity severity = ckpt_hub_is_download(job, folder) ? CKPT_WARNING : CKPT_ERROR;
    CKPT_EACH (orphan, &orphans) {
        const char *name = (*orphan)->name;
        ckpt_map_value *count = ckpt_map_get_number(&renamed, (*orphan)->stat.size);
        if (count && count->number) {
            count->number--;
            continue;
        }
        const char *part = ckpt_arena_printf(ckpt_scratch(job), "%.*s",
                                             (int)(strlen(name) - 1 - strlen(SUFFIX)), name + 1);
        ckpt_advise(job,
                    ckpt_lower(ckpt_flag(job, CKPT_MISSING, ckpt_absent(folder, part),
                                         "only its checksum file is left, and loaders give fewer "
                                         "rows without a word"),
                               severity),
                    "copy the part again; if it was removed on purpose: rm -- %s",
                    ckpt_shell_quote(ckpt_scratch(job), ckpt_path_of(job, *orphan)));
    }
}

/* 0 if it is not Hadoop's. */
static uint32_t block_size_of(ckpt_job *job, ckpt_entry *sidecar)
{
    uint8_t header[HEADER_SIZE];
    bool is_hadoops = sidecar->stat.size >= HEADER_SIZE &&
                      ckpt_read(job, sidecar, 0, header, HEADER_SIZE) &&
                      memcmp(header, "crc", CRC_SIZE) == 0;
    return is_hadoops ? ckpt_load_u32be(header + CRC_SIZE) : 0;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entries hidden = ckpt_children_from(job, subject->folder, "."), orphans = {0};
    bool has_any = false;
    CKPT_EACH (each, &hidden) {
        const char *name = (*each)->name;
        if (!ckpt_is_file(*each) || !names_sidecar(name) ||
            ckpt_is_marked(*each, CKPT_MARK_EXCLUDED))
            continue;
        ckpt_entry *file = ckpt_childf(job, subject->folder, "%.*s",
                                       (int)(strlen(name) - 1 - strlen(SUFFIX)), name + 1);
        bool matters = ckpt_is_wanted(*each) || ckpt_is_wanted(file);
        uint32_t size = matters ? block_size_of(job, *each) : 0;
        if (size == 0)
            continue;
        has_any = true;
        ckpt_take(job, *each, CKPT_ROLE_INDEX);
        if (ckpt_is_file(file))
            check_pair(job, *each, file, size);
        else if (!file && ckpt_text_starts(name, ".part-"))
            (void)CKPT_PUSH(ckpt_scratch(job), &orphans, *each);
    }
    if (has_any)
        flag_orphans(job, subject->folder, orphans);
    else
        ckpt_disown(job);
}

static void judge(ckpt_job *owner, const ckpt_comparison *comparison)
{
    if (comparison->scanned && !comparison->matches)
        ckpt_flag_blocks(owner, comparison);
}

const ckpt_format ckpt_format_hadoop_crc = {
    .name = "hadoop-crc",
    .title = "Hadoop checksum file",
    .remedy = "restore the file, or delete its .crc file if it was replaced on purpose",
    .stage = CKPT_STAGE_RECORD,
    .bid = bid,
    .describe = describe,
    .judge = judge,
    .lists_blindly = true,
};
