#include "reader/remote.h"

#include <stdatomic.h>

#include "reader/job.h"

/* A signature is worth no more than the hashes under it, so those are never the store's word. */
bool ckpt_spares_payload(const ckpt_job *job, const ckpt_entry *file)
{
    const ckpt_settings *settings = ckpt_settings_of(job);
    return file->tree->store->is_remote && !settings->deep && !settings->trust;
}

static bool count_download(ckpt_shared *shared, uint64_t size)
{
    /* Such a file costs no more than the look at its start did. */
    enum { TRIFLE = 64 * 1024 };
    if (shared->settings.quick)
        return size <= CKPT_SMALL_FILE;
    if (shared->downloads == CKPT_DOWNLOADS_UNLIMITED)
        return true;
    uint64_t counted = ckpt_min(size, CKPT_DOWNLOAD_LIMIT + 1);
    uint64_t total = atomic_fetch_add(&shared->download_size, counted) + counted;
    return shared->downloads == CKPT_DOWNLOADS_LIMITED &&
           (total <= CKPT_DOWNLOAD_LIMIT || size <= TRIFLE);
}

bool ckpt_may_download(ckpt_job *job, ckpt_entry *file)
{
    if (!ckpt_spares_payload(job, file) || file->unpacked)
        return true;
    if (job->rehearsal)
        return job->shared->settings.quick ? ckpt_stored_file(file)->stat.size <= CKPT_SMALL_FILE
                                           : job->shared->downloads != CKPT_DOWNLOADS_COUNTED &&
                                                 job->shared->download_size < CKPT_DOWNLOAD_LIMIT;
    ckpt_member *member = ckpt_job_admit(job, ckpt_stored_file(file));
    if (member && !member->is_downloaded && !member->is_deferred) {
        member->is_downloaded = count_download(job->shared, member->entry->stat.size);
        member->is_deferred = !member->is_downloaded;
    }
    return member && member->is_downloaded;
}
