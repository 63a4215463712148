#include "seal/verify.h"

#include "engine/survey.h"
#include "formats.h"
#include "reader/origin.h"
#include "seal/signature_bundle.h"
#include "seal/signature_trust.h"

/* The files without a signature that one finding speaks of. */
typedef struct {
    ckpt_entry *model; /* a folder or file, or the first file of a prefix */
    const char *name;  /* of the file or prefix */
    ckpt_entry *first;
    size_t count;
    bool has_files; /* signed or not, sidecars apart */
} gap;

/* The files that may be an entry's signature, the nearest first. */
typedef struct {
    ckpt_entries files;
    size_t own_count; /* those of just this model; the rest are of something around it */
} candidates;

static void add_candidate(ckpt_job *job, candidates *found, ckpt_entry *folder, ckpt_bytes stem)
{
    ckpt_entry *file =
        ckpt_childf(job, folder, "%.*s" CKPT_SIGNATURE_SUFFIX, (int)stem.size, stem.data);
    if (ckpt_is_file(file))
        (void)CKPT_PUSH(ckpt_lasting(job), &found->files, file);
}

static void add_own(ckpt_job *job, candidates *found, ckpt_entry *entry, const char *name)
{
    ckpt_entry *inside = ckpt_child(job, entry, CKPT_SIGNATURE_NAME);
    if (ckpt_is_file(inside))
        (void)CKPT_PUSH(ckpt_lasting(job), &found->files, inside);
    add_candidate(job, found, entry->parent, ckpt_bytes_of(name));
}

/* `name` is the entry's own, or its prefix. */
static candidates find_candidates(ckpt_job *job, ckpt_entry *entry, const char *name)
{
    candidates found = {0};
    add_own(job, &found, entry, name);
    found.own_count = found.files.count;
    /* One file of a prefix stands for the whole checkpoint. */
    for (size_t size = strlen(name); ckpt_is_file(entry) && size-- > 1;)
        if (name[size] == '.')
            add_candidate(job, &found, entry->parent, ckpt_bytes_first(ckpt_bytes_of(name), size));
    for (ckpt_entry *above = entry->parent; above; above = above->parent)
        add_own(job, &found, above, above->name);
    return found;
}

static const char *name_of(ckpt_survey *survey, const ckpt_target *target)
{
    const ckpt_entry *entry = target->entries.items[0];
    const char *spelled = ckpt_path_name(ckpt_path_trim(&survey->arena, target->spelling));
    return ckpt_is_folder(entry) && target->entries.count == 1 ? entry->name : spelled;
}

static bool read_bundle(ckpt_job *job, ckpt_entry *file)
{
    ckpt_frame frame;
    ckpt_statement statement;
    ckpt_frame_enter(job, &frame);
    bool is_trusted = ckpt_read_bundle(job, file, &statement);
    ckpt_frame_leave(job);
    return is_trusted;
}

static void consult(ckpt_trust *trust, const ckpt_entry *file)
{
    ckpt_map_put_number(&trust->arena, &trust->consulted, (uintptr_t)file, NULL);
}

/* The nearest signature that a key verifies speaks for a target; those further out may be older. */
static void consult_nearest(ckpt_job *job, void *context)
{
    const ckpt_target *target = context;
    ckpt_trust *trust = ckpt_settings_of(job)->trust;
    ckpt_survey *survey = job->survey;
    candidates found = find_candidates(job, target->entries.items[0], name_of(survey, target));
    size_t index = 0;
    while (index < found.files.count && !read_bundle(job, found.files.items[index]))
        index++;
    trust->is_incomplete |= ckpt_interrupted(job);
    if (ckpt_interrupted(job) || index == found.files.count)
        return;
    ckpt_entry *file = found.files.items[index];
    consult(trust, file);
    if (index < found.own_count)
        ckpt_survey_add_entry(survey, file);
    else
        (void)CKPT_PUSH(&survey->arena, &survey->around, file);
}

