/*
 * STEM.NUMBER.ckptcheck-undo, version 2. Numbers are little-endian, and a text is a u32 size and
 * its bytes.
 *
 *     "CKPTUNDO", u32 version, u8 state, u64 size of the table, the table, its CRC32C
 *     the old bytes of each chunk in turn, each followed by the new ones if they are kept
 *
 *     table   text folder, u64 its inode, changes
 *     change  text path (relative if it lies in the folder), u8 action, u32 mode, u32 folders made,
 *             u64 old size, new size, old mtime, new mtime;
 *             u32 owner, group, u8 whether it is replaced by a rename, u64 CRC-64 of the rest;
 *             u64 chunk count, chunks
 *     chunk   u64 offset, u32 size, CRC32C of the old bytes, CRC32C of the new ones
 *
 * Version 1 lacks the third line of a change, and keeps no new bytes.
 */
#include <errno.h>

#include "digest/guard.h"
#include "repair/apply/undo.h"
#include "wire/cursor.h"

#define MAGIC "CKPTUNDO"

enum {
    VERSION = 2,
    VERSION_OFFSET = sizeof MAGIC - 1,
    STATE_OFFSET = VERSION_OFFSET + sizeof(uint32_t),
    TABLE_SIZE_OFFSET = STATE_OFFSET + 1,
    HEADER_SIZE = TABLE_SIZE_OFFSET + sizeof(uint64_t),
    PRIVATE_MODE = 0600,
};

static uint64_t kept_size(const ckpt_change *change, const ckpt_chunk *chunk)
{
    return ckpt_range_overlap(chunk->range, (ckpt_range){0, change->old_size}).size;
}

/*
 * A stop can tear a write in place, and only both sets of bytes tell that from a newer save. Of an
 * end that is appended just the start is kept, or the record would be as large as that.
 */
static uint64_t new_kept_size(const ckpt_change *change, const ckpt_chunk *chunk)
{
    if (!change->has_rest_crc || change->is_replaced || chunk->range.offset > change->old_size)
        return 0;
    return ckpt_range_overlap(chunk->range, (ckpt_range){0, change->new_size}).size;
}

static int stat_home(const ckpt_repair *repair, ckpt_stat *stat)
{
    return repair->request.store->stat(repair->request.store, repair->home, stat);
}

/* Reading */

static bool take_text(ckpt_cursor *table, ckpt_arena *arena, const char **text)
{
    uint32_t size;
    ckpt_bytes bytes;
    if (!ckpt_cursor_u32le(table, &size) || !ckpt_cursor_take(table, size, &bytes))
        return false;
    *text = ckpt_arena_text(arena, bytes);
    return size > 0;
}

static bool take_chunks(ckpt_cursor *table, ckpt_arena *arena, ckpt_change *change,
                        uint64_t *kept_at)
{
    uint64_t count;
    if (!ckpt_cursor_u64le(table, &count))
        return false;
    for (; count; count--) {
        ckpt_chunk chunk = {.kept_at = *kept_at};
        uint32_t size;
        if (!ckpt_cursor_u64le(table, &chunk.range.offset) || !ckpt_cursor_u32le(table, &size) ||
            !ckpt_cursor_u32le(table, &chunk.old_crc) ||
            !ckpt_cursor_u32le(table, &chunk.new_crc) ||
            !ckpt_fits(chunk.range.offset, size, INT64_MAX))
            return false;
        chunk.range.size = size;
        *kept_at += kept_size(change, &chunk);
        chunk.new_kept_at = new_kept_size(change, &chunk) ? *kept_at : 0;
        *kept_at += new_kept_size(change, &chunk);
        if (!CKPT_PUSH(arena, &change->chunks, chunk))
            return false;
    }
    return true;
}

static bool take_additions(ckpt_cursor *table, ckpt_change *change)
{
    uint8_t is_replaced;
    if (!ckpt_cursor_u32le(table, &change->access.owner) ||
        !ckpt_cursor_u32le(table, &change->access.group) || !ckpt_cursor_u8(table, &is_replaced) ||
        !ckpt_cursor_u64le(table, &change->rest_crc))
        return false;
    change->is_replaced = is_replaced;
    return change->has_rest_crc = true;
}

