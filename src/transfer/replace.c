#include "transfer/replace.h"

#include "store/local/output.h"

typedef struct {
    size_t writes, replaced;
    bool has_commit;
} tally;

static bool commits(const ckpt_transfer_file *file)
{
    return file->local->role == CKPT_ROLE_INDEX || file->local->role == CKPT_ROLE_MARKER;
}

static void count(tally *sum, const ckpt_transfer_file *file)
{
    sum->writes += file->outcome != CKPT_OUTCOME_IDENTICAL;
    sum->replaced += file->outcome == CKPT_OUTCOME_DIFFERENT;
    sum->has_commit |= commits(file);
}

static tally *tally_of(ckpt_arena *arena, ckpt_map *artifacts, const ckpt_transfer_file *file)
{
    const char *path = file->local->artifact ? file->local->artifact : file->local->path;
    ckpt_map_value *value = ckpt_map_put(arena, artifacts, ckpt_bytes_of(path), NULL);
    if (value && !value->pointer)
        value->pointer = CKPT_NEW(arena, tally);
    return value ? value->pointer : NULL;
}

/*
 * An artifact that cannot change with one write loses its indexes and markers first, even if they
 * stay the same. One that has none, such as a set of ranks, loses its old files, since a mix of old
 * and new would load.
 */
void ckpt_replace_plan(ckpt_arena *arena, ckpt_push_save *save)
{
    ckpt_map artifacts = {0};
    tally whole = {0};
    CKPT_EACH (file, &save->files)
        count(&whole, *file);
    save->is_staged = whole.replaced && whole.writes > 1;
    CKPT_EACH (file, &save->files) {
        tally *artifact = save->is_staged ? tally_of(arena, &artifacts, *file) : NULL;
        if (artifact)
            count(artifact, *file);
    }
    CKPT_EACH (each, &save->files) {
        ckpt_transfer_file *file = *each;
        const tally *artifact = save->is_staged ? tally_of(arena, &artifacts, file) : NULL;
        bool differs = file->outcome == CKPT_OUTCOME_DIFFERENT;
        if (artifact && artifact->replaced && (artifact->writes > 1 || whole.replaced > 1))
            file->is_removed_first =
                file->exists && (artifact->has_commit ? commits(file) : differs);
        if (differs || file->is_removed_first) {
            file->outcome = CKPT_OUTCOME_PENDING;
            file->message = NULL;
        }
    }
}

typedef struct {
    ckpt_site *site;
    ckpt_arena arena;
    const char *key, *ticket;
    ckpt_object object;
    ckpt_mishap mishap;
} trial;

static void keep_ticket(void *context, const char *ticket)
{
    trial *self = context;
    self->ticket = ckpt_arena_string(&self->arena, ticket);
}

static void in_parallel(void *context, size_t count, void (*step)(void *, size_t), void *argument)
{
    ckpt_site_in_parallel(((trial *)context)->site, count, step, argument);
}

static bool write_trial(trial *self, ckpt_bytes text)
{
    ckpt_service *service = self->site->service;
    ckpt_digests digests = {text.size};
    ckpt_digests_take(&digests, text, &self->arena);
    ckpt_digests_finish(&digests);
    if (!digests.is_complete)
        return ckpt_mishap_no_memory(&self->mishap);
    ckpt_parcel parcel = {self->key,
                          self->object.version,
                          {text},
                          .sums = digests.whole,
                          .parts = digests.parts,
                          .part_size = digests.part_size,
                          .in_parallel = in_parallel,
                          .keep_ticket = keep_ticket,
                          .context = self};
    ckpt_bytes staged;
    if (!service->stage(service, &self->arena, &parcel, &staged, &self->mishap))
        return false;
    parcel.staged = staged;
    parcel.ticket = self->ticket;
    return service->put(service, &self->arena, &parcel, &self->mishap) &&
           service->stat(service, &self->arena, self->key, &self->object, &self->mishap);
}

bool ckpt_replace_try(ckpt_site *site, ckpt_transfer_file *file)
{
    ckpt_service *service = site->service;
    trial self = {site};
    ckpt_arena *arena = &self.arena;
    ckpt_arena_init(arena, site->request.options.heap, CKPT_UNKNOWN);
    self.key = ckpt_arena_printf(arena, "%s" CKPT_OUTPUT_SUFFIX, file->key);
    /* Removing comes first too: what could not be removed must not be written. */
    bool is_begun = service->remove(service, arena, self.key, NULL, &self.mishap);
    bool is_taken = is_begun && write_trial(&self, CKPT_LITERAL("created\n")) &&
                    write_trial(&self, CKPT_LITERAL("replaced\n"));
    ckpt_mishap later = {0};
    site->grace = ckpt_steady_clock() + CKPT_GRACE;
    if (self.ticket)
        (void)service->abort(service, arena, self.key, self.ticket, &later);
    if (is_begun)
        is_taken &=
            service->remove(service, arena, self.key, NULL, is_taken ? &self.mishap : &later);
    site->grace = 0;
    if (!is_taken)
        ckpt_site_give_up(site, file, self.mishap.error,
                          ckpt_arena_printf(arena,
                                            "it was left as it is, since a trial of "
                                            "replacing an object failed: %s",
                                            self.mishap.text));
    ckpt_arena_release(arena);
    return is_taken;
}
