/*
 * One reading of a dataset file from start to end: it is decompressed, and a grammar checks its
 * records or lines. A reading needs no job and no file, so it also runs on bytes that go by only
 * once.
 */
#ifndef CKPT_DATA_READING_H
#define CKPT_DATA_READING_H

#include "data/snappy_blocks.h"
#include "reader/format.h"

typedef struct ckpt_reading ckpt_reading;

typedef struct {
    const char *unit;        /* "record" */
    const char *tfds_format; /* what TensorFlow Datasets calls such files; may be NULL */
    bool has_checksums;
    size_t state_size;
    /* Returns false once nothing more can be made of the file. */
    bool (*feed)(ckpt_reading *reading, ckpt_bytes bytes);
    void (*end)(ckpt_reading *reading); /* after the last byte of a sound stream */
    void (*skim)(ckpt_reading *reading, ckpt_cursor *plain); /* instead of both, for --quick */
} ckpt_grammar;

/* How to read one file. */
typedef struct {
    const ckpt_grammar *grammar;
    ckpt_codec codec;
    bool has_snappy_blocks;
    bool is_log;      /* its writer may still be at work, so a torn end is only a warning */
    bool is_loose;    /* its name does not promise lines */
    uint8_t line_end; /* for lines */
} ckpt_recipe;

enum { CKPT_FLAWS_LISTED = 5, CKPT_FLAW_MESSAGE_SIZE = 200 };

typedef struct {
    ckpt_code code;
    bool is_warning; /* although the code is an error's */
    bool is_packed;  /* `offset` counts compressed bytes */
    uint64_t number; /* of the record or line, from 1; 0 for none */
    uint64_t offset, length;
    uint32_t crc, stored_crc; /* they differ if a CRC32C fails whose bytes end where this does */
    char message[CKPT_FLAW_MESSAGE_SIZE];
} ckpt_flaw;

/* What a reading found. It points to nothing that the reading owns. */
typedef struct ckpt_outcome {
    ckpt_recipe recipe;
    uint64_t count; /* CKPT_UNKNOWN if a skim did not see all */
    bool proven;
    bool is_closed;      /* a marker showed that the file ends where its writer ended it */
    uint64_t flaw_count; /* also those that are not listed */
    ckpt_flaw flaws[CKPT_FLAWS_LISTED];
} ckpt_outcome;

struct ckpt_reading {
    ckpt_arena *arena;
    void *state;       /* the grammar's, zeroed at the start */
    uint64_t position; /* unpacked bytes before the current call */
    uint64_t number;   /* of the record or line that comes next or is under way */
    ckpt_outcome outcome;
    ckpt_decoder *decoder;
    ckpt_snappy_blocks blocks;
    bool given_up;
};

/* False if memory is short. Release the reading either way. */
CKPT_MUST_USE bool ckpt_reading_init(ckpt_reading *reading, ckpt_arena *arena,
                                     const ckpt_recipe *recipe, ckpt_codec_limits limits);
void ckpt_reading_release(ckpt_reading *reading);

/* False once the outcome is complete, so that neither more bytes nor the end are needed. */
bool ckpt_reading_feed(ckpt_reading *reading, ckpt_bytes bytes);
void ckpt_reading_end(ckpt_reading *reading);

/* Notes a flaw in the current record or line. The result may be changed; NULL if not listed. */
ckpt_flaw *ckpt_reading_flaw(ckpt_reading *reading, ckpt_code code, uint64_t offset,
                             uint64_t length, const char *format, ...) CKPT_PRINTF(5, 6);

/* The same for a fault of the compression. */
void ckpt_reading_flaw_packed(ckpt_reading *reading, const ckpt_fault *fault);

/* The compression that a file's first bytes show, or else the one that its name promises. */
ckpt_codec ckpt_codec_shown(ckpt_bytes head);
ckpt_codec ckpt_codec_named(const char *name);

#endif