/* Without its owner and group, or with those of another machine, it is the folder's. */
static bool adopt(ckpt_repair *repair, ckpt_access *access)
{
    ckpt_access home;
    if (!ckpt_repair_ok(repair, ckpt_access_of(NULL, repair->home, &home), repair->home))
        return false;
    mode_t mode = ckpt_access_mode_under(access, home.group);
    *access = mode & S_IROTH ? (ckpt_access){home.owner, home.group, mode} : ckpt_access_make(mode);
    return true;
}

static bool take_change(ckpt_repair *repair, ckpt_cursor *table, ckpt_undo *record,
                        uint64_t *kept_at)
{
    ckpt_arena *arena = &repair->arena;
    ckpt_change change = {.access = ckpt_access_make(0), .record = &record->file.source};
    uint8_t action;
    uint64_t old_mtime, new_mtime;
    if (!take_text(table, arena, &change.path) || !ckpt_cursor_u8(table, &action) ||
        action > CKPT_ACTION_REMOVE || !ckpt_cursor_u32le(table, &change.access.mode) ||
        !ckpt_cursor_u32le(table, &change.folder_count) || change.folder_count > PATH_MAX ||
        !ckpt_cursor_u64le(table, &change.old_size) ||
        !ckpt_cursor_u64le(table, &change.new_size) || !ckpt_cursor_u64le(table, &old_mtime) ||
        !ckpt_cursor_u64le(table, &new_mtime) ||
        (record->version > 1 && !take_additions(table, &change)) ||
        !take_chunks(table, arena, &change, kept_at))
        return false;
    change.action = action;
    change.is_replaced |= action == CKPT_ACTION_CREATE;
    change.access.mode &= ACCESSPERMS;
    if (action == CKPT_ACTION_REMOVE && (record->version == 1 || record->has_moved) &&
        !adopt(repair, &change.access))
        return false;
    change.old_mtime = (int64_t)old_mtime;
    change.new_mtime = (int64_t)new_mtime;
    if (change.path[0] != '/')
        change.path = ckpt_path_join(arena, repair->home, change.path);
    return CKPT_PUSH(arena, &record->changes, change);
}

static bool take_table(ckpt_repair *repair, ckpt_undo *record, ckpt_bytes bytes)
{
    ckpt_fault fault = {0};
    ckpt_cursor table = ckpt_cursor_over(bytes, 0, &fault);
    uint64_t kept_at = HEADER_SIZE + bytes.size + sizeof(uint32_t);
    const char *folder;
    uint64_t inode;
    ckpt_stat home;
    if (!take_text(&table, &repair->arena, &folder) || !ckpt_cursor_u64le(&table, &inode) ||
        !ckpt_repair_ok(repair, stat_home(repair, &home), repair->home))
        return false;
    record->has_moved = !ckpt_text_is(folder, repair->home) || inode != home.inode;
    while (ckpt_cursor_left(&table))
        if (!take_change(repair, &table, record, &kept_at))
            return false;
    return kept_at == record->file.source.size;
}

/* Returns why the record cannot be used, or NULL. Its old bytes are verified when they are used. */
static const char *load(ckpt_repair *repair, ckpt_undo *record)
{
    static const char damaged[] = "the undo record is damaged";
    const ckpt_source *file = &record->file.source;
    uint8_t header[HEADER_SIZE];
    if (file->size < HEADER_SIZE + sizeof(uint32_t) ||
        !ckpt_repair_ok(repair, ckpt_source_read(file, 0, header, HEADER_SIZE),
                        record->file.path) ||
        memcmp(header, MAGIC, VERSION_OFFSET) != 0)
        return damaged;
    record->version = ckpt_load_u32le(header + VERSION_OFFSET);
    if (record->version == 0 || record->version > VERSION)
        return "the undo record is of a version that this ckptcheck does not know";
    ckpt_undo_state state = header[STATE_OFFSET];
    uint64_t size = ckpt_load_u64le(header + TABLE_SIZE_OFFSET);
    if ((state != CKPT_UNDO_WRITING && state != CKPT_UNDO_FINISHED && state != CKPT_UNDO_MIXED) ||
        !ckpt_fits(HEADER_SIZE + sizeof(uint32_t), size, file->size))
        return damaged;
    uint8_t *table = ckpt_arena_alloc(&repair->arena, size + sizeof(uint32_t));
    if (!table ||
        !ckpt_repair_ok(repair, ckpt_source_read(file, HEADER_SIZE, table, size + sizeof(uint32_t)),
                        record->file.path) ||
        !ckpt_guard_passes(ckpt_crc32c(0, (ckpt_bytes){table, size}),
                           ckpt_load_u32le(table + size)) ||
        !take_table(repair, record, (ckpt_bytes){table, size}))
        return damaged;
    record->state = state;
    return NULL;
}

