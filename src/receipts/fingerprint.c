/* What a receipt rests on, and where it is kept. */
#include "common/shards.h"
#include "receipts/receipt.h"
#include "store/remote/remote.h"

/*
 * A write within the same tick of the file system's clock leaves the ctime as it is. Where that
 * has no fraction of a second, as on Lustre and FAT, a tick may take two seconds.
 */
#define FINE_TICK (50 * CKPT_MILLISECOND)
#define COARSE_TICK (2 * CKPT_SECOND + FINE_TICK)

static void add_number(uint64_t *hash, uint64_t number)
{
    uint8_t bytes[sizeof number];
    ckpt_store_le(bytes, number, sizeof bytes);
    *hash = ckpt_crc64_update(*hash, (ckpt_bytes){bytes, sizeof bytes});
}

static void add_bytes(uint64_t *hash, const uint8_t *data, size_t size)
{
    add_number(hash, size);
    if (data && size)
        *hash = ckpt_crc64_update(*hash, (ckpt_bytes){data, size});
}

static void add_text(uint64_t *hash, const char *text)
{
    add_bytes(hash, (const uint8_t *)text, text ? strlen(text) : 0);
}

uint64_t ckpt_scope_of(const ckpt_options *options, const char *destination)
{
    /* Every option counts, but for these. */
    static const bool idle_flags[CKPT_FLAG_COUNT] = {
        [CKPT_FLAG_INSTANCE_CREDENTIALS] = true, [CKPT_FLAG_MOSTLY_RECOGNISED] = true};
    static const bool idle_numbers[CKPT_NUMBER_COUNT] = {[CKPT_NUMBER_THREADS] = true,
                                                         [CKPT_NUMBER_SETTLE_MS] = true,
                                                         [CKPT_NUMBER_MAX_RATE] = true,
                                                         [CKPT_NUMBER_INTERVAL_MS] = true,
                                                         [CKPT_NUMBER_OLDER_THAN_MS] = true};
    static const bool idle_rules[CKPT_RULE_COUNT] = {
        [CKPT_RULE_REQUIRE] = true, [CKPT_RULE_PYTHON] = true, [CKPT_RULE_WATCH_NAME] = true};
    uint64_t hash = 0;
    for (size_t i = 0; i < CKPT_FLAG_COUNT; i++)
        add_number(&hash, !idle_flags[i] && options->flags[i]);
    for (size_t i = 0; i < CKPT_NUMBER_COUNT; i++)
        add_number(&hash, idle_numbers[i] ? 0 : options->numbers[i]);
    for (size_t i = 0; i < CKPT_RULE_COUNT; i++) {
        add_number(&hash, idle_rules[i] ? 0 : options->rules[i].count);
        for (size_t j = 0; !idle_rules[i] && j < options->rules[i].count; j++)
            add_text(&hash, options->rules[i].items[j]);
    }
    add_number(&hash, options->denied_warnings);
    add_text(&hash, destination);
    return hash;
}

/* Another release may find what this one does not. */
static ckpt_evidence begin(void)
{
    ckpt_evidence evidence = {0};
    add_text(&evidence.hash, CKPT_VERSION);
    return evidence;
}

static void add_object(ckpt_evidence *evidence, const ckpt_entry *file)
{
    char path[PATH_MAX];
    ckpt_object object = {0};
    if (ckpt_entry_store_path(file, NULL, path) != 0 ||
        ckpt_remote_object(file->tree->store, path, false, &object, NULL) != 0 || !object.version)
        evidence->settled = INT64_MAX;
    add_text(&evidence->hash, object.version);
    /* A listing and a request for one object may differ in how exactly they give its time. */
    add_number(&evidence->hash, (uint64_t)(object.mtime / CKPT_SECOND));
}

/* Without the device, whose number changes from host to host and from boot to boot. */
static void add_local_file(ckpt_evidence *evidence, const ckpt_stat *stat)
{
    add_number(&evidence->hash, stat->inode);
    add_number(&evidence->hash, (uint64_t)stat->mtime);
    add_number(&evidence->hash, (uint64_t)stat->ctime);
    bool has_identity = stat->inode && stat->ctime > 0 && stat->ctime < INT64_MAX - COARSE_TICK;
    int64_t tick = stat->ctime % CKPT_SECOND ? FINE_TICK : COARSE_TICK;
    int64_t settled = has_identity ? stat->ctime + tick : INT64_MAX;
    evidence->settled = settled > evidence->settled ? settled : evidence->settled;
}

static void add_entry(ckpt_evidence *evidence, const ckpt_entry *entry)
{
    add_text(&evidence->hash, entry->name);
    add_number(&evidence->hash, entry->stat.kind);
    if (!ckpt_is_file(entry))
        return;
    add_number(&evidence->hash, entry->stat.size);
    if (ckpt_remote_service(entry->tree->store))
        add_object(evidence, entry);
    else
        add_local_file(evidence, &entry->stat);
}

static void add_extent(uint64_t *hash, const ckpt_extent *extent)
{
    add_number(hash, extent->offset);
    add_number(hash, extent->size);
    add_number(hash, (uint64_t)extent->crc_kind << 32 | extent->crc);
    add_bytes(hash, extent->hash, extent->hash_kind ? ckpt_hash_size(extent->hash_kind) : 0);
    add_text(hash, extent->tensor && extent->tensor->dtype ? extent->tensor->dtype->name : NULL);
}

