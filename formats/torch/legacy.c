/*
 * What torch.save wrote before PyTorch 1.6, and still can: _legacy_save in torch/serialization.py.
 *
 *     pickles: magic number, 1001, system, the object, its storages' keys
 *     for each key: i64 count of items, the items
 *
 * Every cut shows, but there is no checksum: changed values cannot be detected. The still older
 * tar form is recognised and not checked.
 */
#include "formats.h"
#include "torch/torch.h"

#define MAGIC_FRONT "\x6c\xfc\x9c\x46\xf9"
#define MAGIC_BACK "\x20\x6a\xa8\x50\x19"
#define MAGIC_TEXT "L119547037146038801333356L" /* in protocols 0 and 1 */

enum { MAGIC_REACH = 32, FORMAT_VERSION = 1001, HEADER_BUDGET = 16 * 1024 };

static bool has_near_start(ckpt_bytes head, const char *text)
{
    return ckpt_bytes_contain(ckpt_bytes_first(head, MAGIC_REACH), text);
}

bool ckpt_torch_has_legacy_magic(ckpt_bytes head)
{
    return (ckpt_pickle_has_magic(head) &&
            has_near_start(head, "\x8a\x0a" MAGIC_FRONT MAGIC_BACK)) ||
           ckpt_bytes_starts(head, CKPT_LITERAL(MAGIC_TEXT));
}

/* Half of the magic number survives a changed byte or a conversion of line endings. */
static bool has_damaged_magic(ckpt_bytes head)
{
    return has_near_start(head, MAGIC_FRONT) || has_near_start(head, MAGIC_BACK);
}

static bool is_tar_form(ckpt_bytes head)
{
    enum { USTAR_OFFSET = 257, AFTER_PAX_HEADER = 1024 };
    ckpt_bytes first_member = CKPT_LITERAL("sys_info\0");
    return ckpt_bytes_starts(ckpt_bytes_after(head, USTAR_OFFSET), CKPT_LITERAL("ustar")) &&
           (ckpt_bytes_starts(head, first_member) ||
            ckpt_bytes_starts(ckpt_bytes_after(head, AFTER_PAX_HEADER), first_member));
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *file)
{
    ckpt_bytes head = ckpt_head(job, file);
    bool is_ours =
        ckpt_torch_has_legacy_magic(head) ||
        ((has_damaged_magic(head) || is_tar_form(head)) && ckpt_torch_is_promised(job, file));
    return (ckpt_bid){is_ours && !ckpt_text_ends(file->name, ".distcp") ? CKPT_BID_MAGIC
                                                                        : CKPT_BID_NONE};
}

bool ckpt_torch_take_legacy_header(ckpt_cursor *cursor, ckpt_arena *arena)
{
    ckpt_unpickling magic = {HEADER_BUDGET}, version = magic, system = magic;
    if (!ckpt_pickle_parse(cursor, arena, &magic))
        return false;
    uint64_t offset = cursor->offset, number;
    if (!ckpt_pickle_parse(cursor, arena, &version))
        return false;
    if (!ckpt_pickle_u64(version.root, &number) || number != FORMAT_VERSION)
        return ckpt_fault_set(cursor->fault, CKPT_FAULT_MALFORMED, offset,
                              "expected the format version 1001");
    return ckpt_pickle_parse(cursor, arena, &system);
}

static bool check_count(ckpt_job *job, ckpt_entry *file, ckpt_cursor cursor, uint64_t offset,
                        const ckpt_torch_storage *storage)
{
    uint64_t count;
    if (!ckpt_fits(offset, sizeof count, cursor.end))
        return true;
    cursor.offset = offset;
    if (!ckpt_cursor_u64le(&cursor, &count))
        return false;
    if (count != storage->count)
        ckpt_flag(job, CKPT_MALFORMED,
                  ckpt_item(ckpt_over(file, offset, sizeof count), storage->name),
                  "expected a storage of %" PRIu64 " items, found a count of %" PRIu64,
                  storage->count, count);
    return count == storage->count;
}

