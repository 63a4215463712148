/*
 * A receipt says that an artifact passed a check, and spares a later check the read of its payload.
 *
 * The artifact is still described, so a file that it has gained or lost, a record that has come and
 * all else that structure shows is seen afresh. That description and the identity of each file make
 * a fingerprint, which the receipt must have. Only an archive, whose description is the read, goes
 * by its identity alone.
 *
 *     fingerprint.c  what a receipt rests on
 *     receipt.c      what it holds, and how it stands in for a scan
 *     schedule.c     which artifacts are read, and in what order
 *     receipts.c     keeping and revoking them
 */
#ifndef CKPT_RECEIPTS_RECEIPTS_H
#define CKPT_RECEIPTS_RECEIPTS_H

#include "engine/manifest/manifest.h"

/* As ckpt_check_targets, with receipts no older than CKPT_NUMBER_OLDER_THAN_MS. */
ckpt_error ckpt_scrub(ckpt_request request, const char *const *targets, size_t count,
                      ckpt_report **report);

/*
 * Has the request's checks, one at a time, use receipts and keep new ones, if the user has a place
 * for them. Those for a `destination`, which may be NULL, are kept only once they are confirmed.
 */
void ckpt_receipts_attach(ckpt_request *request, const char *target, const char *destination);
void ckpt_receipts_detach(ckpt_request *request);

/* These three are for a request with a destination and a manifest. It may have no receipts. */

/* Before each check. */
void ckpt_receipts_begin(const ckpt_request *request);

/* Whether a receipt spared the file its read. If so, the next check reads it. */
bool ckpt_receipts_distrust(const ckpt_request *request, const ckpt_manifest_file *file);

/* Keeps the receipts of artifacts whose files have all arrived. The manifest must still exist. */
void ckpt_receipts_confirm(const ckpt_request *request,
                           bool (*has_arrived)(void *context, const ckpt_manifest_file *file),
                           void *context);

/* A listener's `finish`. Bit rot moves no ctime, so what is unusable loses its receipts. */
void ckpt_receipts_revoke(void *context, ckpt_run *run);

#endif