/* By what they say, since a record is written anew whenever any of its files changes. */
static void add_expectations(uint64_t *hash, const ckpt_entry *file)
{
    uint64_t sum = 0; /* records are described in any order */
    for (const ckpt_expectation *each = file->expected; each; each = each->next) {
        uint64_t own = 0;
        add_text(&own, each->record->format->name);
        add_extent(&own, &(ckpt_extent){.size = each->size,
                                        .crc = each->crc,
                                        .crc_kind = each->crc_kind,
                                        .hash = each->hash,
                                        .hash_kind = each->hash_kind});
        if (each->block_size)
            add_bytes(&own, each->block_crcs,
                      (each->size + each->block_size - 1) / each->block_size * sizeof each->crc);
        for (size_t i = 0; i < each->piece_count; i++)
            add_extent(&own, &each->pieces[i]);
        sum += own;
    }
    add_number(hash, sum);
}

ckpt_evidence ckpt_evidence_of_job(const ckpt_job *job)
{
    ckpt_evidence evidence = begin();
    add_number(&evidence.hash, ckpt_job_is_downgraded(job));
    CKPT_EACH (member, &job->members) {
        add_entry(&evidence, member->entry);
        add_number(&evidence.hash, member->role);
        add_expectations(&evidence.hash, member->entry);
    }
    uint64_t slots = 0, findings = 0; /* in any order */
    CKPT_EACH (slot, &job->slots) {
        uint64_t own = slot->member;
        add_extent(&own, &slot->extent);
        slots += own;
    }
    CKPT_EACH (finding, &job->findings) {
        uint64_t own = (uint64_t)(*finding)->code << 8 | (*finding)->severity;
        add_text(&own, (*finding)->item);
        add_text(&own, (*finding)->file ? ckpt_path_name((*finding)->file) : NULL);
        findings += own;
    }
    add_number(&evidence.hash, slots);
    add_number(&evidence.hash, findings);
    return evidence;
}

ckpt_evidence ckpt_evidence_of_file(const ckpt_entry *file)
{
    ckpt_evidence evidence = begin();
    add_entry(&evidence, file);
    return evidence;
}

/* The one thing outside an archive that its reader looks at: the first shard speaks for its set. */
static void add_shard_set(uint64_t *hash, ckpt_job *job, ckpt_entry *file)
{
    ckpt_shard_name name;
    ckpt_frame frame;
    ckpt_frame_enter(job, &frame);
    ckpt_entries set = ckpt_shard_set(job, file, 1);
    if (ckpt_shard_name_parse(file->name, &name) && set.count && set.items[0] == file) {
        set = ckpt_shard_set(job, file, SIZE_MAX);
        add_number(hash, ckpt_is_wanted(file->parent));
        CKPT_EACH (shard, &set) {
            add_text(hash, (*shard)->name);
            add_number(hash, ckpt_is_wanted(*shard));
        }
    }
    ckpt_frame_leave(job);
}

ckpt_evidence ckpt_evidence_of_archive(ckpt_job *job)
{
    ckpt_entry *file = job->subject.entry;
    ckpt_evidence evidence = ckpt_evidence_of_file(file);
    add_number(&evidence.hash, ckpt_job_is_downgraded(job));
    add_expectations(&evidence.hash, file);
    add_shard_set(&evidence.hash, job, file);
    return evidence;
}

/* NULL if it has none. */
static const char *real_path(ckpt_arena *arena, const ckpt_entry *folder)
{
    const ckpt_store *store = folder->tree->store;
    char path[PATH_MAX], resolved[PATH_MAX];
    if (ckpt_remote_service(store))
        return ckpt_entry_path(arena, folder);
    if (!store->is_live || ckpt_entry_store_path(folder, NULL, path) != 0)
        return NULL;
    for (const ckpt_entry *above = folder; above; above = above->parent)
        if (above->stat.is_link)
            return ckpt_arena_string(arena, realpath(path, resolved));
    return ckpt_arena_string(arena, path[0] ? path : "/");
}

static bool has_child(void *folder, const char *name)
{
    ckpt_entry *child = NULL;
    return ckpt_text_is(name, ".") || ckpt_entry_child(folder, name, &child) != 0 || child;
}

static ckpt_ledger_key key_in(ckpt_arena *arena, ckpt_entry *folder, const char *name,
                              const char *anchor, uint64_t scope)
{
    if (!folder)
        return (ckpt_ledger_key){0};
    bool is_remote = ckpt_remote_service(folder->tree->store) != NULL;
    return (ckpt_ledger_key){real_path(arena, folder),     name,  scope, anchor,
                             is_remote ? has_child : NULL, folder};
}

ckpt_ledger_key ckpt_key_of_file(ckpt_arena *arena, const ckpt_entry *file, uint64_t scope)
{
    return key_in(arena, file->parent, file->name, file->name, scope);
}

ckpt_ledger_key ckpt_key_of_job(ckpt_arena *arena, const ckpt_job *job, uint64_t scope)
{
    const ckpt_subject *subject = &job->subject;
    add_text(&scope, job->format->name);
    if (!subject->entry)
        return (ckpt_ledger_key){0};
    if (ckpt_text_is(subject->name, "."))
        return key_in(arena, subject->folder, ".", ".", scope);
    if (ckpt_is_folder(subject->entry) && ckpt_text_is(subject->name, subject->entry->name))
        return key_in(arena, subject->entry, ".", ".", scope);
    return key_in(arena, subject->folder, subject->name, subject->entry->name, scope);
}
