#include "check/secrets.h"

#include "check/conclude.h"
#include "check/credentials.h"
#include "check/onlooker.h"
#include "seal/seal.h"

/* Where an entry really lies, and the link by which it left the target. */
typedef struct {
    const char *real_path;
    const char *root;  /* of the target, or where the last allowed link leads */
    ckpt_secret *link; /* NULL if there is none, or it is allowed */
} location;

typedef struct {
    ckpt_survey *survey;
    ckpt_arena *arena;
    ckpt_entry *home;
    const char *home_path; /* free of links */
    ckpt_map locations;    /* by an entry's address */
    ckpt_entries files;
    const char **reasons; /* for each of those that is a credential */
} search;

void ckpt_secrets_note_artifact(const ckpt_job *job)
{
    bool is_record = job->format->stage == CKPT_STAGE_RECORD;
    CKPT_EACH (member, &job->members)
        if (!member->is_incidental && (member->role <= CKPT_ROLE_POINTER || is_record))
            ckpt_mark_entry(member->entry, CKPT_MARK_NEEDED);
    CKPT_EACH (slot, &job->slots)
        if (slot->extent.tensor)
            ckpt_mark_entry(ckpt_slot_file(job, slot), CKPT_MARK_PARSED | CKPT_MARK_NEEDED);
    if (job->subject.entry)
        ckpt_mark_entry(job->subject.entry, CKPT_MARK_PARSED);
}

static bool is_allowed(const search *self, const ckpt_entry *entry)
{
    ckpt_finding finding = {CKPT_SECRET, .file = ckpt_entry_path(self->arena, entry)};
    ckpt_options_grade(self->survey->run->options, &finding,
                       ckpt_path_trim(self->arena, self->survey->targets.items->spelling));
    return finding.is_allowed;
}

static ckpt_secret *new_secret(const search *self, ckpt_secret secret)
{
    ckpt_secret *made = CKPT_NEW(self->arena, ckpt_secret);
    if (made)
        *made = secret;
    return made;
}

/* A link that cannot be resolved is taken to lead out. */
static const char *resolve(const search *self, const ckpt_entry *entry)
{
    const ckpt_store *store = entry->tree->store;
    char path[PATH_MAX], resolved[PATH_MAX];
    if (ckpt_entry_store_path(entry, NULL, path) != 0)
        return "";
    if (!store->resolve)
        return ckpt_arena_string(self->arena, path);
    return store->resolve(store, path, resolved) ? "" : ckpt_arena_string(self->arena, resolved);
}

/* What --exclude keeps back is no part of the target, under whatever name. */
static bool lies_in_target(const search *self, const char *real_path)
{
    const char *below = ckpt_path_below(self->home_path, real_path);
    return below && !ckpt_options_exclude_below(self->survey->run->options, self->arena,
                                                ckpt_entry_path(self->arena, self->home), below);
}

static location follow_link(const search *self, ckpt_entry *link, location outer)
{
    location found = {resolve(self, link), outer.root, outer.link};
    bool has_left = outer.root != self->home_path;
    if (outer.link || lies_in_target(self, found.real_path) ||
        (has_left && ckpt_path_below(outer.root, found.real_path)))
        return found;
    if (is_allowed(self, link) || ckpt_is_marked(link, CKPT_MARK_TARGET))
        found.root = found.real_path;
    else
        found.link = new_secret(
            self, (ckpt_secret){link,
                                ckpt_is_folder(link)
                                    ? "the link leads out of the target, to files of no artifact"
                                    : "the link leads out of the target, to a file of no artifact",
                                .is_link = true});
    return found;
}

static location locate(search *self, ckpt_entry *entry)
{
    if (entry == self->home || !entry->parent)
        return (location){self->home_path, self->home_path};
    const ckpt_map_value *known = ckpt_map_get_number(&self->locations, (uintptr_t)entry);
    if (known && known->pointer)
        return *(location *)known->pointer;
    location found = locate(self, entry->parent);
    if (entry->stat.is_link)
        found = follow_link(self, entry, found);
    else
        found.real_path = ckpt_path_join(self->arena, found.real_path, entry->name);
    ckpt_map_value *kept =
        ckpt_map_put_number(self->arena, &self->locations, (uintptr_t)entry, NULL);
    if (kept && (kept->pointer = CKPT_NEW(self->arena, location)))
        *(location *)kept->pointer = found;
    return found;
}

/* A seal lists whatever it met, so it speaks only for files on its own side of the link. */
static bool is_of_an_artifact(search *self, const ckpt_entry *file, const ckpt_secret *link)
{
    for (const ckpt_expectation *each = file->expected; each; each = each->next) {
        const ckpt_sealed_file *sealed = ckpt_sealed_by(each);
        if (!sealed || locate(self, sealed->seal->entry->parent).link == link)
            return true;
    }
    return ckpt_is_marked(file, CKPT_MARK_NEEDED);
}

