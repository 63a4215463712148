#include "tokenizer/vocabulary.h"

const char *ckpt_token_quote(ckpt_job *job, ckpt_bytes text)
{
    enum { LONGEST_SHOWN = 48 };
    ckpt_arena *scratch = ckpt_scratch(job);
    ckpt_bytes shown = ckpt_bytes_first(text, LONGEST_SHOWN);
    while (shown.size && shown.size < text.size && (text.data[shown.size] & 0xc0) == 0x80)
        shown.size--;
    return ckpt_arena_printf(scratch, "\"%s%s\"", ckpt_arena_text(scratch, shown),
                             shown.size < text.size ? "..." : "");
}

void ckpt_vocabulary_read(ckpt_job *job, ckpt_vocabulary *vocabulary, ckpt_json_reader *reader,
                          bool only_ids)
{
    ckpt_arena *scratch = ckpt_scratch(job);
    ckpt_json_token key, value;
    while (ckpt_json_next(reader, &key)) {
        ckpt_bytes text = ckpt_json_token_text(&key, scratch);
        uint64_t id;
        if (!ckpt_json_next(reader, &value))
            return;
        if (value.type != CKPT_JSON_NUMBER && !only_ids)
            ckpt_json_skip(reader, &value);
        else if (!ckpt_json_token_u64(&value, &id) || id > UINT32_MAX)
            ckpt_fault_set(reader->cursor->fault, CKPT_FAULT_MALFORMED, value.offset,
                           ckpt_arena_printf(scratch,
                                             "the id of %s is not an integer from 0 to 2^32 - 1",
                                             ckpt_token_quote(job, text)));
        else if (!CKPT_PUSH(scratch, &vocabulary->tokens,
                            (ckpt_token){.text = text, .id = (uint32_t)id}))
            ckpt_cursor_fail(reader->cursor, CKPT_FAULT_INTERRUPTED, NULL);
    }
}

bool ckpt_vocabulary_index(ckpt_job *job, ckpt_vocabulary *vocabulary)
{
    ckpt_arena *scratch = ckpt_scratch(job);
    if (!ckpt_map_reserve(scratch, &vocabulary->by_text, vocabulary->tokens.count))
        return false;
    CKPT_EACH (token, &vocabulary->tokens) {
        ckpt_map_value *slot = ckpt_map_put(scratch, &vocabulary->by_text, token->text, NULL);
        if (!slot)
            return false;
        if (slot->pointer && !vocabulary->repeated)
            vocabulary->repeated = token;
        slot->pointer = token;
    }
    return true;
}

void ckpt_vocabulary_mark_added(ckpt_vocabulary *vocabulary, ckpt_bytes text)
{
    ckpt_token *token = ckpt_vocabulary_find(vocabulary, text);
    if (token)
        token->is_added = true;
}

uint64_t ckpt_vocabulary_base_size(const ckpt_vocabulary *vocabulary)
{
    uint64_t size = 0;
    CKPT_EACH (token, &vocabulary->tokens)
        if (!token->is_added)
            size = ckpt_max(size, (uint64_t)token->id + 1);
    return size;
}

/* Only ids below twice the count are compared, so that no id sizes the table. */
static const ckpt_token *find_shared_id(ckpt_job *job, const ckpt_vocabulary *vocabulary)
{
    uint64_t id_count = 2 * (uint64_t)vocabulary->tokens.count;
    bool *is_used = ckpt_arena_array(ckpt_scratch(job), id_count, sizeof(bool));
    CKPT_EACH (token, &vocabulary->tokens) {
        if (!is_used || token->id >= id_count)
            continue;
        if (is_used[token->id])
            return token;
        is_used[token->id] = true;
    }
    return NULL;
}

