/* Follows the check: chooses the files, and digests each in the scan of the artifact that has it.
 */
#include "check/onlooker.h"
#include "check/secrets.h"
#include "repair/seal/digest.h"
#include "repair/seal/sealing.h"

#define USUAL_BLOCK (64 * CKPT_KIB)
#define USUAL_GROUP CKPT_GIB

enum {
    ENOUGH_BLOCKS = 2048,          /* for a burst to be spread over many stripes */
    MOST_BLOCKS = 4 * 1024 * 1024, /* so that the CRCs take little memory */
    PADDING_SHARE = 8,             /* parity counts a file's last block as a full one */
};

typedef struct {
    ckpt_sealing *sealing;
    pthread_mutex_t lock; /* over the sealing and the rest of this */
    ckpt_entry *folder;
    const char *replaced[3]; /* names in that folder which are about to be written */
    CKPT_LIST(ckpt_file_digest *) files;
    ckpt_map by_entry;
} reading;

static ckpt_file_digest *digest_for(const reading *read, const ckpt_entry *entry)
{
    const ckpt_map_value *value = ckpt_map_get_number(&read->by_entry, (uintptr_t)entry);
    return value ? value->pointer : NULL;
}

/* NULL for an entry that is not below the folder. */
static const char *path_below(ckpt_arena *arena, const ckpt_entry *folder, const ckpt_entry *entry)
{
    char outer[PATH_MAX], inner[PATH_MAX];
    if (ckpt_entry_store_path(folder, NULL, outer) || ckpt_entry_store_path(entry, NULL, inner))
        return NULL;
    return ckpt_arena_string(arena, ckpt_path_below(outer, inner));
}

/* Sealing these would let one seal's renewal damage another. */
static bool is_ours(const reading *read, ckpt_job *job, ckpt_entry *file)
{
    for (size_t i = 0; file->parent == read->folder && i < CKPT_COUNT(read->replaced); i++)
        if (ckpt_text_is(read->replaced[i], file->name))
            return true;
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    bool is_seal = ckpt_is_seal(job, file);
    ckpt_frame_leave(job);
    return is_seal || ckpt_names_sidecar(file->name);
}

static void add_file(reading *read, ckpt_job *job, ckpt_entry *file)
{
    ckpt_sealing *sealing = read->sealing;
    if (!ckpt_is_file(file) || digest_for(read, file) || is_ours(read, job, file))
        return;
    const char *path = path_below(&sealing->arena, read->folder, file);
    ckpt_file_digest *digest = path ? CKPT_NEW(&sealing->arena, ckpt_file_digest) : NULL;
    ckpt_map_value *value =
        digest ? ckpt_map_put_number(&sealing->arena, &read->by_entry, (uintptr_t)file, NULL)
               : NULL;
    if (!path && ckpt_is_wanted(file))
        ckpt_sealing_fail(sealing, "the path of %s is too long", file->name);
    if (!value || !CKPT_PUSH(&sealing->arena, &read->files, digest))
        return;
    value->pointer = digest;
    digest->entry = file;
    digest->sealed = (ckpt_sealed_file){
        path, file->stat.size, sealing->how->flags[CKPT_SEAL_FAST] ? 0 : CKPT_SEALED_SHA256,
        .seal = &sealing->seal};
    sealing->size += file->stat.size;
}

static uint32_t choose_block_size(const reading *read)
{
    uint64_t total = read->sealing->size, size = USUAL_BLOCK;
    while (size > CKPT_LEAST_BLOCK &&
           (total / size < ENOUGH_BLOCKS || read->files.count * size / 2 > total / PADDING_SHARE))
        size /= 2;
    while (size < CKPT_MOST_BLOCK && total / size > MOST_BLOCKS)
        size *= 2;
    return (uint32_t)size;
}

static void lay_out(reading *read)
{
    ckpt_seal *seal = &read->sealing->seal;
    const ckpt_seal_options *how = read->sealing->how;
    if (seal->block_size)
        return;
    seal->block_size = choose_block_size(read);
    seal->group_blocks =
        (uint32_t)((how->group_size ? how->group_size : USUAL_GROUP) / seal->block_size);
}

/* The old seal tells damage from a newer save, which a list of hashes or a signature cannot. */
static void set_old_records_aside(const reading *read, ckpt_job *job)
{
    bool is_forced = read->sealing->how->flags[CKPT_SEAL_FORCE];
    bool has_seal = ckpt_child(job, read->folder, read->replaced[0]) != NULL;
    for (size_t i = is_forced ? 0 : 1; (is_forced || has_seal) && i < CKPT_COUNT(read->replaced);
         i++) {
        ckpt_entry *old =
            read->replaced[i] ? ckpt_child(job, read->folder, read->replaced[i]) : NULL;
        if (old)
            ckpt_mark_entry(old, CKPT_MARK_TAKEN);
    }
}

