/*
 * The values in a bundle's index (tensorflow/core/protobuf/tensor_bundle.proto), and the shapes
 * and element types in them. A parser that returns false has left a fault in its cursor.
 */
#ifndef CKPT_TENSORFLOW_ENTRY_H
#define CKPT_TENSORFLOW_ENTRY_H

#include "digest/dtype.h"
#include "wire/protobuf.h"

enum { CKPT_TF_MAX_RANK = 254 };
enum { CKPT_TF_STRING = 7, CKPT_TF_VARIANT = 21 };

/* By the number in TensorFlow's DataType. An unknown one is opaque. */
const ckpt_dtype *ckpt_tf_dtype(uint64_t number);

typedef struct {
    uint32_t rank;
    uint64_t count; /* of elements */
    uint64_t dims[CKPT_TF_MAX_RANK];
} ckpt_tf_shape;

/* A TensorShapeProto, which must be fully known. */
CKPT_MUST_USE bool ckpt_tf_parse_shape(ckpt_cursor message, ckpt_tf_shape *shape);

typedef struct {
    uint64_t shard_count;
    bool big_endian;
    bool needs_newer_reader;
} ckpt_tf_header;

/* How the header of every bundle so far ends: its producer is version 1. */
#define CKPT_TF_VERSION_FIELD CKPT_LITERAL("\x1a\x02\x08\x01")

/* A BundleHeaderProto, the value under the empty key. */
CKPT_MUST_USE bool ckpt_tf_parse_header(ckpt_cursor message, ckpt_tf_header *header);

typedef struct {
    uint64_t dtype;
    uint64_t shard, offset, size;
    uint32_t crc;   /* not masked */
    bool is_sliced; /* it then has no data: its slices are entries of their own */
    ckpt_tf_shape shape;
} ckpt_tf_entry;

enum { CKPT_TF_ENTRY_SLICES = 7 };

/* A BundleEntryProto whose size suits its type and shape. */
CKPT_MUST_USE bool ckpt_tf_parse_entry(ckpt_cursor message, ckpt_tf_entry *entry);

#endif
