/*
 * OpenSSF Model Signing 1.0 (https://github.com/ossf/model-signing-spec), signed with a key:
 *
 *     Sigstore bundle > DSSE envelope > in-toto statement > a name and a hash for each file
 *
 * Once one of the user's keys has verified it, it speaks for every file; for a check without keys,
 * see signature_digests.c. Certificates, transparency logs and timestamps are not looked at. It
 * holds no sizes, so a cut file looks like any other change.
 */
#include "formats.h"
#include "reader/job.h"
#include "seal/signature_bundle.h"

typedef struct {
    ckpt_entry *entry;
    const ckpt_resource *shards;
    size_t shard_count;
    _Atomic bool was_compared, differs;
} signed_file;

typedef struct {
    ckpt_job *job;
    ckpt_trust *trust;
    ckpt_entry *file;
    ckpt_statement statement;
    ckpt_entry *root; /* the model: a folder, or its one file */
    CKPT_LIST(signed_file *) files;
    ckpt_map known; /* by address: what it lists or leaves out, and the folders on the way */
    ckpt_entries extras;
} signature;

typedef enum { UNKNOWN, ON_THE_WAY, ACCOUNTED_FOR } standing;

static bool has(const ckpt_map *set, const ckpt_entry *entry)
{
    return ckpt_map_get_number(set, (uintptr_t)entry) != NULL;
}

static void enter(signature *self, ckpt_map *set, const ckpt_entry *entry)
{
    pthread_mutex_lock(&self->trust->lock);
    ckpt_map_value *value = ckpt_map_put_number(&self->trust->arena, set, (uintptr_t)entry, NULL);
    if (value)
        value->pointer = self;
    pthread_mutex_unlock(&self->trust->lock);
}

static standing standing_of(const signature *self, const ckpt_entry *entry)
{
    const ckpt_map_value *value = ckpt_map_get_number(&self->known, (uintptr_t)entry);
    return value ? (standing)value->number : UNKNOWN;
}

static void set_standing(signature *self, const ckpt_entry *entry, standing new_standing)
{
    ckpt_map_value *value =
        ckpt_map_put_number(ckpt_lasting(self->job), &self->known, (uintptr_t)entry, NULL);
    if (value)
        value->number = new_standing;
}

static const char *stem_of(const signature *self)
{
    ckpt_bytes name = ckpt_bytes_of(self->file->name);
    name.size -= strlen(CKPT_SIGNATURE_SUFFIX);
    return ckpt_arena_text(ckpt_scratch(self->job), name);
}

static bool has_usual_name(const signature *self)
{
    return ckpt_text_is(self->file->name, CKPT_SIGNATURE_NAME);
}

static bool is_of_one_file(const signature *self)
{
    return ckpt_text_is(self->statement.resources.items->name, CKPT_WHOLE_MODEL);
}

/* The subject is only a hint, since a model may be renamed. */
static const char *name_of_one_file(const signature *self)
{
    ckpt_entry *folder = self->file->parent;
    const char *subject = ckpt_path_name(self->statement.subject);
    if (!has_usual_name(self) && ckpt_child(self->job, folder, stem_of(self)))
        return stem_of(self);
    if (ckpt_child(self->job, folder, subject) || !has_usual_name(self))
        return subject;
    ckpt_entries siblings = ckpt_children(self->job, folder);
    CKPT_EACH (sibling, &siblings)
        if (ckpt_is_marked(*sibling, CKPT_MARK_TARGET) && *sibling != self->file)
            return (*sibling)->name;
    return subject;
}

static size_t count_present(const signature *self, ckpt_entry *folder)
{
    size_t count = 0;
    CKPT_EACH (resource, &self->statement.resources)
        count += ckpt_child(self->job, folder, resource->name) != NULL;
    return count;
}