static bool may_be_credential(const ckpt_entry *file)
{
    return file->stat.size && file->stat.size <= CKPT_LARGEST_CREDENTIAL &&
           !ckpt_is_marked(file, CKPT_MARK_PARSED) && !ckpt_names_sidecar(file->name);
}

static void look_for_key(void *context, size_t index)
{
    const search *self = context;
    ckpt_entry *file = self->files.items[index];
    if (!may_be_credential(file) || !ckpt_run_goes_on(self->survey->run))
        return;
    ckpt_job job;
    ckpt_survey_start_job(self->survey, &job);
    uint8_t *content = ckpt_arena_alloc(ckpt_lasting(&job), file->stat.size);
    if (content && ckpt_read(&job, file, 0, content, file->stat.size) &&
        ckpt_holds_private_key(content, file->stat.size))
        self->reasons[index] = "it holds a private key";
    ckpt_survey_give_up(&job, file);
    ckpt_job_release(&job);
}

static ckpt_secret *judge(search *self, size_t index)
{
    ckpt_entry *file = self->files.items[index];
    location found = locate(self, file);
    if (found.link && !is_of_an_artifact(self, file, found.link) && !is_allowed(self, file))
        return found.link;
    const char *reason = self->reasons[index];
    if (!reason && may_be_credential(file) &&
        (ckpt_names_credentials(found.real_path) ||
         ckpt_names_credentials(ckpt_entry_path(self->arena, file))))
        reason = "a file of this name holds passwords or tokens";
    return reason && !is_allowed(self, file) ? new_secret(self, (ckpt_secret){file, reason}) : NULL;
}

ckpt_secrets ckpt_secrets_find(ckpt_survey *survey, ckpt_entries files)
{
    bool is_folder;
    ckpt_arena *arena = &survey->arena;
    search self = {survey, arena, ckpt_survey_home(survey, &is_folder), .files = files};
    ckpt_secrets secrets = {0};
    self.home_path = resolve(&self, self.home);
    if (!(self.reasons = ckpt_arena_array(arena, files.count, sizeof *self.reasons)))
        return secrets;
    ckpt_survey_loop(survey, files.count, look_for_key, &self);
    ckpt_map listed = {0};
    for (size_t i = 0; i < files.count; i++) {
        ckpt_secret *secret = judge(&self, i);
        ckpt_map_value *value =
            secret ? ckpt_map_put_number(arena, &secrets.by_file, (uintptr_t)files.items[i], NULL)
                   : NULL;
        if (!value)
            continue;
        value->pointer = secret;
        secret->size += files.items[i]->stat.size;
        ckpt_mark_entry(files.items[i], CKPT_MARK_TAKEN);
        bool is_new = false;
        if (ckpt_map_put_number(arena, &listed, (uintptr_t)secret, &is_new) && is_new)
            (void)CKPT_PUSH(arena, &secrets.all, secret);
    }
    return secrets;
}

const ckpt_secret *ckpt_secret_of(const ckpt_secrets *secrets, const ckpt_entry *file)
{
    const ckpt_map_value *value = ckpt_map_get_number(&secrets->by_file, (uintptr_t)file);
    return value ? value->pointer : NULL;
}

const char *ckpt_secret_permission(ckpt_arena *arena, const ckpt_secret *secret)
{
    const char *glob = ckpt_glob_quote(arena, ckpt_entry_path(arena, secret->entry));
    return ckpt_arena_printf(arena, "--allow %s",
                             ckpt_shell_quote(arena, ckpt_arena_printf(arena, "secret:%s", glob)));
}

void ckpt_secrets_publish(const ckpt_secrets *secrets, ckpt_survey *survey, const char *fate)
{
    static const ckpt_format format = {.name = "secrets", .title = "what is not to be shared"};
    if (secrets->all.count == 0)
        return;
    ckpt_job job;
    ckpt_survey_start_job(survey, &job);
    job.format = &format;
    job.subject.name = ckpt_path_trim(&survey->arena, survey->targets.items->spelling);
    CKPT_EACH (each, &secrets->all) {
        ckpt_finding *finding = ckpt_flag(&job, CKPT_SECRET, ckpt_in((*each)->entry), "%s%s%s",
                                          (*each)->reason, fate ? "; " : "", fate ? fate : "");
        ckpt_advise(&job, finding, "%sif it is meant to be shared, add %s",
                    fate ? "" : "move it away, or exclude it here and in the command; ",
                    ckpt_secret_permission(&survey->arena, *each));
    }
    ckpt_publish(&job);
    ckpt_job_release(&job);
}
