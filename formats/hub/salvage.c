/* A safetensors file of the intact tensors, in their old order and with the old metadata. */
#include "hooks.h"

enum { LENGTH_SIZE = 8, ALIGNMENT = 8 };

typedef struct {
    const ckpt_json *entry;
    uint64_t begin, end; /* in the old file */
} tensor;

typedef struct {
    ckpt_arena *arena;
    CKPT_LIST(tensor) tensors;
    const ckpt_json *metadata;
    ckpt_buffer text; /* the new header */
} rewriting;

static void add(rewriting *work, const char *text)
{
    ckpt_buffer_append(work->arena, &work->text, ckpt_bytes_of(text));
}

static void add_string(rewriting *work, ckpt_bytes text)
{
    add(work, "\"");
    for (const uint8_t *at = text.data; at < text.data + text.size; at++) {
        if (*at < ' ' || *at == '"' || *at == '\\')
            add(work, ckpt_arena_printf(work->arena, "\\u%04x", *at));
        else
            (void)CKPT_PUSH(work->arena, &work->text, *at);
    }
    add(work, "\"");
}

static void add_key(rewriting *work, ckpt_bytes key)
{
    if (work->text.count && work->text.items[work->text.count - 1] != '{')
        add(work, ",");
    add_string(work, key);
    add(work, ":");
}

static void add_metadata(rewriting *work)
{
    add_key(work, work->metadata->key);
    add(work, "{");
    CKPT_JSON_EACH (item, work->metadata) {
        add_key(work, item->key);
        add_string(work, item->text);
    }
    add(work, "}");
}

static void add_tensor(rewriting *work, const tensor *kept, uint64_t offset)
{
    add_key(work, kept->entry->key);
    add(work, "{\"dtype\":");
    add_string(work, ckpt_json_member(kept->entry, "dtype")->text);
    add(work, ",\"shape\":[");
    CKPT_JSON_EACH (dimension, ckpt_json_member(kept->entry, "shape")) {
        ckpt_buffer_append(work->arena, &work->text, dimension->text);
        add(work, dimension->next ? "," : "");
    }
    add(work, ckpt_arena_printf(work->arena, "],\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}",
                                offset, offset + (kept->end - kept->begin)));
}

static bool read_tensor(const ckpt_json *entry, uint64_t data_offset, tensor *out)
{
    const ckpt_json *begin = ckpt_json_first(ckpt_json_member(entry, "data_offsets"));
    out->entry = entry;
    return ckpt_json_string(ckpt_json_member(entry, "dtype")) &&
           ckpt_json_u64(begin, &out->begin) && ckpt_json_u64(begin->next, &out->end) &&
           out->begin <= out->end && ckpt_add(out->begin, data_offset, &out->begin) &&
           ckpt_add(out->end, data_offset, &out->end);
}

static bool read_header(rewriting *work, ckpt_cursor cursor, uint64_t *data_offset)
{
    uint64_t size;
    ckpt_cursor text;
    if (!ckpt_cursor_u64le(&cursor, &size) || !ckpt_cursor_sub(&cursor, size, &text))
        return false;
    *data_offset = cursor.offset;
    const ckpt_json *root = ckpt_json_parse(&text, work->arena, CKPT_JSON_STRICT);
    ckpt_map last = {0}; /* the last entry of a name counts */
    CKPT_JSON_EACH (entry, root) {
        ckpt_map_value *offset = ckpt_map_put(work->arena, &last, entry->key, NULL);
        if (!offset)
            return false;
        offset->number = entry->offset;
    }
    CKPT_JSON_EACH (entry, root) {
        tensor found;
        if (ckpt_bytes_is(entry->key, "__metadata__"))
            work->metadata = entry;
        else if (!read_tensor(entry, *data_offset, &found) ||
                 (ckpt_map_get(&last, entry->key)->number == entry->offset &&
                  !CKPT_PUSH(work->arena, &work->tensors, found)))
            return false;
    }
    return ckpt_json_is(root, CKPT_JSON_OBJECT);
}

/* Writers put wider types first, so this order keeps every tensor aligned. */
static int by_place(const void *left, const void *right)
{
    const tensor *a = left, *b = right;
    return a->begin != b->begin ? ckpt_order(a->begin, b->begin)
                                : ckpt_order(a->entry->offset, b->entry->offset);
}

static void drop_flawed(rewriting *work, const ckpt_entry *file, ckpt_salvager *salvager)
{
    size_t kept = 0;
    CKPT_SORT(&work->tensors, by_place);
    CKPT_EACH (each, &work->tensors) {
        const char *flaw = ckpt_salvage_flaw(salvager, file, each->begin, each->end - each->begin);
        if (flaw)
            ckpt_salvage_lose(salvager, ckpt_arena_text(work->arena, each->entry->key), flaw);
        else
            work->tensors.items[kept++] = *each;
    }
    work->tensors.count = kept;
}

static void put_header(rewriting *work, ckpt_salvager *salvager)
{
    add(work, "{");
    if (ckpt_json_is(work->metadata, CKPT_JSON_OBJECT))
        add_metadata(work);
    uint64_t offset = 0;
    CKPT_EACH (kept, &work->tensors) {
        add_tensor(work, kept, offset);
        offset += kept->end - kept->begin;
    }
    add(work, "}");
    for (size_t size = work->text.count; size % ALIGNMENT; size++)
        add(work, " ");
    uint8_t length[LENGTH_SIZE];
    ckpt_store_le(length, work->text.count, sizeof length);
    ckpt_salvage_put(salvager, (ckpt_bytes){length, sizeof length});
    ckpt_salvage_put(salvager, ckpt_buffer_bytes(&work->text));
}

void ckpt_salvage_safetensors(ckpt_job *job, const ckpt_subject *subject, ckpt_salvager *salvager)
{
    ckpt_entry *file = subject->entry;
    rewriting work = {ckpt_scratch(job)};
    ckpt_fault fault = {0};
    uint64_t data_offset;
    if (!read_header(&work, ckpt_open(job, file, &fault), &data_offset)) {
        ckpt_salvage_refuse(salvager, "its header is damaged, and nothing else places the tensors");
        return;
    }
    const char *flaw = ckpt_salvage_flaw(salvager, file, 0, data_offset);
    if (flaw) {
        ckpt_salvage_refuse(salvager,
                            ckpt_arena_printf(work.arena, "no tensor can be trusted: %s", flaw));
        return;
    }
    drop_flawed(&work, file, salvager);
    ckpt_salvage_keep(salvager, work.tensors.count);
    ckpt_salvage_begin(salvager, "", CKPT_CODEC_NONE);
    put_header(&work, salvager);
    CKPT_EACH (kept, &work.tensors)
        ckpt_salvage_copy(salvager, file, kept->begin, kept->end - kept->begin);
}
