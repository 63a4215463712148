#include "engine/manifest/secrets.h"

#include "engine/conclude.h"
#include "engine/manifest/credentials.h"
#include "engine/manifest/files.h"

/* Where an entry really lies, and the link by which it left the target. */
typedef struct {
    const char *real_path;
    const char *root;  /* of the target, or where the last allowed link leads */
    ckpt_secret *link; /* NULL if there is none, or it is allowed */
} location;

typedef struct {
    ckpt_manifest *manifest;
    ckpt_survey *survey;
    ckpt_arena *arena; /* the survey's */
    ckpt_entry *home;
    const char *home_path; /* free of links */
    ckpt_map locations;    /* by an entry's address */
    bool *has_key;         /* for each of the manifest's files */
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

static ckpt_secret *new_secret(const search *self, const ckpt_entry *entry, const char *reason,
                               bool is_link)
{
    ckpt_arena *arena = self->manifest->arena;
    ckpt_secret *made = CKPT_NEW(arena, ckpt_secret);
    if (made)
        *made = (ckpt_secret){ckpt_entry_path(arena, entry), reason, is_link};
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
        found.link = new_secret(self, link,
                                ckpt_is_folder(link)
                                    ? "the link leads out of the target, to files of no artifact"
                                    : "the link leads out of the target, to a file of no artifact",
                                true);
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

/* A record that lists blindly speaks only for files on its own side of the link. */
static bool is_of_an_artifact(search *self, const ckpt_entry *file, const ckpt_secret *link)
{
    for (const ckpt_expectation *each = file->expected; each; each = each->next) {
        const ckpt_subject *own = &each->record->subject;
        if (!each->record->format->lists_blindly ||
            locate(self, ckpt_is_folder(own->entry) ? own->entry : own->folder).link == link)
            return true;
    }
    return ckpt_is_marked(file, CKPT_MARK_NEEDED);
}

static bool is_in_question(const ckpt_manifest_file *file)
{
    return ckpt_is_file(file->entry) && ckpt_is_wanted(file->entry);
}

static bool may_be_credential(const ckpt_manifest_file *file)
{
    return is_in_question(file) && file->stat.size && file->stat.size <= CKPT_LARGEST_CREDENTIAL &&
           !ckpt_is_marked(file->entry, CKPT_MARK_PARSED);
}

typedef struct {
    ckpt_entry *file;
    bool *has_key;
} key_search;

static void read_for_key(ckpt_job *job, void *context)
{
    const key_search *self = context;
    uint64_t size = self->file->stat.size;
    uint8_t *content = ckpt_arena_alloc(ckpt_scratch(job), size);
    *self->has_key = content && ckpt_read(job, self->file, 0, content, size) &&
                     ckpt_holds_private_key(content, size);
}

static void look_for_key(void *context, size_t index)
{
    const search *self = context;
    const ckpt_manifest_file *file = self->manifest->files.items[index];
    if (may_be_credential(file) && ckpt_run_goes_on(self->survey->run))
        ckpt_survey_inspect(self->survey, file->entry, read_for_key,
                            &(key_search){file->entry, &self->has_key[index]});
}

static ckpt_secret *judge(search *self, const ckpt_manifest_file *file, bool has_key)
{
    ckpt_entry *entry = file->entry;
    location found = locate(self, entry);
    if (found.link && !is_of_an_artifact(self, entry, found.link) && !is_allowed(self, entry))
        return found.link;
    bool is_named = may_be_credential(file) &&
                    (ckpt_names_credentials(found.real_path) || ckpt_names_credentials(file->path));
    if (!(has_key || is_named) || is_allowed(self, entry))
        return NULL;
    return new_secret(self, entry,
                      has_key ? "it holds a private key"
                              : "a file of this name holds passwords or tokens",
                      false);
}

void ckpt_secrets_find(ckpt_manifest *manifest, ckpt_survey *survey)
{
    search self = {manifest, survey, &survey->arena, ckpt_survey_home(survey)};
    self.home_path = resolve(&self, self.home);
    if (!(self.has_key = ckpt_arena_array(self.arena, manifest->files.count, sizeof(bool))))
        return;
    ckpt_survey_loop(survey, manifest->files.count, look_for_key, &self);
    ckpt_map listed = {0};
    for (size_t i = 0; i < manifest->files.count; i++) {
        ckpt_manifest_file *file = manifest->files.items[i];
        ckpt_secret *secret = is_in_question(file) ? judge(&self, file, self.has_key[i]) : NULL;
        bool is_new = false;
        if (!secret)
            continue;
        file->class = CKPT_FILE_SECRET;
        file->secret = secret;
        secret->size += file->stat.size;
        ckpt_mark_entry(file->entry, CKPT_MARK_TAKEN);
        if (ckpt_map_put_number(self.arena, &listed, (uintptr_t)secret, &is_new) && is_new)
            (void)CKPT_PUSH(manifest->arena, &manifest->secrets, secret);
    }
}

const char *ckpt_secret_permission(ckpt_arena *arena, const ckpt_secret *secret)
{
    const char *rule = ckpt_arena_printf(arena, "secret:%s", ckpt_glob_quote(arena, secret->path));
    return ckpt_arena_printf(arena, "--allow %s", ckpt_shell_quote(arena, rule));
}

void ckpt_secrets_report(const ckpt_manifest *manifest, ckpt_report *report,
                         const ckpt_options *options, const char *target, const char *fate)
{
    ckpt_arena *arena = &report->arena;
    CKPT_LIST(ckpt_finding) findings = {0};
    CKPT_EACH (secret, &manifest->secrets) {
        ckpt_finding finding = ckpt_finding_make(
            CKPT_SECRET, (*secret)->path,
            fate ? ckpt_arena_printf(arena, "%s; %s", (*secret)->reason, fate) : (*secret)->reason);
        finding.next =
            ckpt_arena_printf(arena, "%sif it is meant to be shared, add %s",
                              fate ? "" : "move it away, or exclude it here and in the command; ",
                              ckpt_secret_permission(arena, *secret));
        (void)CKPT_PUSH(arena, &findings, finding);
    }
    if (findings.count == 0)
        return;
    ckpt_report_add(
        report, options,
        ckpt_artifact_make(ckpt_path_trim(arena, target), "secrets", "what is not to be shared"),
        findings.items, findings.count);
    ckpt_report_sort(report);
}
