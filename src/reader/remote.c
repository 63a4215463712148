#include "reader/remote.h"

#include "reader/job.h"

/* A signature is worth no more than the hashes under it, so those are never the store's word. */
bool ckpt_spares_payload(const ckpt_job *job, const ckpt_entry *file)
{
    const ckpt_settings *settings = ckpt_settings_of(job);
    return file->tree->store->is_remote && !settings->deep && !settings->trust;
}

bool ckpt_spares_stream(const ckpt_job *job, const ckpt_entry *file)
{
    return ckpt_spares_payload(job, file) && file->stat.size > CKPT_SMALL_FILE && !file->unpacked;
}

void ckpt_declare_sampled(ckpt_job *job, ckpt_entry *file)
{
    ckpt_member *member = ckpt_job_admit(job, ckpt_stored_file(file));
    if (member)
        member->is_sampled = true;
}
