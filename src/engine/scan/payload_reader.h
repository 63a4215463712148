/* Draws payload from one file, through the page cache or past it. For one thread at a time. */
#ifndef CKPT_ENGINE_SCAN_PAYLOAD_READER_H
#define CKPT_ENGINE_SCAN_PAYLOAD_READER_H

#include "engine/survey.h"

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    ckpt_read_mode mode;
    size_t capacity; /* the most that one read gives; a power of two */
    ckpt_handle handle;
    uint8_t *buffer;
    bool is_open, takes_prefetched;
    ckpt_ranges uncached; /* what is to leave the page cache again once it is read */
    ckpt_range unevicted; /* has been read since that was last done */
    int error;            /* of the read that failed; 0 if the file ended early */
} ckpt_payload_reader;

/*
 * For reads of up to `largest` bytes. Falls back to the cache where the store cannot read past it,
 * which shows in `mode`. False on failure, which is in `error`. Close it either way.
 */
CKPT_MUST_USE bool ckpt_payload_reader_open(ckpt_payload_reader *reader, ckpt_job *job,
                                            ckpt_entry *file, ckpt_read_mode mode,
                                            ckpt_arena *arena, uint64_t largest);
void ckpt_payload_reader_close(ckpt_payload_reader *reader);

/* Lets a store read ahead, through ranges that will be read whole. */
void ckpt_payload_reader_prefetch(const ckpt_payload_reader *reader, const ckpt_range *ranges,
                                  size_t count);

/* What of its file reading would add to the page cache for good. */
ckpt_ranges ckpt_payload_reader_find_uncached(const ckpt_payload_reader *reader, ckpt_arena *arena);

/* Where a read from `offset` must end at the latest: the next multiple of the capacity. */
static inline uint64_t ckpt_payload_reader_limit(const ckpt_payload_reader *reader, uint64_t offset)
{
    return (offset | (reader->capacity - 1)) + 1;
}

/* Up to `capacity` bytes, valid until the next read. False on failure or once the run stops. */
CKPT_MUST_USE bool ckpt_payload_reader_read(ckpt_payload_reader *reader, uint64_t offset,
                                            size_t size, ckpt_bytes *bytes);

#endif
