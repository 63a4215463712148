/*
 * A repair reads the same bytes of a copy many times. Those of a remote copy are fetched once and
 * kept, so they cannot change once proven, and carrying out a plan needs no network.
 */
#ifndef CKPT_REPAIR_FETCHING_H
#define CKPT_REPAIR_FETCHING_H

#include "repair/mend/plan.h"

/* The store lasts as long as the repair, and `*path` is where `url` leads. NULL after trouble. */
const ckpt_store *ckpt_repair_open_store(ckpt_repair *repair, const char *url, const char **path);

/* As ckpt_repair_did, with a remote store's own words and its URL. */
bool ckpt_store_did(ckpt_repair *repair, const ckpt_store *store, int error, const char *path);

/* A failed fetch reaches the repair as an error on a draft. This puts the real one in its place. */
void ckpt_blame_fetching(ckpt_repair *repair);

/* `file` is borrowed. NULL if memory is short. */
const ckpt_supply *ckpt_fetch_once(ckpt_repair *repair, const ckpt_file_supply *file);

/* Drops all that was fetched, and closes the stores. */
void ckpt_fetching_release(ckpt_repair *repair);

/* Tells a patient's offers that a range will be wanted, so that neighbours come in one request. */
void ckpt_foresee(ckpt_repair *repair, ckpt_patient *patient, ckpt_range range);

static inline bool ckpt_offer_is_remote(const ckpt_offer *offer)
{
    return offer->copy && offer->copy->store->is_remote;
}

#endif
