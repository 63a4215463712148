/* Decompression of a stream that arrives in pieces, in bounded memory, or of one whole block. */
#ifndef CKPT_DIGEST_CODEC_H
#define CKPT_DIGEST_CODEC_H

#include "base/arena.h"
#include "base/fault.h"

typedef enum {
    CKPT_CODEC_NONE,
    CKPT_CODEC_DEFLATE, /* raw, as in a zip */
    CKPT_CODEC_ZLIB,
    CKPT_CODEC_GZIP,  /* any number of members */
    CKPT_CODEC_ZSTD,  /* any number of frames, skippable ones too */
    CKPT_CODEC_XZ,    /* any number of streams */
    CKPT_CODEC_BZIP2, /* the same */
    CKPT_CODEC_LZ4,   /* any number of frames, skippable and legacy ones too */
    CKPT_CODEC_LZMA,  /* the `.lzma` container that came before xz */
    CKPT_CODEC_BROTLI,
    /* These are no streams: they have no decoder, and only ckpt_codec_decode_block takes them. */
    CKPT_CODEC_SNAPPY_BLOCK,
    CKPT_CODEC_LZ4_BLOCK,

    CKPT_CODEC_BLOSC, /* one chunk, which its decoder holds in memory */
} ckpt_codec;

const char *ckpt_codec_name(ckpt_codec codec);

/* Whether a stream could begin so. One in 2,000 arbitrary heads passes for zlib. */
bool ckpt_codec_is_gzip(ckpt_bytes head);
bool ckpt_codec_is_zlib(ckpt_bytes head);
bool ckpt_codec_is_zstd(ckpt_bytes head);

typedef struct {
    uint64_t output; /* --max-unpacked */
    uint64_t window; /* --max-window */
} ckpt_codec_limits;

typedef struct {
    ckpt_fault fault;        /* its offset counts compressed bytes */
    uint64_t input_size;     /* so far */
    uint64_t output_size;    /* so far */
    uint64_t surplus_size;   /* of input after the end of the stream that is no part of it */
    bool surplus_is_padding; /* all of it is zeros */
    bool checksummed; /* after finishing: checksums in the stream covered all of the output */
} ckpt_decoding;

/* Returns false to stop, which is no fault. */
typedef bool ckpt_sink(void *context, ckpt_bytes bytes);

typedef struct ckpt_decoder ckpt_decoder;

/* NULL on failure, which the arena shows. Free the decoder before the arena is released. */
ckpt_decoder *ckpt_decoder_new(ckpt_arena *arena, ckpt_codec codec, ckpt_codec_limits limits);
void ckpt_decoder_free(ckpt_decoder *decoder);

/* A stream that gives this much is not just a short one whose declared size is garbled. */
#define CKPT_CODEC_TRIAL (4 * CKPT_MIB)

/* A declared size past the limit on output is a fault once the stream has passed the trial. */
void ckpt_decoder_expect(ckpt_decoder *decoder, uint64_t declared_size);

/* Hands all output of `input` to the sink. False on a fault, or once the sink has said stop. */
bool ckpt_decoder_feed(ckpt_decoder *decoder, ckpt_bytes input, ckpt_sink *sink, void *context);

/*
 * The same for a caller that asks for output: gives the next piece, valid until the next call, and
 * advances `input`. Empty once all of `input` is consumed and its output given, or on a fault.
 */
ckpt_bytes ckpt_decoder_pull(ckpt_decoder *decoder, ckpt_bytes *input);

/* Declares the end of the input: inside the stream, that is a cut. False on any fault. */
bool ckpt_decoder_finish(ckpt_decoder *decoder);

const ckpt_decoding *ckpt_decoder_state(const ckpt_decoder *decoder);

/* Decodes up to `size` first bytes of a stream into `buffer`, and returns how many it gave. */
size_t ckpt_codec_peek(ckpt_arena *arena, ckpt_codec codec, ckpt_bytes head, uint8_t *buffer,
                       size_t size);

/*
 * Decodes all of `input` into exactly `size` bytes at `output`. Another size is a malformed block,
 * and so is a stream that ends early. A fault's reason lives as long as `arena`, which keeps
 * nothing else. With a NULL `output` it only tests the block.
 */
ckpt_decoding ckpt_codec_decode_block(ckpt_arena *arena, ckpt_codec codec, ckpt_bytes input,
                                      uint8_t *output, size_t size);

#endif
