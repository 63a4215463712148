/* The table of origins, and the downloads that go through it. */
#include "repair/sources/download.h"

const ckpt_provider *const ckpt_providers[CKPT_ORIGIN_COUNT] = {
    [CKPT_ORIGIN_NONE] = &(const ckpt_provider){.advice = NULL},
    [CKPT_ORIGIN_HUB] = &ckpt_hub_provider,
    [CKPT_ORIGIN_LFS] = &ckpt_lfs_provider,
    [CKPT_ORIGIN_WHEEL] = &ckpt_pip_provider,
};

const ckpt_provider *ckpt_provider_of(const ckpt_damaged_file *damaged)
{
    return ckpt_providers[damaged->from.is_installed ? CKPT_ORIGIN_WHEEL
                                                     : damaged->from.origin.kind];
}

/* A pointer is its own record, whatever format the file was to have. */
static const ckpt_provider *downloader_of(const ckpt_damaged_file *damaged)
{
    return ckpt_providers[damaged->from.origin.kind ? damaged->from.origin.kind
                                                    : damaged->from.pointee_kind];
}

bool ckpt_download_next(ckpt_repair *repair)
{
    bool has_tried = false;
    CKPT_EACH (each, &repair->files) {
        ckpt_damaged_file *damaged = *each;
        ckpt_fetcher *fetch = damaged->search.download_tries < CKPT_MOST_DOWNLOAD_TRIES
                                  ? downloader_of(damaged)->fetch[damaged->search.download_tries]
                                  : NULL;
        if (!(repair->flags & CKPT_REPAIR_DOWNLOAD) || !fetch || damaged->from.origin.error_text ||
            !ckpt_damaged_is_pending(damaged) || !ckpt_repair_goes_on(repair))
            continue;
        ckpt_find_candidates(repair, damaged);
        damaged->search.download_tries++;
        size_t candidate_count = damaged->search.candidates.count;
        const char *failure = fetch(repair, damaged);
        if (damaged->search.candidates.count > candidate_count)
            damaged->search.download_failure = "what its origin has fails the checksum too";
        else if (!damaged->search.download_failure || !downloader_of(damaged)->keeps_first_failure)
            damaged->search.download_failure = failure;
        has_tried = true;
    }
    return has_tried;
}

const char *ckpt_why_not_downloaded(const ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    if (!(repair->flags & CKPT_REPAIR_DOWNLOAD))
        return NULL;
    if (damaged->from.origin.error_text)
        return damaged->from.origin.error_text;
    if (damaged->search.download_tries || damaged->error_text || repair->copies.count)
        return damaged->search.download_failure;
    return "nothing says where it came from; name another copy with --from";
}