/* The reference tool writes model.sig where it is run, which is often beside the folder. */
static ckpt_entry *find_folder(const signature *self)
{
    ckpt_entry *own = self->file->parent;
    ckpt_entry *namesake = ckpt_child(self->job, own, stem_of(self));
    if (ckpt_is_folder(namesake) && !has_usual_name(self) && count_present(self, namesake))
        return namesake;
    ckpt_entry *others[] = {ckpt_child(self->job, own, self->statement.subject), namesake};
    ckpt_entry *best = own;
    for (size_t i = 0; i < CKPT_COUNT(others); i++)
        if (ckpt_is_folder(others[i]) && count_present(self, others[i]) > count_present(self, best))
            best = others[i];
    return best;
}

static void flag_link(const signature *self, ckpt_entry *link)
{
    ckpt_advise(self->job,
                ckpt_flag(self->job, CKPT_INCONSISTENT, ckpt_in(link),
                          "it is a link, and the signature allows none"),
                "check a copy made with cp -rL, which has files in place of links");
}

static void note_path(signature *self, ckpt_entry *file)
{
    for (ckpt_entry *entry = file; entry && entry != self->root; entry = entry->parent) {
        if (entry->stat.is_link && !self->statement.allows_links && !standing_of(self, entry))
            flag_link(self, entry);
        set_standing(self, entry, entry == file ? ACCOUNTED_FOR : ON_THE_WAY);
    }
    enter(self, &self->trust->answered, file);
}

static void expect_file(signature *self, const ckpt_resource *shards, size_t count)
{
    ckpt_job *job = self->job;
    const char *name = is_of_one_file(self) ? name_of_one_file(self) : shards->name;
    ckpt_entry *entry = ckpt_child(job, self->root, name);
    if (!ckpt_is_file(entry)) {
        ckpt_require(job, self->root, name, CKPT_ROLE_DATA); /* says what is wrong with it */
        return;
    }
    note_path(self, entry);
    signed_file *file = CKPT_NEW(ckpt_lasting(job), signed_file);
    if (!file || !CKPT_PUSH(ckpt_lasting(job), &self->files, file))
        return;
    *file = (signed_file){entry, shards, count};
    if (count == 1)
        ckpt_expect(job, &(ckpt_expectation){.file = entry,
                                             .hash_kind = self->statement.hash_kind,
                                             .hash = shards->hash,
                                             .size = shards->end,
                                             .context = file});
}

static void expect_files(signature *self)
{
    const ckpt_resource *all = self->statement.resources.items;
    uint64_t files = 0;
    for (size_t first = 0, count; first < self->statement.resources.count;
         first += count, files++) {
        count = ckpt_shard_count(&self->statement, first);
        expect_file(self, &all[first], count);
    }
    ckpt_declare_count(self->job, files);
}

/* What a signature leaves out is not signed, so it cannot stand as a target. */
static void leave_out(signature *self, const char *path)
{
    ckpt_entry *entry = ckpt_child(self->job, self->root, path);
    if (!entry || entry == self->root)
        return;
    set_standing(self, entry, ACCOUNTED_FOR);
    if (!ckpt_is_marked(entry, CKPT_MARK_TARGET | CKPT_MARK_ABOVE))
        enter(self, &self->trust->answered, entry);
}

/* A link to one of the model's own folders adds no bytes to it. */
static bool repeats_a_folder(const ckpt_entry *link, ckpt_entries folders)
{
    CKPT_EACH (folder, &folders)
        if (link->stat.inode && link->stat.inode == (*folder)->stat.inode &&
            link->stat.device == (*folder)->stat.device)
            return true;
    return false;
}