static void name_outputs(reading *read, const ckpt_survey *survey)
{
    ckpt_sealing *sealing = read->sealing;
    ckpt_arena *arena = &sealing->arena;
    const char *name = ckpt_path_name(ckpt_path_trim(arena, sealing->target));
    bool is_folder;
    read->folder = ckpt_survey_home(survey, &is_folder);
    char path[PATH_MAX];
    if (ckpt_entry_store_path(read->folder, NULL, path) != 0)
        ckpt_sealing_fail(sealing, "the path of %s is too long", sealing->target);
    else
        sealing->folder = ckpt_arena_string(arena, path);
    sealing->model = (ckpt_model){ckpt_entry_path(arena, read->folder), is_folder ? NULL : name};
    sealing->seal_name =
        is_folder ? CKPT_SEAL_NAME : ckpt_arena_printf(arena, "%s" CKPT_SEAL_SUFFIX, name);
    read->replaced[0] = sealing->seal_name;
    read->replaced[2] = sealing->key ? ckpt_signature_name(arena, &sealing->model) : NULL;
}

static void on_walked(void *context, ckpt_survey *survey)
{
    reading *read = context;
    if (survey->depth || survey->targets.count == 0)
        return;
    name_outputs(read, survey);
    ckpt_job job;
    ckpt_survey_start_job(survey, &job);
    ckpt_frame frame;
    ckpt_frame_enter(&job, &frame);
    ckpt_sealing_recall(read->sealing, &job, read->folder);
    read->replaced[1] = read->sealing->writes_sums ? CKPT_SUMS_NAME : NULL;
    set_old_records_aside(read, &job);
    ckpt_frame_leave(&job);
    CKPT_EACH (entry, &survey->wanted)
        add_file(read, &job, *entry);
    ckpt_survey_give_up(&job, read->folder);
    ckpt_job_release(&job);
}

static unsigned flags_of_role(ckpt_role role)
{
    if (role == CKPT_ROLE_CACHE || role == CKPT_ROLE_LITTER)
        return CKPT_SEALED_RENEWABLE | CKPT_SEALED_DISPENSABLE;
    return role == CKPT_ROLE_POINTER ? CKPT_SEALED_RENEWABLE : 0;
}

static void on_described(void *context, ckpt_job *job)
{
    reading *read = context;
    if (job->survey->depth || !read->folder)
        return;
    ckpt_secrets_note_artifact(job);
    pthread_mutex_lock(&read->lock);
    /* A file stands for its artifact, with the shards or external data that it names. */
    bool adds_files = read->sealing->model.name && !read->sealing->seal.block_size &&
                      job->format->stage != CKPT_STAGE_RECORD;
    for (size_t i = 0; adds_files && i < job->members.count; i++)
        if (!flags_of_role(job->members.items[i].role))
            add_file(read, job, job->members.items[i].entry);
    lay_out(read);
    CKPT_EACH (member, &job->members) {
        ckpt_file_digest *digest = digest_for(read, member->entry);
        if (!digest || digest->block_crcs)
            continue;
        digest->sealed.flags |= flags_of_role(member->role);
        ckpt_file_digest_begin(digest, job, &read->sealing->arena);
    }
    pthread_mutex_unlock(&read->lock);
}

static unsigned flags_of_values(const ckpt_job *job)
{
    if (ckpt_job_has_flag(job, CKPT_FLAG_NO_VALUES) || ckpt_tensor_count(job) == 0)
        return 0;
    CKPT_EACH (finding, &job->findings) {
        ckpt_code code = (*finding)->code;
        if (code == CKPT_NAN || code == CKPT_INF || code == CKPT_ZEROS || code == CKPT_UNSUPPORTED)
            return CKPT_SEALED_VALUES_SCANNED;
    }
    return CKPT_SEALED_VALUES_SCANNED | CKPT_SEALED_VALUES_CLEAN;
}

static void on_concluded(void *context, ckpt_job *job)
{
    reading *read = context;
    unsigned flags = flags_of_values(job);
    pthread_mutex_lock(&read->lock);
    CKPT_EACH (finding, &job->findings) {
        bool is_nan = (*finding)->code == CKPT_NAN && (*finding)->entry;
        ckpt_file_digest *digest =
            is_nan ? digest_for(read, ckpt_stored_file((*finding)->entry)) : NULL;
        if (digest)
            digest->sealed.flags |= CKPT_SEALED_NAN;
    }
    CKPT_EACH (member, &job->members) {
        ckpt_file_digest *digest = digest_for(read, member->entry);
        if (!digest || digest->reader != job)
            continue;
        digest->sealed.flags |= flags;
        digest->reader = NULL;
    }
    pthread_mutex_unlock(&read->lock);
}

