#include "torch/old_joblib.h"

#define MAGIC "ZF0x"

enum { HEADER_SIZE = 21, MOST_STATE_ITEMS = 64 };

bool ckpt_old_joblib_is_packed(ckpt_bytes head)
{
    return ckpt_bytes_starts(head, CKPT_LITERAL(MAGIC));
}

static bool take_header(ckpt_cursor *cursor, uint64_t *size)
{
    char text[HEADER_SIZE + 1] = "", *end;
    const uint8_t *header = ckpt_cursor_peek(cursor, HEADER_SIZE + 1);
    if (!header)
        return false;
    memcpy(text, header, HEADER_SIZE);
    *size = strtoull(text + strlen(MAGIC), &end, 16);
    if (end == text + strlen(MAGIC) || *size > INT64_MAX || end[strspn(end, "L ")])
        return ckpt_cursor_malformed(cursor, "expected the unpacked size in the header");
    return ckpt_cursor_skip(cursor, HEADER_SIZE + (header[HEADER_SIZE] == ' '));
}

ckpt_entry *ckpt_old_joblib_unpack(ckpt_job *job, ckpt_entry *file)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    ckpt_extent stream = {file, .codec = CKPT_CODEC_ZLIB, .may_trail = true};
    bool is_array = ckpt_text_ends(file->name, ".npy.z");
    ckpt_declare_title(job, "joblib %s in zlib", is_array ? "array" : "pickle");
    if (!take_header(&cursor, &stream.decoded_size)) {
        ckpt_flag_fault(job, file, &fault, NULL);
        return NULL;
    }
    stream.offset = cursor.offset;
    stream.size = ckpt_cursor_left(&cursor);
    ckpt_entry *pickle = is_array ? NULL
                                  : ckpt_unpack(job, file, stream.offset, stream.size, stream.codec,
                                                stream.decoded_size, NULL);
    if (is_array || pickle)
        ckpt_add_extent(job, &stream);
    return pickle;
}

void ckpt_old_joblib_require_array(ckpt_job *job, ckpt_entry *folder, const ckpt_pickle *wrapper)
{
    const ckpt_pickle *state = wrapper->state;
    if (!ckpt_pickle_is(state, CKPT_PICKLE_DICT) || state->items.count > MOST_STATE_ITEMS)
        return;
    const char *name = ckpt_pickle_string(ckpt_pickle_get(state, "filename"));
    if (name && ckpt_is_folder(folder) && !strchr(name, '/') && !ckpt_child(job, folder, name))
        ckpt_flag(job, CKPT_MISSING, ckpt_absent(folder, name),
                  "it does not exist, though the pickle keeps an array in it");
}
