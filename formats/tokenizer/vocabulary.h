/* Tokens with their ids, in scratch memory, and the rules that hold between tokens and merges. */
#ifndef CKPT_TOKENIZER_VOCABULARY_H
#define CKPT_TOKENIZER_VOCABULARY_H

#include "reader/format.h"
#include "wire/json_pull.h"

typedef struct ckpt_token {
    ckpt_bytes text;
    const struct ckpt_token *made_from; /* the left half of the latest merge that makes it */
    uint32_t id;
    bool is_added;    /* or special: it is matched whole, before the model sees the text */
    bool is_listed;   /* in another file that should hold the same tokens */
    bool is_in_place; /* and there under the same id */
} ckpt_token;

/* It starts zeroed. */
typedef struct {
    CKPT_LIST(ckpt_token) tokens;
    ckpt_map by_text;
    const ckpt_token *repeated; /* the first whose text stands twice */
} ckpt_vocabulary;

/*
 * Reads the members of a {token: id} object that has just opened. With `only_ids`, a member that is
 * no number is a fault; otherwise it is passed over.
 */
void ckpt_vocabulary_read(ckpt_job *job, ckpt_vocabulary *vocabulary, ckpt_json_reader *reader,
                          bool only_ids);

/* Makes the tokens findable, once all are there. Of two with one text the later stays. */
CKPT_MUST_USE bool ckpt_vocabulary_index(ckpt_job *job, ckpt_vocabulary *vocabulary);

static inline ckpt_token *ckpt_vocabulary_find(const ckpt_vocabulary *vocabulary, ckpt_bytes text)
{
    return ckpt_map_find(&vocabulary->by_text, text);
}

void ckpt_vocabulary_mark_added(ckpt_vocabulary *vocabulary, ckpt_bytes text);

/* The embedding rows that ordinary text can reach: one more than the highest id not added. */
uint64_t ckpt_vocabulary_base_size(const ckpt_vocabulary *vocabulary);

/* Remarks on repeated tokens, shared ids and holes, all of which load. */
void ckpt_vocabulary_check_ids(ckpt_job *job, ckpt_entry *file, const ckpt_vocabulary *vocabulary);

/* The merges so far. Set `vocabulary` and, for a continuing-subword prefix, `prefix_size`. */
typedef struct {
    ckpt_vocabulary *vocabulary;
    size_t prefix_size;
    ckpt_buffer joined;
    uint64_t count, repeat_count;
    uint64_t id_end;   /* one more than the highest id that a merge makes */
    bool is_unordered; /* some merge makes a lower id than an earlier one */

    /* Merges that need a token which the vocabulary lacks, and the first of them. */
    uint64_t stray_count, stray_offset;
    const char *stray_token;
} ckpt_merges;

/* Splits "left right". False unless it has exactly one space. */
CKPT_MUST_USE bool ckpt_merge_split(ckpt_bytes line, ckpt_bytes *left, ckpt_bytes *right);

/* Whether loaders pass over this line. Any other that begins with '#' is a merge. */
static inline bool ckpt_merge_is_header(ckpt_bytes line)
{
    return ckpt_bytes_starts(line, CKPT_LITERAL("#version"));
}

/* False if it is a stray. */
bool ckpt_merges_add(ckpt_job *job, ckpt_merges *merges, ckpt_bytes left, ckpt_bytes right,
                     uint64_t offset);

/* Tokens that are not added, and that look as if a merge which is not there had made them. */
uint64_t ckpt_merges_count_unmade(const ckpt_merges *merges);

/* A token for a message, in quotes, and shortened if it is long. */
const char *ckpt_token_quote(ckpt_job *job, ckpt_bytes text);

#endif