static void drop_secrets(reading *read, ckpt_survey *survey)
{
    ckpt_sealing *sealing = read->sealing;
    ckpt_entries files = {0};
    CKPT_EACH (digest, &read->files)
        (void)CKPT_PUSH(&survey->arena, &files, (*digest)->entry);
    ckpt_secrets secrets = ckpt_secrets_find(survey, files);
    size_t kept = 0;
    CKPT_EACH (digest, &read->files) {
        const ckpt_sealed_file *sealed = &(*digest)->sealed;
        if (!ckpt_secret_of(&secrets, (*digest)->entry)) {
            read->files.items[kept++] = *digest;
            continue;
        }
        sealing->size -= sealed->size;
        ckpt_map_put(&sealing->arena, &sealing->model.left_out, ckpt_bytes_of(sealed->path), NULL);
    }
    read->files.count = kept;
    ckpt_secrets_publish(&secrets, survey, "it is not sealed");
}

static void read_unrecognised(reading *read, ckpt_survey *survey)
{
    ckpt_job job;
    ckpt_survey_start_job(survey, &job);
    CKPT_EACH (digest, &read->files)
        if (!(*digest)->block_crcs)
            ckpt_file_digest_begin(*digest, &job, &read->sealing->arena);
    ckpt_scan_unclaimed(&job, read->folder);
    ckpt_job_release(&job);
}

static void finish_file(ckpt_sealing *sealing, ckpt_file_digest *digest)
{
    const ckpt_stat *was = &digest->entry->stat;
    ckpt_stat now;
    int error = ckpt_entry_restat(digest->entry, NULL, &now);
    const char *problem = NULL;
    if (error)
        problem = ckpt_arena_string(&sealing->arena, ckpt_errno_text(error).text);
    else if (!ckpt_stat_is_same_file(was, &now))
        problem = "it changed while it was read";
    else if (!ckpt_file_digest_finish(digest))
        problem = "it could not be read to its end";
    if (problem && !sealing->failure)
        ckpt_sealing_fail(sealing, "%s was not sealed: %s: %s", sealing->target,
                          ckpt_entry_path(&sealing->arena, digest->entry), problem);
}

static void on_surveyed(void *context, ckpt_survey *survey)
{
    reading *read = context;
    if (survey->depth || !read->folder || survey->run->error)
        return;
    drop_secrets(read, survey);
    lay_out(read);
    read_unrecognised(read, survey);
    CKPT_EACH (digest, &read->files)
        finish_file(read->sealing, *digest);
    /* Files of no known format are worth sealing too. */
    CKPT_EACH (entry, &survey->targets.items[0].entries)
        if (read->files.count)
            ckpt_mark_entry(*entry, CKPT_MARK_YIELDED);
}

static void judge_report(ckpt_sealing *sealing, bool has_files)
{
    bool has_trouble = sealing->report->complaints.count > 0;
    CKPT_EACH (artifact, &sealing->report->artifacts)
        CKPT_EACH (finding, &artifact->findings)
            has_trouble |= finding->severity == CKPT_TROUBLE;
    if (ckpt_report_exit_status(sealing->report) == 1) {
        sealing->failure = NULL;
        ckpt_sealing_fail(sealing, "%s was not sealed: it did not pass the check", sealing->target);
        sealing->exit_status = 1;
    } else if (has_trouble) {
        ckpt_sealing_fail(sealing, "%s was not sealed: it could not be checked", sealing->target);
    } else if (!has_files) {
        ckpt_sealing_fail(sealing, "%s holds no file to seal", sealing->target);
    }
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const ckpt_sealed_file *)a)->path, ((const ckpt_sealed_file *)b)->path);
}

static void gather(const reading *read, ckpt_seal *seal)
{
    seal->files = ckpt_arena_array(&read->sealing->arena, read->files.count, sizeof *seal->files);
    if (!seal->files)
        return;
    CKPT_EACH (digest, &read->files)
        seal->files[seal->file_count++] = (*digest)->sealed;
    qsort(seal->files, seal->file_count, sizeof *seal->files, compare_paths);
    ckpt_seal_number_blocks(seal);
    seal->parity_percent = ckpt_sealing_parity_percent(read->sealing);
}

void ckpt_sealing_read(ckpt_sealing *sealing)
{
    reading read = {sealing};
    pthread_mutex_init(&read.lock, NULL);
    ckpt_options options = *sealing->options;
    options.observer = (ckpt_observer){&read, .walked = on_walked, .described = on_described,
                                       .concluded = on_concluded, .surveyed = on_surveyed};
    options.rules[CKPT_RULE_PYTHON].count = options.rules[CKPT_RULE_KEY].count = 0;
    sealing->error = ckpt_check(&options, &sealing->target, 1, &sealing->report);
    pthread_mutex_destroy(&read.lock);
    if (!sealing->error)
        judge_report(sealing, read.files.count > 0);
    if (ckpt_sealing_goes_on(sealing))
        gather(&read, &sealing->seal);
}
