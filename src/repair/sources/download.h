/*
 * Fetches damaged files from where they came. What arrives is one more candidate, which a checksum
 * must prove like any other, and it is kept in temporary space until the plan is carried out.
 */
#ifndef CKPT_REPAIR_SOURCES_DOWNLOAD_H
#define CKPT_REPAIR_SOURCES_DOWNLOAD_H

#include "base/process.h"
#include "repair/sources/sources.h"

extern const ckpt_provider ckpt_hub_provider, ckpt_lfs_provider, ckpt_pip_provider;

/* Adds the members of the copy's wheels that have the file's name and recorded size. */
void ckpt_search_wheels(ckpt_repair *repair, ckpt_copy *copy, ckpt_damaged_file *damaged);

/* What one download brought, for all damaged files that need it. */
typedef struct {
    bool is_tried;
    const char *error_text;
    ckpt_copy copy;
} ckpt_download;

/* Zeroed if it is new; NULL if memory is short. The key is borrowed. */
ckpt_download *ckpt_download_of(ckpt_repair *repair, const char *key);

/* A new private folder in temporary space. NULL after trouble. */
const char *ckpt_download_folder(ckpt_repair *repair);

/* A file, or a folder with all that it holds, as far as that can be done. No link is followed. */
void ckpt_remove_tree(const char *path);

/* Runs the program into the stash. NULL unless it succeeds and prints at most `most` bytes. */
const ckpt_source *ckpt_program_output(ckpt_repair *repair, ckpt_program program, uint64_t most,
                                       ckpt_program_end *end);

/* Whether the text starts with a letter or a digit, and has only those and `others`. */
bool ckpt_is_plain_word(const char *text, const char *others);

/* "NAME failed: ...", with the last of its error lines that holds `marker`, and no secret. */
const char *ckpt_program_failure(ckpt_arena *arena, const char *name, ckpt_program_end end,
                                 const char *marker);

#endif