void ckpt_vocabulary_check_ids(ckpt_job *job, ckpt_entry *file, const ckpt_vocabulary *vocabulary)
{
    if (vocabulary->repeated) {
        ckpt_flag(job, CKPT_REMARK, ckpt_in(file), "%s is in the vocabulary more than once",
                  ckpt_token_quote(job, vocabulary->repeated->text));
        return;
    }
    const ckpt_token *shared = find_shared_id(job, vocabulary);
    uint64_t base_size = ckpt_vocabulary_base_size(vocabulary);
    if (shared)
        ckpt_lower(ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(file),
                             "%s shares the id %" PRIu32 " with another token",
                             ckpt_token_quote(job, shared->text), shared->id),
                   CKPT_WARNING);
    else if (base_size > vocabulary->tokens.count)
        ckpt_flag(job, CKPT_REMARK, ckpt_in(file), "the ids have holes: %s reach the id %" PRIu64,
                  ckpt_count_text(vocabulary->tokens.count, "token").text, base_size - 1);
}

bool ckpt_merge_split(ckpt_bytes line, ckpt_bytes *left, ckpt_bytes *right)
{
    *right = line;
    *left = ckpt_bytes_split(right, ' ');
    return left->size < line.size && (right->size == 0 || !memchr(right->data, ' ', right->size));
}

static bool note_stray(ckpt_job *job, ckpt_merges *merges, ckpt_bytes token, uint64_t offset)
{
    if (merges->stray_count++ == 0) {
        merges->stray_offset = offset;
        merges->stray_token = ckpt_token_quote(job, token);
    }
    return false;
}

bool ckpt_merges_add(ckpt_job *job, ckpt_merges *merges, ckpt_bytes left, ckpt_bytes right,
                     uint64_t offset)
{
    merges->count++;
    merges->joined.count = 0;
    if (!ckpt_buffer_append(ckpt_scratch(job), &merges->joined, left) ||
        !ckpt_buffer_append(ckpt_scratch(job), &merges->joined,
                            ckpt_bytes_after(right, merges->prefix_size)))
        return false;
    ckpt_bytes joined = ckpt_buffer_bytes(&merges->joined);
    const ckpt_token *first = ckpt_vocabulary_find(merges->vocabulary, left);
    const ckpt_token *second = ckpt_vocabulary_find(merges->vocabulary, right);
    ckpt_token *result = ckpt_vocabulary_find(merges->vocabulary, joined);
    if (!first || !second || !result)
        return note_stray(job, merges, !first ? left : !second ? right : joined, offset);
    merges->repeat_count += result->made_from == first;
    result->made_from = first;
    merges->is_unordered |= (uint64_t)result->id + 1 < merges->id_end;
    merges->id_end = ckpt_max(merges->id_end, (uint64_t)result->id + 1);
    return true;
}

/* Into two tokens with ids below `id_end`. Trying a very long token would take quadratic time. */
static bool splits(const ckpt_vocabulary *vocabulary, ckpt_bytes text, uint64_t id_end)
{
    enum { LONGEST_TRIED = 128 };
    for (size_t at = 1; at < text.size && text.size <= LONGEST_TRIED; at++) {
        const ckpt_token *left = ckpt_vocabulary_find(vocabulary, ckpt_bytes_first(text, at));
        const ckpt_token *right =
            left ? ckpt_vocabulary_find(vocabulary, ckpt_bytes_after(text, at)) : NULL;
        if (right && left->id < id_end && right->id < id_end)
            return true;
    }
    return false;
}

/* Where ids follow the merges, the lost ones made the tokens after the last that is made. */
uint64_t ckpt_merges_count_unmade(const ckpt_merges *merges)
{
    uint64_t count = 0;
    CKPT_EACH (token, &merges->vocabulary->tokens) {
        if (token->made_from || token->is_added)
            continue;
        if (merges->is_unordered)
            count += splits(merges->vocabulary, token->text, CKPT_UNKNOWN);
        else if (token->id >= merges->id_end)
            count += splits(merges->vocabulary, token->text, token->id);
    }
    return count;
}
