/* What the Hugging Face cache and a download into a local folder have in common. */
#ifndef CKPT_HUB_DOWNLOAD_H
#define CKPT_HUB_DOWNLOAD_H

#include "common/hub_folders.h"
#include "formats.h"

/* Folders within a repository are followed this far. */
enum { CKPT_HUB_MAX_DEPTH = 64 };

/* The commit of a file in a local folder, or of a neighbour if the file never arrived. */
const char *ckpt_hub_local_commit(ckpt_job *job, ckpt_entry *records, const char *path);

/* For a file of a snapshot or of a local folder, and for a repository's blob. */
ckpt_origin ckpt_hub_trace(ckpt_job *job, ckpt_entry *file);

/* The next step that fetches `path` below `folder` anew; NULL if the folder is no download. */
const char *ckpt_hub_fetch_step(ckpt_job *job, ckpt_entry *folder, const char *path);

/* Gives a finding that next step, if there is one. */
void ckpt_hub_advise_fetch(ckpt_job *job, ckpt_finding *finding, ckpt_entry *folder,
                           const char *path);

/* The same for the errors about a link that leads nowhere, which no judge will see. */
void ckpt_hub_advise_dangling(ckpt_job *job, ckpt_entry *entry);

/* A download that stopped in `partial`, on its way to `path` below `folder` if that is known. */
void ckpt_hub_flag_incomplete(ckpt_job *job, ckpt_entry *partial, ckpt_entry *folder,
                              const char *path);

/* What the Hub says of a file. */
typedef struct {
    ckpt_hash_kind kind; /* CKPT_HASH_NONE for an etag that is no hash, as a mirror's may be */
    uint8_t hash[CKPT_HASH_MAX_SIZE];
    uint64_t size;
} ckpt_hub_identity;

ckpt_hub_identity ckpt_hub_identify(ckpt_bytes etag);

/* The files of one commit, from trees/COMMIT.json. All of it is in scratch memory. */
typedef struct {
    ckpt_map files; /* path to its JSON object */
    ckpt_map paths; /* etag to the first path that has it */
} ckpt_hub_listing;

/* Empty if `trees` has none, which is common, or a damaged one, which the library ignores. */
ckpt_hub_listing ckpt_hub_listing_load(ckpt_job *job, ckpt_entry *trees, const char *commit);

/* NULL if the listing has no such file. */
const char *ckpt_hub_listed_etag(const ckpt_hub_listing *listing, const char *path);
const char *ckpt_hub_listed_path(const ckpt_hub_listing *listing, ckpt_bytes etag);

/* Expects a file to have `etag`, or if that is no hash, what the listing has under `path`. */
bool ckpt_hub_expect(ckpt_job *job, ckpt_entry *file, ckpt_bytes etag,
                     const ckpt_hub_listing *listing, const char *path, const void *context);

/*
 * For judges: whether the file is what the Hub served, or cannot be told from it without a scan.
 * If it is, errors about it get the advice that it was published so.
 */
bool ckpt_hub_agrees(ckpt_job *owner, const ckpt_comparison *comparison, const char *commit);

/* The three lines of download/PATH.metadata. */
typedef struct {
    const char *commit;
    ckpt_bytes etag;
    int64_t time; /* in nanoseconds since 1970 */
} ckpt_hub_receipt;

/* False, without a finding, for one that the library would discard. */
CKPT_MUST_USE bool ckpt_hub_receipt_load(ckpt_job *job, ckpt_entry *file,
                                         ckpt_hub_receipt *receipt);

#endif
