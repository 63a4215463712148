/*
 * One walk through an archive from start to end, with libarchive.
 *
 * That library verifies neither the CRC of gzip nor the end of a tar, and stops silently where a
 * later stream of bzip2 or lz4 is damaged. So every compression is undone before it sees the bytes,
 * and read to its very end, and the walk itself looks at what follows the last member.
 */
#ifndef CKPT_STORE_ARCHIVE_WALK_H
#define CKPT_STORE_ARCHIVE_WALK_H

#include "store/archive/archive.h"

typedef enum {
    CKPT_LAYOUT_SINGLE, /* no container: the stream is the one member */
    CKPT_LAYOUT_TAR,
    CKPT_LAYOUT_CPIO,
    CKPT_LAYOUT_7Z,
    CKPT_LAYOUT_ZIP,
} ckpt_layout;

/* CKPT_CODEC_NONE if the first bytes show none. */
ckpt_codec ckpt_compression_of(ckpt_bytes head);

/* Of the first unpacked bytes. */
ckpt_layout ckpt_layout_of(ckpt_bytes head);

typedef struct {
    ckpt_arena *arena;
    const ckpt_source *source;
    ckpt_codec_limits limits;
    bool expects_tar;        /* take it for one unless it shows another layout */
    bool expects_lz4;        /* and not zstd, if its first bytes show only skippable frames */
    const char *single_name; /* for the member of CKPT_LAYOUT_SINGLE */
    ckpt_packed_visitor *visit;
    void *context;

    /* Results; `compression` and `layout` are known by the first visit. */
    ckpt_codec compression; /* may be set beforehand, as zlib must be */
    ckpt_layout layout;
    ckpt_fault packing_fault;  /* of the source or the compression */
    ckpt_fault fault;          /* of the container; its offset counts unpacked bytes */
    const char *faulty_member; /* in which that fault lies, or NULL */
    const char *last_member;   /* whose header was read before that fault */
    bool was_stopped, is_checksummed;
    uint64_t packed_size, surplus_size; /* the surplus follows the compressed stream */
    bool surplus_is_padding;
    uint64_t members_end, size; /* of a tar, unpacked */
    bool has_odd_padding, has_short_marker;
} ckpt_walk;

void ckpt_walk_run(ckpt_walk *walk);

#endif