static void find_extras(signature *self)
{
    ckpt_arena *scratch = ckpt_scratch(self->job);
    ckpt_entries folders = {0};
    ckpt_entries links = {0};
    (void)CKPT_PUSH(scratch, &folders, self->root);
    for (size_t i = 0; i < folders.count; i++) {
        ckpt_entries children = ckpt_children(self->job, folders.items[i]);
        CKPT_EACH (child, &children) {
            standing known = standing_of(self, *child);
            bool is_empty = ckpt_is_file(*child) && (*child)->stat.size == 0;
            if (known == ACCOUNTED_FOR || ckpt_is_marked(*child, CKPT_MARK_EXCLUDED) ||
                (is_empty && self->statement.is_sharded))
                continue;
            if (!ckpt_is_folder(*child))
                (void)CKPT_PUSH(ckpt_lasting(self->job), &self->extras, *child);
            else if ((*child)->stat.is_link && known != ON_THE_WAY)
                (void)CKPT_PUSH(scratch, &links, *child);
            else
                (void)CKPT_PUSH(scratch, &folders, *child);
        }
    }
    CKPT_EACH (link, &links)
        if (!self->statement.allows_links || !repeats_a_folder(*link, folders))
            (void)CKPT_PUSH(ckpt_lasting(self->job), &self->extras, *link);
}

/* Otherwise it is of some files in the folder, as for a prefix; even for one called "model". */
static bool is_of_whole_folder(const signature *self)
{
    bool is_of_prefix =
        self->statement.ignored.count == 0 && ckpt_text_is(self->statement.subject, stem_of(self));
    return !is_of_one_file(self) &&
           (self->root != self->file->parent || (has_usual_name(self) && !is_of_prefix));
}

static void survey_folder(signature *self)
{
    CKPT_EACH (path, &self->statement.ignored)
        leave_out(self, *path);
    for (const char *const *path = ckpt_git_paths; *path; path++)
        leave_out(self, *path);
    bool is_asked_for = ckpt_is_wanted(self->root) || ckpt_is_marked(self->file, CKPT_MARK_TARGET);
    if (is_asked_for && is_of_whole_folder(self)) {
        find_extras(self);
        enter(self, &self->trust->answered, self->root);
    }
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_trust *trust = ckpt_settings_of(job)->trust;
    if (!trust) {
        ckpt_describe_unverified(job, subject);
        return;
    }
    signature *self = CKPT_NEW(ckpt_lasting(job), signature);
    if (self && ckpt_read_bundle(job, subject->entry, &self->statement)) {
        *self = (signature){job, trust, subject->entry, self->statement};
        self->root = is_of_one_file(self) ? subject->folder : find_folder(self);
        enter(self, &trust->signatures, self->file);
        ckpt_take(job, self->file, CKPT_ROLE_INDEX);
        ckpt_declare_proven(job, self->file);
        expect_files(self);
        if (!is_of_one_file(self))
            survey_folder(self);
    } else {
        /* It may be none of our business. If files stay unsigned, the engine says why. */
        ckpt_disown(job);
    }
    if (ckpt_interrupted(job))
        trust->is_incomplete = true;
}

static void judge(ckpt_job *owner, const ckpt_comparison *comparison)
{
    signed_file *file = (signed_file *)comparison->expected->context;
    if (!ckpt_settings_of(owner)->trust) {
        ckpt_judge_unverified(owner, comparison);
        return;
    }
    if (comparison->scanned && !comparison->matches)
        file->differs = true;
    if (comparison->scanned)
        file->was_compared = true;
    ckpt_flag_mismatch(owner, comparison);
}

/* An expectation is of a whole file, so shards are the signature's own to read. */
static void add_shards(const signature *self, const signed_file *file)
{
    uint64_t size = file->shards[file->shard_count - 1].end;
    if (file->entry->stat.size > size)
        ckpt_flag(self->job, CKPT_CHECKSUM, ckpt_at(file->entry, size),
                  "it goes on after the %s that were signed", ckpt_count_text(size, "byte").text);
    ckpt_mark_entry(file->entry, CKPT_MARK_TAKEN);
    for (const ckpt_resource *shard = file->shards; shard < file->shards + file->shard_count;
         shard++)
        ckpt_add_extent(self->job, &(ckpt_extent){.file = file->entry,
                                                  .offset = shard->start,
                                                  .size = shard->end - shard->start,
                                                  .hash_kind = self->statement.hash_kind,
                                                  .hash = shard->hash});
}

