#include "engine/scan/shared_hash.h"

typedef struct ckpt_shared_hash {
    uint64_t key[5]; /* device, inode, size, mtime, kind of hash: inode numbers may repeat */
    uint8_t hash[CKPT_HASH_MAX_SIZE];
    bool is_done, is_good;
} shared_hash;

/* With the survey's lock held. */
static shared_hash *find_or_add(ckpt_survey *survey, const ckpt_slot *slot, bool *added)
{
    const ckpt_stat *stat = &slot->extent.file->stat;
    shared_hash *fresh = CKPT_NEW(&survey->arena, shared_hash);
    if (!fresh)
        return NULL;
    *fresh = (shared_hash){
        {stat->device, stat->inode, stat->size, (uint64_t)stat->mtime, slot->extent.hash_kind}};
    ckpt_bytes key = {(const uint8_t *)fresh->key, sizeof fresh->key};
    ckpt_map_value *value = ckpt_map_put(&survey->arena, &survey->shared_hashes, key, added);
    if (value && *added)
        value->pointer = fresh;
    return value ? value->pointer : NULL;
}

ckpt_hash_shares ckpt_share_hashes(ckpt_job *job, ckpt_arena *arena)
{
    ckpt_hash_shares shares = {0};
    CKPT_EACH (slot, &job->slots) {
        const ckpt_extent *extent = &slot->extent;
        if (!slot->expected || slot->state != CKPT_SLOT_WAITING || extent->crc_kind ||
            !extent->hash_kind || !extent->file->stat.is_link || !extent->file->stat.inode ||
            !CKPT_PUSH(arena, &shares, (ckpt_hash_share){slot}))
            continue;
        ckpt_hash_share *share = &shares.items[shares.count - 1];
        pthread_mutex_lock(&job->survey->lock);
        share->shared = find_or_add(job->survey, slot, &share->is_ours);
        pthread_mutex_unlock(&job->survey->lock);
        if (!share->shared)
            shares.count--;
        else if (!share->is_ours)
            slot->state = CKPT_SLOT_READ;
    }
    return shares;
}

static void give(const ckpt_job *job, const ckpt_hash_share *share)
{
    const ckpt_slot *slot = share->slot;
    share->shared->is_good = slot->state == CKPT_SLOT_READ && !ckpt_interrupted(job);
    share->shared->is_done = true;
    if (share->shared->is_good)
        memcpy(share->shared->hash, slot->hash, ckpt_hash_size(slot->extent.hash_kind));
}

static void receive(ckpt_job *job, const ckpt_hash_share *share)
{
    ckpt_slot *slot = share->slot;
    while (!share->shared->is_done)
        pthread_cond_wait(&job->survey->hash_done, &job->survey->lock);
    if (share->shared->is_good) {
        memcpy(slot->hash, share->shared->hash, ckpt_hash_size(slot->extent.hash_kind));
        return;
    }
    slot->state = CKPT_SLOT_UNREAD;
    ckpt_flag(job, CKPT_UNREADABLE, ckpt_in(slot->extent.file),
              "the file that this link leads to could not be hashed");
}

void ckpt_settle_hashes(ckpt_job *job, ckpt_hash_shares shares)
{
    if (shares.count == 0)
        return;
    pthread_mutex_lock(&job->survey->lock);
    CKPT_EACH (share, &shares)
        if (share->is_ours)
            give(job, share);
    pthread_cond_broadcast(&job->survey->hash_done);
    CKPT_EACH (share, &shares)
        if (!share->is_ours)
            receive(job, share);
    pthread_mutex_unlock(&job->survey->lock);
}
