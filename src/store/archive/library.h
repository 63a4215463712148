/* libarchive, reading from a flow and giving flows. For the walk alone. */
#ifndef CKPT_STORE_ARCHIVE_LIBRARY_H
#define CKPT_STORE_ARCHIVE_LIBRARY_H

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>

#include "store/archive/flow.h"

typedef struct {
    ckpt_flow data; /* of the current entry */
    struct archive *handle;
    ckpt_arena *arena;
    ckpt_flow *input;
    ckpt_range_flow *range; /* the input again, if it allows jumps; otherwise NULL */
    ckpt_fault *fault;
    uint64_t nonzero_end; /* of the input so far, as far as it was read */

    uint64_t output_left; /* for all entries together */
    uint64_t given, size; /* of the current entry; the size may be CKPT_UNKNOWN */
    ckpt_bytes block;     /* that follows a hole */
    uint64_t block_offset;
    bool is_exhausted;

    locale_t locale, former_locale; /* of the thread, until the release */
} ckpt_library;

/* False if memory is short. Release it either way. Choose formats on `handle`, then open it. */
CKPT_MUST_USE bool ckpt_library_init(ckpt_library *library, ckpt_arena *arena, ckpt_flow *input,
                                     ckpt_fault *fault, uint64_t output_limit);
CKPT_MUST_USE bool ckpt_library_open(ckpt_library *library);
void ckpt_library_release(ckpt_library *library);

/* Has names come out as the bytes that are stored, which only a tar allows, or else as UTF-8. */
void ckpt_library_set_names(ckpt_library *library, bool as_stored);

/* The next piece of input, for what the library left unread. */
ckpt_bytes ckpt_library_take_input(ckpt_library *library);

/* Makes `data` the bytes of the entry whose header was just read, with its holes filled. */
void ckpt_library_begin_entry(ckpt_library *library, uint64_t size);

/* Turns the library's latest error into the fault. Returns false. */
bool ckpt_library_fail(ckpt_library *library);

#endif