/* Another artifact's findings can be softened, as a leftover's are. The signature's stand. */
static void recall_verdict(const signature *self, const signed_file *file)
{
    if (file->differs) {
        ckpt_take(self->job, file->entry, CKPT_ROLE_DATA);
        ckpt_flag(self->job, CKPT_CHECKSUM, ckpt_in(file->entry), "it is not what was signed");
    } else if (!file->was_compared && !ckpt_is_marked(file->entry, CKPT_MARK_ELSEWHERE)) {
        ckpt_flag(self->job, CKPT_UNREADABLE, ckpt_in(file->entry),
                  "it could not be compared with the signature");
    }
}

static bool needs_no_signature(const ckpt_trust *trust, const ckpt_entry *entry)
{
    return has(&trust->signatures, entry) ||
           (ckpt_is_file(entry) && ckpt_needs_no_signature(entry->name));
}

/* Completes a signature's record, once all other artifacts have been checked. */
static void settle(ckpt_job *job, const ckpt_entry *file)
{
    const ckpt_trust *trust = ckpt_settings_of(job)->trust;
    const ckpt_map_value *found = ckpt_map_get_number(&trust->signatures, (uintptr_t)file);
    if (!found)
        return;
    const signature *self = found->pointer;
    CKPT_EACH (each, &self->files) {
        ckpt_entry *entry = (*each)->entry;
        bool matters =
            ckpt_is_wanted(file) || ckpt_is_marked(entry, CKPT_MARK_WANTED | CKPT_MARK_REPORTED);
        if ((*each)->shard_count == 1 && ckpt_is_marked(entry, CKPT_MARK_ADOPTED))
            recall_verdict(self, *each);
        else if ((*each)->shard_count > 1 && matters &&
                 !ckpt_is_marked_above(entry, CKPT_MARK_EXCLUDED))
            add_shards(self, *each);
    }
    CKPT_EACH (extra, &self->extras)
        if (!needs_no_signature(trust, *extra))
            ckpt_advise(job,
                        ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(*extra),
                                  "it is not among the files that were signed"),
                        "move it out of the model, or sign the model anew");
    ckpt_flag(job, CKPT_REMARK, ckpt_in(self->file), "signed with the key whose fingerprint is %s",
              ckpt_key_fingerprint(self->statement.signer));
}

bool ckpt_trust_covers(const ckpt_trust *trust, const ckpt_entry *entry)
{
    for (const ckpt_entry *above = entry; above; above = above->parent)
        if (has(&trust->answered, above))
            return true;
    return needs_no_signature(trust, entry);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    const ckpt_trust *trust = ckpt_settings_of(job)->trust;
    bool is_ours = trust
                       ? has(&trust->consulted, entry)
                       : ckpt_is_file(entry) && ckpt_text_ends(entry->name, CKPT_SIGNATURE_SUFFIX);
    return (ckpt_bid){is_ours ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

/* A target may draw in files that lie beside it, as an index does its shards. */
static void flag_unsigned_members(const ckpt_trust *trust, ckpt_job *job)
{
    for (size_t i = 0; i < job->members.count && !trust->is_incomplete; i++) {
        ckpt_member member = job->members.items[i];
        if (member.role <= CKPT_ROLE_INDEX && ckpt_is_file(member.entry) &&
            !ckpt_is_wanted(member.entry) && !ckpt_trust_covers(trust, member.entry) &&
            !ckpt_is_marked_above(member.entry, CKPT_MARK_EXCLUDED))
            ckpt_advise(job,
                        ckpt_flag(job, CKPT_MISSING, ckpt_in(member.entry),
                                  "it is loaded with the target, but has no signature"),
                        "sign the folder that holds both");
    }
}

static void audit(ckpt_job *job)
{
    if (job->format == &ckpt_format_signature)
        settle(job, job->subject.entry);
    else if (job->depth == 0 && job->format->stage != CKPT_STAGE_RECORD)
        flag_unsigned_members(ckpt_settings_of(job)->trust, job);
}

const ckpt_format ckpt_format_signature = {
    CKPT_SIGNATURE_FORMAT,
    .stage = CKPT_STAGE_RECORD,
    .bid = bid,
    .describe = describe,
    .judge = judge,
    .audit = audit,
};
