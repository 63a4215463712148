/*
 * "These bytes of this file are tensor T, with this checksum." Extents may overlap and come in any
 * order. The engine reports those that pass the end of their file, do not decode or do not match.
 */
#ifndef CKPT_READER_EXTENT_H
#define CKPT_READER_EXTENT_H

#include "digest/crc.h"
#include "digest/dtype.h"
#include "digest/hash.h"
#include "reader/finding.h"

/* What a loader would call one tensor. Any number of extents hold its bytes. */
typedef struct ckpt_tensor {
    const char *name;
    const ckpt_dtype *dtype; /* a constant, or in lasting memory; NULL if unknown */
    const uint64_t *shape;
    uint32_t rank;
    bool big_endian;
    bool is_placeholder; /* legally empty here, as in a raw ZeRO save: it is not `ungathered` */
    uint64_t size;       /* in bytes, as loaded */
    const struct ckpt_tensor *storage; /* the tensor whose extents hold this view's bytes, if any */
    bool is_data; /* no weight, so any value may be meant, as where a specification demands NaN */
} ckpt_tensor;

/* Copies the tensor with its name and shape. The copy lasts as long as the artifact. */
const ckpt_tensor *ckpt_add_tensor(ckpt_job *job, const ckpt_tensor *tensor);

/* The tensors so far, in the order added: a part's are those that its inclusion added. */
size_t ckpt_tensor_count(const ckpt_job *job);
const ckpt_tensor *ckpt_tensor_at(const ckpt_job *job, size_t index);

typedef struct ckpt_consumer ckpt_consumer;

/* Checksums, values and the consumer all see the bytes that come out of the codec. */
typedef struct {
    ckpt_entry *file;
    uint64_t offset, size;
    const ckpt_tensor *tensor; /* from ckpt_add_tensor, or NULL */
    const char *item;          /* its name in findings, if that is not the tensor's */

    uint32_t crc; /* not masked */
    ckpt_crc_kind crc_kind;
    const uint8_t *hash;
    ckpt_hash_kind hash_kind;

    ckpt_codec codec;
    uint64_t decoded_size; /* what the codec must give, or CKPT_UNKNOWN */
    bool may_trail;        /* bytes after the compressed stream are `trailing`, not `malformed` */

    bool is_opaque;       /* the bytes are not the tensor's elements in a row: scan no values */
    uint32_t header_size; /* bytes before the first element */
    uint64_t first_index; /* of that element in the flattened tensor; CKPT_UNKNOWN for a tile */

    const ckpt_consumer *consumer;
    const void *context; /* for the consumer or the judge: a constant, or in lasting memory */
} ckpt_extent;

/* Copies the extent with its item and hash. One without a file only marks its tensor as damaged. */
void ckpt_add_extent(ckpt_job *job, const ckpt_extent *extent);

/* One pass of a consumer over one extent. */
typedef struct {
    const ckpt_extent *extent;
    void *state;       /* `state_size` bytes, zeroed at the start */
    ckpt_arena *arena; /* released after `end` */
    uint64_t position; /* bytes fed before the current call */
    bool proven;       /* set it if checksums in the stream covered all of it */
    bool is_explained; /* set it after a finding that makes a failed checksum needless to report */
    uint64_t count;    /* set it to add to the artifact's count of units */
    ckpt_job *job;     /* only for ckpt_flag, ckpt_lower, ckpt_advise and ckpt_settings_of */
} ckpt_stream;

/*
 * A reader's own rule over payload. It gets an extent's bytes in order, in pieces of any size, on
 * any thread and at the same time as other streams. It flags a bounded number of findings.
 */
struct ckpt_consumer {
    size_t state_size;
    bool (*feed)(ckpt_stream *stream, ckpt_bytes bytes); /* false: feed no more, and skip `end` */
    void (*end)(ckpt_stream *stream);     /* after all bytes arrived and decoded; may be NULL */
    void (*release)(ckpt_stream *stream); /* last, however the stream ended; may be NULL */
    bool takes_pieces; /* in any order: each is a stream of its own, starting at its `position` */
    bool is_passive;   /* another verb's, whose extents have no bearing on what is covered */
    ckpt_crc_kind crc_kind; /* of the tensor's checksum, if it is the consumer that matches it */
};

#endif
