#include "transfer/replace.h"

#include "store/local/output.h"
#include "transfer/folder_push.h"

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
    ckpt_endpoint *endpoint;
    ckpt_arena arena;
    const char *key, *resume_token;
    ckpt_object object;
    ckpt_failure failure;
} trial;

static void keep_resume_token(void *context, const char *resume_token)
{
    trial *self = context;
    self->resume_token = ckpt_arena_string(&self->arena, resume_token);
}

static void in_parallel(void *context, size_t count, void (*step)(void *, size_t), void *argument)
{
    ckpt_endpoint_in_parallel(((trial *)context)->endpoint, count, step, argument);
}

static bool write_trial(trial *self, ckpt_bytes text, bool commits_it)
{
    ckpt_service *service = self->endpoint->service;
    ckpt_digests digests = {text.size};
    ckpt_digests_take(&digests, text, &self->arena);
    ckpt_digests_finish(&digests);
    if (!digests.is_complete)
        return ckpt_failure_no_memory(&self->failure);
    ckpt_put_request put_request = {self->key,
                                    self->object.version,
                                    ckpt_source_of(text),
                                    .sums = digests.whole,
                                    .parts = digests.parts,
                                    .part_size = digests.part_size,
                                    .in_parallel = in_parallel,
                                    .keep_resume_token = keep_resume_token,
                                    .context = self};
    ckpt_bytes staged;
    if (!service->stage(service, &self->arena, &put_request, &staged, &self->failure))
        return false;
    if (!commits_it)
        return true;
    put_request.staged = staged;
    put_request.resume_token = self->resume_token;
    return service->put(service, &self->arena, &put_request, &self->failure) &&
           service->stat(service, &self->arena, self->key, &self->object, &self->failure);
}

bool ckpt_replace_try(ckpt_endpoint *endpoint, ckpt_transfer_file *file)
{
    ckpt_service *service = endpoint->service;
    trial self = {endpoint};
    ckpt_arena *arena = &self.arena;
    ckpt_arena_init(arena, endpoint->request.options.heap, CKPT_UNKNOWN);
    self.key = ckpt_arena_printf(arena, "%s" CKPT_OUTPUT_SUFFIX, file->key);
    /* Removing comes first too: what could not be removed must not be written. */
    bool is_begun = service->remove(service, arena, self.key, NULL, &self.failure);
    bool is_taken = is_begun && write_trial(&self, CKPT_LITERAL("created\n"), true) &&
                    write_trial(&self, CKPT_LITERAL("replaced\n"), true);
    ckpt_failure later = {0};
    endpoint->grace = ckpt_steady_clock() + CKPT_GRACE;
    if (self.resume_token)
        (void)service->abort(service, arena, self.key, self.resume_token, &later);
    if (is_begun)
        is_taken &=
            service->remove(service, arena, self.key, NULL, is_taken ? &self.failure : &later);
    endpoint->grace = 0;
    if (!is_taken)
        ckpt_endpoint_give_up(endpoint, file, self.failure.error,
                              ckpt_arena_printf(arena,
                                                "it was left as it is, since a trial of "
                                                "replacing an object failed: %s",
                                                self.failure.text));
    ckpt_arena_release(arena);
    return is_taken;
}

bool ckpt_replace_try_access(ckpt_endpoint *endpoint, ckpt_failure *failure)
{
    if (ckpt_endpoint_is_mounted(endpoint))
        return ckpt_folder_takes_pushes(endpoint, endpoint->root, failure);
    ckpt_service *service = endpoint->service;
    trial self = {endpoint};
    ckpt_arena *arena = &self.arena;
    ckpt_arena_init(arena, endpoint->request.options.heap, CKPT_UNKNOWN);
    if (service->http)
        ckpt_http_be_brief(service->http);
    self.key = ckpt_path_join(arena, endpoint->root, "trial" CKPT_OUTPUT_SUFFIX);
    bool is_taken = write_trial(&self, CKPT_LITERAL("begun\n"), false);
    if (self.resume_token)
        (void)service->abort(service, arena, self.key, self.resume_token, &(ckpt_failure){0});
    *failure = self.failure;
    ckpt_arena_release(arena);
    return is_taken;
}
