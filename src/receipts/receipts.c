/* Keeping, finding and revoking receipts. */
#include "engine/artifact_copy.h"
#include "receipts/receipt.h"
#include "saves/saves.h"
#include "saves/verdict.h"

#define BOOK "read"

static ckpt_receipts *receipts_of(const ckpt_request *request)
{
    return (ckpt_receipts *)request->receipts;
}

/* Listings need the scan itself, and a signature is worth no more than the hashes under it. */
static bool always_reads(const ckpt_options *options)
{
    return options->flags[CKPT_FLAG_QUICK] || options->flags[CKPT_FLAG_LISTINGS] ||
           options->rules[CKPT_RULE_KEY].count;
}

/* Returns why the user has no place for receipts, or NULL. */
static const char *attach(ckpt_request *request, const char *const *targets, size_t count,
                          const char *destination)
{
    const ckpt_options *options = &request->options;
    const char *reason = NULL;
    ckpt_ledger *ledger =
        always_reads(options) ? NULL : ckpt_ledger_open(BOOK, targets, count, &reason);
    ckpt_receipts *self = ledger ? calloc(1, sizeof *self) : NULL;
    if (!self) {
        ckpt_ledger_close(ledger);
        return reason;
    }
    self->scheduler.check = ckpt_receipts_check;
    self->ledger = ledger;
    self->needs_confirmation = destination != NULL;
    uint64_t age = options->numbers[CKPT_NUMBER_OLDER_THAN_MS];
    self->longest_age = (int64_t)ckpt_min(age, INT64_MAX / CKPT_MILLISECOND) * CKPT_MILLISECOND;
    pthread_mutex_init(&self->lock, NULL);
    ckpt_arena_init(&self->arena, NULL, CKPT_UNKNOWN);
    self->scope =
        ckpt_scope_of(options, destination ? ckpt_path_trim(&self->arena, destination) : NULL);
    request->receipts = &self->scheduler;
    return NULL;
}

void ckpt_receipts_attach(ckpt_request *request, const char *target, const char *destination)
{
    attach(request, &target, 1, destination);
}

void ckpt_receipts_detach(ckpt_request *request)
{
    ckpt_receipts *self = receipts_of(request);
    request->receipts = NULL;
    if (!self)
        return;
    ckpt_ledger_close(self->ledger);
    pthread_mutex_destroy(&self->lock);
    ckpt_arena_release(&self->arena);
    free(self);
}

/* Unlike a push, a scrub that remembers nothing may never reach the end of its store. */
ckpt_error ckpt_scrub(ckpt_request request, const char *const *targets, size_t count,
                      ckpt_report **report)
{
    const char *reason = attach(&request, targets, count, NULL);
    const ckpt_receipts *self = receipts_of(&request);
    /* A store that takes many nights would otherwise never have its damage reported. */
    request.may_stop_early = true;
    ckpt_error error = ckpt_check_targets(&request, targets, count, report);
    ckpt_arena *arena = error ? NULL : &(*report)->arena;
    if (arena && self && self->error)
        reason = ckpt_arena_printf(arena, "%s: %s", ckpt_ledger_path(self->ledger),
                                   ckpt_errno_text(self->error).text);
    if (arena && reason)
        (void)CKPT_PUSH(arena, &(*report)->notices,
                        ckpt_arena_printf(arena,
                                          "--older-than: what was read cannot be remembered (%s); "
                                          "set XDG_STATE_HOME to a private folder",
                                          reason));
    ckpt_receipts_detach(&request);
    return error;
}

bool ckpt_receipts_find(ckpt_receipts *self, ckpt_arena *arena, const ckpt_ledger_key *key,
                        uint64_t fingerprint, ckpt_receipt *receipt)
{
    return key->folder && arena->state == CKPT_ARENA_OK &&
           ckpt_receipt_decode(arena, ckpt_ledger_get(self->ledger, key, arena), receipt) &&
           receipt->fingerprint == fingerprint && receipt->read_time <= ckpt_wall_clock();
}

static void write_receipt(ckpt_receipts *self, const ckpt_ledger_key *key, ckpt_receipt *receipt)
{
    ckpt_arena arena;
    ckpt_arena_init(&arena, NULL, CKPT_UNKNOWN);
    ckpt_bytes body = ckpt_receipt_encode(&arena, receipt);
    int error = body.size ? ckpt_ledger_put(self->ledger, key, body) : 0;
    if (error)
        self->error = error;
    ckpt_arena_release(&arena);
}

static ckpt_receipt copy_receipt(ckpt_arena *arena, const ckpt_receipt *original)
{
    ckpt_receipt copy = {original->fingerprint, original->read_time,
                         ckpt_arena_string(arena, original->path)};
    CKPT_EACH (artifact, &original->artifacts)
        (void)CKPT_PUSH(arena, &copy.artifacts, ckpt_artifact_copy(arena, artifact));
    CKPT_EACH (member, &original->unrecognised)
        (void)CKPT_PUSH(
            arena, &copy.unrecognised,
            (ckpt_unknown_member){ckpt_arena_string(arena, member->path), member->size});
    CKPT_EACH (digests, &original->digests)
        (void)CKPT_PUSH(arena, &copy.digests, *digests);
    return copy;
}

