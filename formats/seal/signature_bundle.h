/* Opens a signature file: verifies its envelope, and only then reads the statement in it. */
#ifndef CKPT_SEAL_SIGNATURE_BUNDLE_H
#define CKPT_SEAL_SIGNATURE_BUNDLE_H

#include "seal/signature_layout.h"
#include "seal/signature_trust.h"

typedef struct {
    const char *name;
    uint64_t start, end; /* of a shard; otherwise 0 and CKPT_UNKNOWN */
    uint8_t hash[CKPT_HASH_MAX_SIZE];
} ckpt_resource;

typedef struct {
    const ckpt_key *signer;
    const char *subject;
    CKPT_LIST(ckpt_resource) resources; /* by name; a file's shards in order and without gaps */
    ckpt_strings ignored;
    ckpt_hash_kind hash_kind;
    bool is_sharded, allows_links;
} ckpt_statement;

/* How many of the resources, from `first` on, are shards of one file. */
static inline size_t ckpt_shard_count(const ckpt_statement *statement, size_t first)
{
    size_t end = first + 1;
    while (end < statement->resources.count && statement->resources.items[end].start > 0)
        end++;
    return end - first;
}

/* Into lasting memory. False after a finding. If the user gave keys, one of them must verify it. */
CKPT_MUST_USE bool ckpt_read_bundle(ckpt_job *job, ckpt_entry *file, ckpt_statement *statement);

/* Its second half, for a payload that has been verified. */
CKPT_MUST_USE bool ckpt_read_statement(ckpt_job *job, ckpt_entry *file, ckpt_bytes payload,
                                       ckpt_statement *statement);

/* signature_digests.c: the format's hooks in a check without keys. */
void ckpt_describe_unverified(ckpt_job *job, const ckpt_subject *subject);
void ckpt_judge_unverified(ckpt_job *owner, const ckpt_comparison *comparison);

static inline bool ckpt_json_says(const ckpt_json *object, const char *key, const char *text)
{
    const ckpt_json *value = ckpt_json_member(object, key);
    return ckpt_json_is(value, CKPT_JSON_STRING) && ckpt_bytes_is(value->text, text);
}

#endif