static ckpt_undo *add_record(ckpt_repair *repair, const char *name, uint64_t number, uint64_t size)
{
    ckpt_arena *arena = &repair->arena;
    ckpt_undo *record = CKPT_NEW(arena, ckpt_undo);
    if (!record || !CKPT_PUSH(arena, &repair->records, record))
        return NULL;
    record->file = ckpt_file_source_make(repair->request.store,
                                         ckpt_path_join(arena, repair->home, name), size);
    record->number = number;
    return record;
}

static bool note_record(void *context, const char *name, const ckpt_stat *stat)
{
    ckpt_repair *repair = context;
    if (!ckpt_text_ends(name, CKPT_UNDO_SUFFIX) || stat->kind != CKPT_KIND_FILE || stat->is_link)
        return true;
    ckpt_bytes stem = {(const uint8_t *)name, strlen(name) - strlen(CKPT_UNDO_SUFFIX)};
    const uint8_t *dot = memrchr(stem.data, '.', stem.size);
    uint64_t number;
    if (!dot || !ckpt_bytes_decimal(ckpt_bytes_after(stem, dot + 1 - stem.data), &number))
        return true;
    stem.size = (size_t)(dot - stem.data);
    ckpt_undo *record = add_record(repair, name, number, stat->size);
    if (record)
        record->is_own = !repair->target_path || ckpt_bytes_is(stem, repair->stem);
    return record != NULL;
}

static int by_number(const void *a, const void *b)
{
    return ckpt_order((*(ckpt_undo *const *)a)->number, (*(ckpt_undo *const *)b)->number);
}

bool ckpt_undo_load_all(ckpt_repair *repair)
{
    const ckpt_store *store = repair->request.store;
    if (!ckpt_repair_ok(repair, store->list(store, repair->home, note_record, repair),
                        repair->home))
        return false;
    CKPT_SORT(&repair->records, by_number);
    CKPT_EACH (each, &repair->records) {
        ckpt_handle handle;
        /* Another user's record is private, and no reason not to mend. */
        int error = store->open(store, (*each)->file.path, CKPT_READ_CACHED, &handle);
        if (!error)
            store->close(store, handle);
        (*each)->fault =
            error == EACCES ? "the undo record is another user's" : load(repair, *each);
    }
    return ckpt_repair_goes_on(repair);
}

/* Writing */

typedef struct {
    ckpt_repair *repair;
    ckpt_buffer table;
    ckpt_output output;
    uint64_t position;
    uint32_t crc;
    int error;
} record_writer;

static void put_number(record_writer *out, uint64_t value, size_t width)
{
    uint8_t bytes[sizeof value];
    ckpt_store_le(bytes, value, width);
    ckpt_buffer_append(&out->repair->arena, &out->table, (ckpt_bytes){bytes, width});
}

static void put_text(record_writer *out, const char *text)
{
    put_number(out, strlen(text), sizeof(uint32_t));
    ckpt_buffer_append(&out->repair->arena, &out->table, ckpt_bytes_of(text));
}

static void put_change(record_writer *out, const ckpt_change *change)
{
    const char *below = ckpt_path_below(out->repair->home, change->path);
    put_text(out, below ? below : change->path);
    put_number(out, change->action, 1);
    ckpt_access access = change->access;
    ckpt_access_detach(&access);
    put_number(out, access.mode, sizeof(uint32_t));
    put_number(out, change->folder_count, sizeof(uint32_t));
    const uint64_t numbers[] = {change->old_size, change->new_size, change->old_mtime,
                                change->new_mtime};
    for (size_t i = 0; i < CKPT_COUNT(numbers); i++)
        put_number(out, numbers[i], sizeof(uint64_t));
    put_number(out, access.owner, sizeof(uint32_t));
    put_number(out, access.group, sizeof(uint32_t));
    put_number(out, change->is_replaced, 1);
    put_number(out, change->rest_crc, sizeof(uint64_t));
    put_number(out, change->chunks.count, sizeof(uint64_t));
    CKPT_EACH (chunk, &change->chunks) {
        put_number(out, chunk->range.offset, sizeof(uint64_t));
        put_number(out, chunk->range.size, sizeof(uint32_t));
        put_number(out, chunk->old_crc, sizeof(uint32_t));
        put_number(out, chunk->new_crc, sizeof(uint32_t));
    }
}