/* The walk passes over every .git, but a signature only over the one at its root. */
static void readmit_repository(ckpt_survey *survey, ckpt_entry *folder)
{
    ckpt_entry *inner = NULL;
    if (ckpt_entry_child(folder, ".git", &inner) == 0 && inner &&
        !ckpt_options_exclude(survey->run->options, ckpt_entry_path(&survey->arena, inner)))
        inner->marks &= ~(unsigned)CKPT_MARK_EXCLUDED;
}

static void choose_signatures(void *context, ckpt_survey *survey)
{
    ckpt_trust *trust = context;
    trust->consulted = trust->signatures = trust->answered = (ckpt_map){0};
    CKPT_EACH (entry, &survey->wanted) {
        if (ckpt_is_folder(*entry))
            readmit_repository(survey, *entry);
        else if (ckpt_is_file(*entry) && ckpt_text_ends((*entry)->name, CKPT_SIGNATURE_SUFFIX))
            consult(trust, *entry);
    }
    CKPT_EACH (target, &survey->targets)
        ckpt_survey_inspect(survey, target->entries.items[0], consult_nearest, target);
}

static void flag_absence(ckpt_job *job, const gap *open, ckpt_entry *folder, const char *name)
{
    ckpt_arena *arena = ckpt_lasting(job);
    ckpt_finding *finding;
    if (open->count == 0)
        finding = ckpt_flag(job, CKPT_MISSING, ckpt_absent(folder, name), "there is no signature");
    else
        finding = ckpt_flag(
            job, CKPT_MISSING, ckpt_absent(folder, name), "no signature by this key covers %s%s%s",
            ckpt_entry_path(arena, open->first), open->count > 1 ? " and " : "",
            open->count > 1 ? ckpt_count_text(open->count - 1, "other file").text : "");
    ckpt_advise(job, finding, "get the signature from the signer%s",
                ckpt_is_local(folder) ? ", or sign with ckptcheck seal --key" : "");
}

/* Not a record, and of no entry, so that neither --exclude nor an excused folder can hide it. */
static void describe_gap(ckpt_job *job, void *context)
{
    static const ckpt_format lacking = {CKPT_SIGNATURE_FORMAT, .stage = CKPT_STAGE_FILE};
    const gap *open = context;
    ckpt_arena *arena = ckpt_lasting(job);
    job->format = &lacking;
    bool is_folder = ckpt_is_folder(open->model);
    ckpt_entry *folder = is_folder ? open->model : open->model->parent;
    const char *name = is_folder ? CKPT_SIGNATURE_NAME
                                 : ckpt_arena_printf(arena, "%s" CKPT_SIGNATURE_SUFFIX, open->name);
    candidates found = find_candidates(job, open->model, open->name);
    bool is_explained = found.files.count && !read_bundle(job, found.files.items[0]) &&
                        found.own_count && ckpt_error_count(job, NULL);
    job->subject.name = is_explained ? ckpt_entry_path(arena, found.files.items[0])
                                     : ckpt_entry_path_in(arena, folder, name);
    if (!is_explained)
        flag_absence(job, open, folder, name);
}

typedef struct {
    const ckpt_trust *trust;
    ckpt_survey *survey;
    CKPT_LIST(gap) gaps;
    ckpt_map index; /* into `gaps`, by the address of each entry that a gap starts at */
} gap_finder;

static void start_gap(gap_finder *self, ckpt_entries entries, const char *name)
{
    ckpt_arena *arena = &self->survey->arena;
    if (!CKPT_PUSH(arena, &self->gaps, (gap){entries.items[0], name}))
        return;
    CKPT_EACH (entry, &entries) {
        ckpt_map_value *value = ckpt_map_put_number(arena, &self->index, (uintptr_t)*entry, NULL);
        if (value)
            value->number = self->gaps.count - 1;
    }
}

static bool starts_gap(const gap_finder *self, const ckpt_entry *entry)
{
    return ckpt_map_get_number(&self->index, (uintptr_t)entry) != NULL;
}

