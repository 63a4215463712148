/* The unpacked bytes of a damaged file, at any offset and in bounded memory. */
#ifndef CKPT_DATA_SALVAGE_STREAM_H
#define CKPT_DATA_SALVAGE_STREAM_H

#include "reader/format.h"

/* Set the first three members and leave the rest zero. It may not move once it is used. */
typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    ckpt_codec codec;

    uint64_t fetched;     /* bytes read or unpacked so far, however often */
    uint64_t first_break; /* in the file, plus one, where unpacking failed; 0 if it has not */
    bool is_over_limit;

    uint8_t *window, *packed;
    uint64_t start; /* of the window */
    size_t filled;
    ckpt_arena arena; /* the decoder's */
    ckpt_decoder *decoder;
    uint64_t origin, read_offset; /* in the file: where the decoder began, and what it gets next */
    ckpt_bytes input, output;     /* not yet used; the output follows the window */
    bool has_ended;
} ckpt_salvage_stream;

/*
 * Some bytes from `offset` on, valid until the next call: at least `least`, a small number, unless
 * the data ends before. Going back in packed data means unpacking it again from its start.
 * After a fault, gzip data goes on with its next member.
 */
ckpt_bytes ckpt_salvage_stream_at(ckpt_salvage_stream *stream, uint64_t offset, size_t least);

void ckpt_salvage_stream_release(ckpt_salvage_stream *stream);

#endif