void ckpt_receipts_keep(ckpt_receipts *self, const ckpt_ledger_key *key, ckpt_receipt *receipt,
                        ckpt_manifest_files files)
{
    ckpt_arena *arena = &self->arena;
    if (!self->needs_confirmation) {
        write_receipt(self, key, receipt);
        return;
    }
    pthread_mutex_lock(&self->lock);
    ckpt_pending_receipt pending = {{ckpt_arena_string(arena, key->folder),
                                     ckpt_arena_string(arena, key->name), key->scope,
                                     ckpt_arena_string(arena, key->anchor)},
                                    copy_receipt(arena, receipt)};
    CKPT_EACH (file, &files)
        (void)CKPT_PUSH(arena, &pending.files, *file);
    (void)CKPT_PUSH(arena, &self->pending, pending);
    pthread_mutex_unlock(&self->lock);
}

bool ckpt_receipts_spare(ckpt_receipts *self, ckpt_strings paths)
{
    ckpt_arena *arena = &self->arena;
    bool is_trusted = true;
    pthread_mutex_lock(&self->lock);
    CKPT_EACH (path, &paths)
        is_trusted &= !ckpt_map_get(&self->distrusted, ckpt_bytes_of(*path));
    for (size_t i = 0; is_trusted && i < paths.count; i++)
        ckpt_map_put(arena, &self->spared, ckpt_arena_copy(arena, ckpt_bytes_of(paths.items[i])),
                     NULL);
    is_trusted &= arena->state == CKPT_ARENA_OK;
    pthread_mutex_unlock(&self->lock);
    return is_trusted;
}

void ckpt_receipts_begin(const ckpt_request *request)
{
    ckpt_receipts *self = receipts_of(request);
    if (!self)
        return;
    memset(&self->pending, 0, sizeof self->pending);
    self->spared = (ckpt_map){0};
    if (self->distrusted.count == 0)
        ckpt_arena_release(&self->arena);
}

bool ckpt_receipts_distrust(const ckpt_request *request, const ckpt_manifest_file *file)
{
    ckpt_receipts *self = receipts_of(request);
    ckpt_bytes path = ckpt_bytes_of(file->path);
    if (!self || !ckpt_map_get(&self->spared, path))
        return false;
    ckpt_map_put(&self->arena, &self->distrusted, ckpt_arena_copy(&self->arena, path), NULL);
    return true;
}

void ckpt_receipts_confirm(const ckpt_request *request,
                           bool (*has_arrived)(void *context, const ckpt_manifest_file *file),
                           void *context)
{
    ckpt_receipts *self = receipts_of(request);
    if (!self)
        return;
    CKPT_EACH (pending, &self->pending) {
        bool is_confirmed = self->arena.state == CKPT_ARENA_OK && pending->files.count;
        CKPT_EACH (file, &pending->files)
            is_confirmed &= has_arrived(context, *file);
        CKPT_EACH (digests, &pending->receipt.digests)
            is_confirmed &= !*digests || (*digests)->is_complete;
        if (is_confirmed)
            write_receipt(self, &pending->key, &pending->receipt);
    }
    self->distrusted = (ckpt_map){0};
    ckpt_receipts_begin(request);
}

static void revoke_artifact(ckpt_ledger *ledger, ckpt_arena *arena, const ckpt_artifact *artifact)
{
    ckpt_bytes whole = ckpt_bytes_of(artifact->path);
    size_t outer_size = ckpt_bytes_find(whole, CKPT_LITERAL("!/"));
    const char *path = ckpt_arena_text(arena, ckpt_bytes_first(whole, outer_size));
    bool is_folder = artifact->is_folder && outer_size == whole.size;
    const char *folder =
        is_folder ? path : ckpt_path_trim(arena, ckpt_path_beside(arena, path, ""));
    char resolved[PATH_MAX];
    if (!ckpt_is_url(folder) && !(folder = realpath(folder[0] ? folder : ".", resolved)))
        return;
    /* A file that is checked by itself may have its receipt as a part of its folder. */
    if (is_folder || artifact->is_target)
        ckpt_ledger_revoke(ledger, folder, ".");
    if (!is_folder)
        ckpt_ledger_revoke(ledger, folder, ckpt_path_name(path));
}

void ckpt_receipts_revoke(void *context, ckpt_run *run)
{
    (void)context;
    const char *reason = NULL;
    ckpt_ledger *ledger = NULL;
    /* Receipts hide no fault of structure, and another store's bytes are not those on disk. */
    if (run->options->flags[CKPT_FLAG_QUICK] || run->request->store != run->options->file_system)
        return;
    CKPT_EACH (artifact, &run->report->artifacts) {
        if (ckpt_artifact_is_usable(artifact) || !ckpt_artifact_counts(artifact) ||
            (!ledger && (reason || !(ledger = ckpt_ledger_open(BOOK, NULL, 0, &reason)))))
            continue;
        ckpt_arena arena;
        ckpt_arena_init(&arena, NULL, CKPT_UNKNOWN);
        revoke_artifact(ledger, &arena, artifact);
        ckpt_arena_release(&arena);
    }
    ckpt_ledger_close(ledger);
}