/* A folder whose own signature was refused gets its own finding, which says why. */
static bool has_refused_signature(const gap_finder *self, ckpt_entry *entry)
{
    ckpt_entry *file = NULL;
    return ckpt_is_folder(entry) && ckpt_entry_child(entry, CKPT_SIGNATURE_NAME, &file) == 0 &&
           file && !ckpt_trust_covers(self->trust, file);
}

static void count_file(gap_finder *self, ckpt_entry *file)
{
    bool is_covered = ckpt_trust_covers(self->trust, file);
    if (is_covered && ckpt_needs_no_signature(file->name))
        return;
    for (const ckpt_entry *above = file; above && self->gaps.count; above = above->parent) {
        const ckpt_map_value *found = ckpt_map_get_number(&self->index, (uintptr_t)above);
        if (!found)
            continue;
        gap *open = &self->gaps.items[found->number];
        open->has_files = true;
        if (is_covered)
            continue;
        open->first = open->count++ ? open->first : file;
        is_covered = true; /* the innermost alone counts it */
    }
}

static void report_gaps(void *context, ckpt_survey *survey)
{
    const ckpt_trust *trust = context;
    if (trust->is_incomplete)
        return;
    gap_finder self = {trust, survey};
    CKPT_EACH (target, &survey->targets)
        start_gap(&self, target->entries, name_of(survey, target));
    CKPT_EACH (entry, &survey->wanted) {
        bool is_outermost = !ckpt_is_wanted((*entry)->parent) &&
                            !ckpt_map_get_number(&trust->signatures, (uintptr_t)*entry);
        if (!starts_gap(&self, *entry) && (is_outermost || has_refused_signature(&self, *entry)))
            start_gap(&self, (ckpt_entries){entry, 1}, (*entry)->name);
    }
    CKPT_EACH (entry, &survey->wanted)
        if ((*entry)->stat.kind != CKPT_KIND_FOLDER)
            count_file(&self, *entry);
    CKPT_EACH (open, &self.gaps)
        if (open->count ||
            (!open->has_files && !ckpt_map_get_number(&trust->answered, (uintptr_t)open->model)))
            ckpt_survey_inspect(survey, open->model, describe_gap, open);
}

static const char *read_keys(ckpt_trust *trust, const ckpt_options *options)
{
    if (options->flags[CKPT_FLAG_QUICK])
        return "a signature cannot be verified with --quick, which reads no payload";
    CKPT_EACH (path, &options->rules[CKPT_RULE_KEY]) {
        const char *error_text = NULL;
        if (!CKPT_PUSH(&trust->arena, &trust->keys, NULL))
            return "there is not enough memory to read the keys";
        trust->keys.items[trust->keys.count - 1] =
            ckpt_key_read_public(&trust->arena, *path, &error_text);
        if (error_text)
            return error_text;
    }
    return NULL;
}

static void release(void *context, ckpt_run *run)
{
    ckpt_trust *trust = context;
    if (trust->arena.state != CKPT_ARENA_OK)
        ckpt_run_stop(run, CKPT_ERROR_MEMORY);
    CKPT_EACH (key, &trust->keys)
        ckpt_key_free(*key);
    pthread_mutex_destroy(&trust->lock);
    ckpt_arena_release(&trust->arena);
}

bool ckpt_signatures_start(ckpt_listener *self, ckpt_run *run)
{
    if (run->options->rules[CKPT_RULE_KEY].count == 0)
        return true;
    ckpt_trust *trust = CKPT_NEW(&run->report->arena, ckpt_trust);
    if (!trust)
        return false;
    ckpt_arena_init(&trust->arena, run->options->heap, CKPT_UNKNOWN);
    pthread_mutex_init(&trust->lock, NULL);
    *self = (ckpt_listener){trust, .walked = choose_signatures, .surveyed = report_gaps,
                            .finish = release};
    const char *error_text = read_keys(trust, run->options);
    if (error_text) {
        run->report->misses_target = true;
        ckpt_run_say(run, &run->report->complaints, "%s", error_text);
        return false;
    }
    ckpt_run_demand(run, &ckpt_format_signature);
    run->shared.settings.trust = trust;
    return true;
}
