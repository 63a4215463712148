/* What lists of hashes and stores of blobs have in common. */
#ifndef CKPT_SUMS_LISTED_H
#define CKPT_SUMS_LISTED_H

#include "formats.h"

typedef struct {
    ckpt_hash_kind kind;
    uint8_t bytes[CKPT_HASH_MAX_SIZE];
} ckpt_digest;

/* A SHA-256 or a SHA-512 in hexadecimal, told apart by length. */
CKPT_MUST_USE bool ckpt_digest_parse(ckpt_bytes digits, ckpt_digest *digest);

/* {"digest": "sha256:HEX", "size": N}, by which container manifests name a blob. */
typedef struct {
    ckpt_digest digest;
    const char *algorithm, *digits; /* borrowed */
    uint64_t size;                  /* or CKPT_UNKNOWN */
} ckpt_descriptor;

CKPT_MUST_USE bool ckpt_descriptor_parse(const ckpt_json *json, ckpt_descriptor *descriptor);

void ckpt_expect_digest(ckpt_job *record, ckpt_entry *file, const ckpt_digest *digest,
                        uint64_t size, const void *context);

/* The file's name in one line of a list, with its escapes; empty if the line has none. */
ckpt_bytes ckpt_listed_name(ckpt_bytes line);

/* The judge for a list of hashes, whose entry is the context. */
void ckpt_judge_listed(ckpt_job *owner, const ckpt_comparison *comparison);

/* For a file that `list` names in its folder and that is not there. */
void ckpt_flag_listed_absent(ckpt_job *record, ckpt_entry *list, const char *path);

#endif