static bool encode(record_writer *out)
{
    ckpt_repair *repair = out->repair;
    ckpt_stat home;
    if (!ckpt_repair_ok(repair, stat_home(repair, &home), repair->home))
        return false;
    ckpt_buffer_append(&repair->arena, &out->table, CKPT_LITERAL(MAGIC));
    put_number(out, VERSION, sizeof(uint32_t));
    put_number(out, CKPT_UNDO_WRITING, 1);
    put_number(out, 0, sizeof(uint64_t));
    put_text(out, repair->home);
    put_number(out, home.inode, sizeof(uint64_t));
    CKPT_EACH (step, &repair->steps)
        if (step->damaged)
            put_change(out, &step->change);
    if (!ckpt_repair_goes_on(repair))
        return false;
    ckpt_bytes table = ckpt_bytes_after(ckpt_buffer_bytes(&out->table), HEADER_SIZE);
    ckpt_store_le(out->table.items + TABLE_SIZE_OFFSET, table.size, sizeof(uint64_t));
    put_number(out, ckpt_crc32c(0, table), sizeof(uint32_t));
    return ckpt_repair_goes_on(repair);
}

static bool append(void *context, ckpt_bytes bytes)
{
    record_writer *out = context;
    out->error = ckpt_disk_write(out->repair->disk, out->output.descriptor, out->position, bytes);
    out->position += bytes.size;
    out->crc = ckpt_crc32c(out->crc, bytes);
    return !out->error;
}

/* False if the bytes are not those that were planned with. */
static bool keep(record_writer *out, const char *shown, const ckpt_source *source, ckpt_range range,
                 uint32_t crc)
{
    if (out->error || !ckpt_repair_goes_on(out->repair) || range.size == 0)
        return true;
    out->crc = 0;
    int error = ckpt_source_feed(source, range.offset, range.size, append, out);
    return !ckpt_repair_ok(out->repair, error, shown) || out->error || out->crc == crc;
}

static void keep_bytes(record_writer *out, const ckpt_repair_step *step)
{
    CKPT_EACH (chunk, &step->change.chunks) {
        ckpt_range old = {chunk->range.offset, kept_size(&step->change, chunk)};
        ckpt_range new = {chunk->range.offset, new_kept_size(&step->change, chunk)};
        if (!keep(out, step->file, &step->damaged->old.source, old, chunk->old_crc))
            ckpt_repair_fail(out->repair, "%s is still being written", step->file);
        if (!keep(out, step->file, &step->damaged->draft.source, new, chunk->new_crc))
            ckpt_repair_fail(out->repair, "the source of %s has changed since the plan was made",
                             step->file);
    }
}

ckpt_undo *ckpt_undo_write(ckpt_repair *repair)
{
    record_writer out = {repair};
    size_t count = repair->records.count;
    uint64_t number = count ? repair->records.items[count - 1]->number + 1 : 1;
    const char *name =
        ckpt_arena_printf(&repair->arena, "%s.%" PRIu64 CKPT_UNDO_SUFFIX, repair->stem, number);
    ckpt_undo *record = encode(&out) ? add_record(repair, name, number, 0) : NULL;
    if (!record || !ckpt_repair_goes_on(repair))
        return NULL;
    /* It holds bytes of files that may be private. */
    ckpt_access access = ckpt_access_make(PRIVATE_MODE);
    out.error = ckpt_output_open(&out.output, repair->disk, record->file.path, &access);
    if (!out.error)
        append(&out, ckpt_buffer_bytes(&out.table));
    CKPT_EACH (step, &repair->steps)
        keep_bytes(&out, step);
    if (!out.error && ckpt_repair_goes_on(repair))
        out.error = ckpt_output_commit(&out.output);
    ckpt_output_abort(&out.output);
    record->state = CKPT_UNDO_WRITING;
    record->is_own = true;
    ckpt_repair_ok(repair, out.error, record->file.path);
    return ckpt_repair_goes_on(repair) ? record : NULL;
}

bool ckpt_undo_set_state(ckpt_repair *repair, ckpt_undo *record, ckpt_undo_state state)
{
    const uint8_t byte = (uint8_t)state;
    int error =
        ckpt_output_patch(repair->disk, record->file.path, STATE_OFFSET, (ckpt_bytes){&byte, 1});
    record->state = state;
    return ckpt_repair_ok(repair, error, record->file.path);
}
