/* The unpacked bytes of one file of a MosaicML shard, checked as they go by. */
#ifndef CKPT_TOKENS_MDS_CONTENT_H
#define CKPT_TOKENS_MDS_CONTENT_H

#include "tokens/items.h"

typedef struct {
    ckpt_hash_kind kind;
    const uint8_t *digest;
} ckpt_mds_hash;

typedef CKPT_LIST(ckpt_mds_hash) ckpt_mds_hashes;

/* All of it lies in lasting memory. */
typedef struct {
    uint64_t size;
    bool has_items; /* a JSON or CSV shard has not */
    ckpt_item_layout layout;
    bool is_packed;
    bool is_snappy;         /* one block, which the extent's codec cannot be */
    ckpt_mds_hashes hashes; /* for a packed file; those of stored bytes are extents */
} ckpt_mds_content;

/* Its context is a ckpt_mds_content. */
extern const ckpt_consumer ckpt_mds_consumer;

#endif
