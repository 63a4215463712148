/*
 * Fetches damaged files from where they came. What arrives is one more offer, which a checksum must
 * prove like any other, and it is kept in temporary space until the plan is carried out.
 */
#ifndef CKPT_REPAIR_DOWNLOAD_H
#define CKPT_REPAIR_DOWNLOAD_H

#include "base/process.h"
#include "repair/mend/plan.h"

/* During an examination: notes where the patient, which `file` leads to, came from. */
void ckpt_note_origin(ckpt_repair *repair, ckpt_job *job, ckpt_entry *file, ckpt_patient *patient);

/* Makes the next try for each patient that still waits. False if none had a try left. */
bool ckpt_offer_origins(ckpt_repair *repair);

/* Why the origin was of no use. NULL if none was wanted. */
const char *ckpt_why_not_downloaded(const ckpt_repair *repair, const ckpt_patient *patient);

/* Removes the temporary folders. */
void ckpt_end_downloads(ckpt_repair *repair);

/* The kinds of origin. Each adds offers to the patient, or returns why it has none. */

typedef const char *ckpt_fetcher(ckpt_repair *repair, ckpt_patient *patient);

ckpt_fetcher ckpt_fetch_from_hub;
ckpt_fetcher ckpt_fetch_kept_lfs_object, ckpt_fetch_lfs_object;
ckpt_fetcher ckpt_fetch_preferred_wheel, ckpt_fetch_tagged_wheel;

/* For them. */

/* What one download brought, for all patients that need it. */
typedef struct {
    bool is_tried;
    const char *error_text;
    ckpt_copy copy;
} ckpt_haul;

/* Zeroed if it is new; NULL if memory is short. The key is borrowed. */
ckpt_haul *ckpt_haul_of(ckpt_repair *repair, const char *key);

/* A new private folder in temporary space. NULL after trouble. */
const char *ckpt_download_folder(ckpt_repair *repair);
void ckpt_remove_download_folder(const char *folder);

/* Whether the text starts with a letter or a digit, and has only those and `others`. */
bool ckpt_is_plain_word(const char *text, const char *others);

/* "NAME failed: ...", with the last of its complaints that holds `marker`, and no secret. */
const char *ckpt_program_failure(ckpt_arena *arena, const char *name, ckpt_program_end end,
                                 const char *marker);

#endif
