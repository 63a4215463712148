/* What the decoder shares with the code for each compression. */
#ifndef CKPT_DIGEST_CODEC_ENGINE_H
#define CKPT_DIGEST_CODEC_ENGINE_H

#include "digest/codec.h"

enum { CKPT_CODEC_FIELD_MAX = 10 };

typedef struct {
    void *(*open)(ckpt_decoder *decoder); /* makes `work`; NULL on failure */
    /* Consumes input, emits one piece, or both. False on a fault. */
    bool (*step)(ckpt_decoder *decoder, ckpt_bytes *input);
    void (*close)(void *work); /* may be NULL */
} ckpt_codec_engine;

extern const ckpt_codec_engine ckpt_codec_inflate, ckpt_codec_zstd, ckpt_codec_xz, ckpt_codec_bzip2,
    ckpt_codec_lz4, ckpt_codec_lzma, ckpt_codec_brotli, ckpt_codec_blosc;

struct ckpt_decoder {
    ckpt_arena *arena;
    ckpt_codec codec;
    ckpt_codec_limits limits;
    ckpt_decoding state; /* during a step, `input_size` includes all of the input */
    const ckpt_codec_engine *engine;
    void *work;

    ckpt_bytes output; /* of the latest step */

    uint8_t field[CKPT_CODEC_FIELD_MAX]; /* a header or trailer that may span inputs */
    size_t field_size;

    bool has_pending; /* more output may come without more input */
    bool at_boundary; /* the stream may end here */
    bool ended;       /* whatever follows is surplus */
    bool stopped;     /* by the sink */
    bool is_too_long; /* by what it declares */
    bool unguarded;   /* some output had no checksum */
};

/* Sets the output of this step, within the limit. `rest` is the input not yet consumed. */
bool ckpt_decoder_emit(ckpt_decoder *decoder, ckpt_bytes output, ckpt_bytes rest);

/* Moves input to `field` until that holds `size` bytes, and says whether it does. */
bool ckpt_decoder_gather(ckpt_decoder *decoder, ckpt_bytes *input, size_t size);

/* Records a fault at the start of `field`, which directly precedes `rest`. Returns false. */
bool ckpt_decoder_fail(ckpt_decoder *decoder, ckpt_fault_kind kind, ckpt_bytes rest,
                       const char *reason);

/* The gathered bytes begin no further member or frame: they and all the rest are surplus. */
void ckpt_decoder_end(ckpt_decoder *decoder);

/*
 * Between streams: true once all of `magic` has gone by. Anything else ends the decoder, or is a
 * fault at the very start.
 */
bool ckpt_decoder_take_magic(ckpt_decoder *decoder, ckpt_bytes *input, ckpt_bytes magic);

#endif
