/* Where the bytes that a damaged file lacks may come from: other copies, and its origin. */
#ifndef CKPT_REPAIR_SOURCES_SOURCES_H
#define CKPT_REPAIR_SOURCES_SOURCES_H

#include "repair/plan/file.h"

/* Another copy of the target. Any store can hold one. */
typedef struct ckpt_copy {
    const ckpt_store *store;
    const char *root, *shown;
    ckpt_stat stat;
    const char *inner_folder; /* "/ckpt-9" if that folder in it is named as the target's; or NULL */
    bool is_indexed;
    ckpt_map packed; /* the members of the packages in it, by name */
} ckpt_copy;

/* A file that may hold what a damaged file lacks. */
typedef struct ckpt_mend_candidate {
    const ckpt_source *source;
    const char *origin;    /* for the plan: "from backup" */
    const ckpt_copy *copy; /* NULL unless it is a file of one */
    size_t stripped;       /* how much of the damaged file's path the copy's root stands for */
    int64_t mtime;
    const char *path;             /* in the local store, or NULL */
    uint32_t mode;                /* or 0 */
    const ckpt_file_source *file; /* in the copy's store, or NULL */
} ckpt_mend_candidate;

static inline bool ckpt_candidate_is_remote(const ckpt_mend_candidate *candidate)
{
    return candidate->copy && candidate->copy->store->is_remote;
}

/* Adds candidates to the file, or returns why it has none. */
typedef const char *ckpt_fetcher(ckpt_repair *repair, ckpt_damaged_file *damaged);

enum { CKPT_MOST_DOWNLOAD_TRIES = 2 };

/* All that a repair knows of one kind of origin. Any member may be empty. */
typedef struct {
    ckpt_fetcher *fetch[CKPT_MOST_DOWNLOAD_TRIES]; /* the cheaper or likelier first */
    bool keeps_first_failure;                      /* as the one that says more */

    /* Whether a placeholder points to contents of this kind. It then sets their checksum. */
    bool (*read_pointer)(ckpt_arena *arena, ckpt_bytes head, ckpt_range_sum *pointee);
    /* Whether the file lies outside the target only because its downloader shares it. */
    bool (*is_shared)(ckpt_repair *repair, const ckpt_damaged_file *damaged);
    /* Adds candidates for an installed file from the packages in a copy. */
    void (*search_packages)(ckpt_repair *repair, ckpt_copy *copy, ckpt_damaged_file *damaged);
    const char *advice; /* for a file that nothing could mend */
} ckpt_provider;

extern const ckpt_provider *const ckpt_providers[CKPT_ORIGIN_COUNT];

/* Also without --download, when origins are not traced. */
const ckpt_provider *ckpt_provider_of(const ckpt_damaged_file *damaged);

/* Makes the next try for each file that is pending. False if none had a try left. */
bool ckpt_download_next(ckpt_repair *repair);

/* Why the origin was of no use. NULL if none was wanted. */
const char *ckpt_why_not_downloaded(const ckpt_repair *repair, const ckpt_damaged_file *damaged);

/* Removes the temporary folders. */
void ckpt_end_downloads(ckpt_repair *repair);

/* A new cache; NULL if this is not the program for it, or its source does not compile. */
const ckpt_source *ckpt_compile_cache(ckpt_repair *repair, const char *compiler,
                                      const ckpt_damaged_file *damaged);

/* copies.c */

bool ckpt_add_copy(ckpt_repair *repair, const char *spelling);
void ckpt_find_candidates(ckpt_repair *repair, ckpt_damaged_file *damaged);

/* What stands for `path` in a candidate's copy. NULL if nothing does. */
const ckpt_file_source *
ckpt_find_counterpart(ckpt_repair *repair, const ckpt_mend_candidate *candidate, const char *path);

/* Tells a file's candidates that a range will be wanted, so that neighbours come in one request. */
void ckpt_announce_range(ckpt_repair *repair, ckpt_damaged_file *damaged, ckpt_range range);

/*
 * fetch_cache.c: a repair reads the same bytes of a copy many times. Those of a remote copy are
 * fetched once and kept, so they cannot change once proven, and carrying out a plan needs no
 * network.
 */

/* The store lasts as long as the repair, and `*path` is where `url` leads. NULL after trouble. */
const ckpt_store *ckpt_repair_open_store(ckpt_repair *repair, const char *url, const char **path);

/* As ckpt_repair_ok, with a remote store's own words and its URL. */
bool ckpt_repair_store_ok(ckpt_repair *repair, const ckpt_store *store, int error,
                          const char *path);

/* A failed fetch reaches the repair as an error on a draft. This puts the real one in its place. */
void ckpt_report_fetch_error(ckpt_repair *repair);

/* `file` is borrowed. NULL if memory is short. */
const ckpt_source *ckpt_fetch_once(ckpt_repair *repair, const ckpt_file_source *file);

/* Drops all that was fetched, and closes the stores. */
void ckpt_fetch_cache_release(ckpt_repair *repair);

/* remote_compare.c: what can be told of a remote copy without fetching it. */

/*
 * As ckpt_find_differences, but it only looks where a broken transfer leaves its marks: at pages
 * of zeros, and past the end of `ours`.
 */
int ckpt_find_losses(ckpt_arena *arena, const ckpt_source *ours, const ckpt_source *other,
                     ckpt_range range, ckpt_ranges *runs);

/* Holds bytes against the checksum that a store keeps of a file. A failure becomes the trouble. */
ckpt_agreement ckpt_compare_with_store(ckpt_repair *repair, const ckpt_source *ours,
                                       const ckpt_file_source *theirs, ckpt_crc_kind embedded);

/* Whether the candidate's losses alone make a draft equal to it. They are then the only choice. */
bool ckpt_choose_losses(ckpt_repair *repair, const ckpt_draft *draft,
                        const ckpt_mend_candidate *candidate, ckpt_choices *choices);

#endif