/* Returns where the storages end, even past the cursor's end; CKPT_UNKNOWN after a finding. */
static uint64_t locate_storages(ckpt_job *job, ckpt_entry *file, const ckpt_cursor *cursor,
                                const ckpt_pickle *keys, const ckpt_torch_contents *contents)
{
    uint64_t offset = cursor->offset;
    for (size_t i = 0; i < ckpt_pickle_count(keys); i++) {
        ckpt_torch_storage *storage =
            ckpt_torch_storage_of(contents, ckpt_pickle_string(ckpt_pickle_at(keys, i)));
        if (storage ? !storage->dtype : contents->is_partial) {
            ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_at(file, offset),
                      "the type of a storage is not known, so the rest was not checked");
            return CKPT_UNKNOWN;
        }
        if (!storage || storage->extent.file || !ckpt_fits(offset, storage->size, INT64_MAX - 8)) {
            ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, cursor->offset),
                      "the list of storages does not match those that the pickle uses");
            return CKPT_UNKNOWN;
        }
        if (!check_count(job, file, *cursor, offset, storage))
            return CKPT_UNKNOWN;
        offset += sizeof storage->count;
        storage->extent = (ckpt_extent){.file = file, .offset = offset, .size = storage->size};
        offset += storage->size;
    }
    CKPT_EACH (storage, &contents->storages)
        if (!(*storage)->extent.file)
            ckpt_flag(job, CKPT_MALFORMED, ckpt_item(ckpt_in(file), (*storage)->name),
                      "its storage is not in the list of those that were written");
    return offset;
}

bool ckpt_torch_take_legacy(ckpt_job *job, ckpt_entry *file, ckpt_cursor *cursor,
                            ckpt_torch_contents *contents)
{
    const ckpt_pickle *keys;
    if (!ckpt_torch_take_legacy_header(cursor, contents->arena) ||
        !ckpt_torch_read_contents(job, cursor, contents) ||
        !(keys = ckpt_torch_unpickle(job, cursor, contents->arena))) {
        ckpt_flag_fault(job, file, cursor->fault, NULL);
        return false;
    }
    uint64_t end = locate_storages(job, file, cursor, keys, contents);
    if (end == CKPT_UNKNOWN)
        return false;
    if (ckpt_cursor_seek(cursor, end))
        return true;
    if (cursor->nested)
        ckpt_flag_fault(job, file, cursor->fault, NULL);
    return false;
}

/* Whether another save follows, as after several calls on one open file. Flags anything else. */
static bool has_next_save(ckpt_job *job, ckpt_entry *file, const ckpt_cursor *cursor)
{
    uint64_t left = ckpt_cursor_left(cursor);
    ckpt_bytes next = {.size = ckpt_min(left, MAGIC_REACH)};
    if (!left || !(next.data = ckpt_cursor_peek(cursor, next.size)))
        return false;
    if (ckpt_torch_has_legacy_magic(next))
        return true;
    ckpt_flag(job, ckpt_pickle_has_magic(next) ? CKPT_TRAILING : CKPT_MALFORMED,
              ckpt_over(file, cursor->offset, left), "has a surplus of %s after its last storage",
              ckpt_size_text(left).text);
    return false;
}

static void describe_saves(ckpt_job *job, ckpt_entry *file)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    bool is_whole;
    do {
        ckpt_arena arena;
        ckpt_arena_init_child(&arena, ckpt_scratch(job));
        ckpt_torch_contents contents = {&arena};
        is_whole = ckpt_torch_take_legacy(job, file, &cursor, &contents);
        ckpt_torch_declare_tensors(job, file, &contents);
        ckpt_torch_declare_save(job, contents.root);
        ckpt_arena_release(&arena);
    } while (is_whole && has_next_save(job, file, &cursor));
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    ckpt_bytes head = ckpt_head(job, file);
    ckpt_declare_save(job, NULL);
    ckpt_declare_unproven(job, file);
    if (ckpt_torch_has_legacy_magic(head))
        describe_saves(job, file);
    else if (is_tar_form(head))
        ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_in(file),
                  "is in the tar form of the earliest PyTorch releases, and was not checked");
    else
        ckpt_flag(job, file->stat.size < MAGIC_REACH ? CKPT_TRUNCATED : CKPT_MALFORMED,
                  ckpt_at(file, 0), "has only a part of the magic number of a legacy PyTorch file");
}

const ckpt_format ckpt_format_torch_legacy = {
    .name = "torch-legacy",
    .title = "legacy PyTorch file",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
