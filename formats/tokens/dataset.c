#include "tokens/dataset.h"

#include "common/hub_folders.h"
#include "wire/json_pull.h"

enum { SHARDS_ASKED = 4 };

/* A merged index names the shards of inner folders, which keep their own indexes. */
typedef struct ckpt_merged_indexes {
    ckpt_entry *outermost;
    ckpt_entries inner_folders;
    ckpt_map visited; /* by address; a file has the CRC of the entry that it was checked against */
    ckpt_map absent;  /* by path */
} merged_indexes;

static bool has_telling_shard(ckpt_job *job, ckpt_entry *folder, const ckpt_dataset_kind *kind)
{
    ckpt_entries files = ckpt_children_from(job, folder, kind->shard_prefix);
    size_t asked = 0;
    CKPT_EACH (file, &files)
        if (ckpt_is_file(*file) && kind->is_shard_name((*file)->name) && asked++ < SHARDS_ASKED &&
            (!kind->shows_shard || kind->shows_shard(job, *file)))
            return true;
    return false;
}

static bool shows_index(ckpt_job *job, ckpt_entry *index, const ckpt_dataset_kind *kind)
{
    return ckpt_is_file(index) && kind->shows_index(ckpt_head(job, index));
}

/* Whether the shards in a folder that has no index may do without one. */
static bool needs_no_index(ckpt_job *job, ckpt_entry *folder)
{
    for (ckpt_entry *outer = folder->parent; ckpt_is_wanted(outer); outer = outer->parent)
        if (ckpt_child(job, outer, CKPT_DATASET_INDEX))
            return true;
    return ckpt_hub_is_download(job, folder);
}

ckpt_bid ckpt_dataset_bid_folder(ckpt_job *job, ckpt_entry *folder, const ckpt_dataset_kind *kind)
{
    ckpt_entry *index = ckpt_child(job, folder, CKPT_DATASET_INDEX);
    if (shows_index(job, index, kind))
        return (ckpt_bid){CKPT_BID_MAGIC};
    bool is_ours = has_telling_shard(job, folder, kind) && (index || !needs_no_index(job, folder));
    return (ckpt_bid){is_ours ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

ckpt_bid ckpt_dataset_bid_file(ckpt_job *job, ckpt_entry *file, const ckpt_dataset_kind *kind)
{
    bool is_index = ckpt_text_is(file->name, CKPT_DATASET_INDEX);
    if (!is_index && !kind->is_shard_name(file->name))
        return (ckpt_bid){CKPT_BID_NONE};
    ckpt_entry *index = is_index ? file : ckpt_child(job, file->parent, CKPT_DATASET_INDEX);
    if (!shows_index(job, index, kind))
        return (ckpt_bid){CKPT_BID_NONE};
    return (ckpt_bid){CKPT_BID_FINAL,
                      is_index || ckpt_is_wanted(index)
                          ? CKPT_DATASET_INDEX
                          : ckpt_arena_printf(ckpt_scratch(job), "%s*", kind->shard_prefix)};
}

static bool is_first_sight(ckpt_job *job, ckpt_map *seen, const ckpt_entry *entry)
{
    bool is_new = false;
    ckpt_map_put_number(ckpt_scratch(job), seen, (uintptr_t)entry, &is_new);
    return is_new;
}

/* Of all that an entry says but its paths, which is the same in a merged index and an inner one. */
static uint32_t crc_of(uint32_t crc, const ckpt_json *value)
{
    if (!ckpt_bytes_is(value->key, "basename"))
        crc = ckpt_crc32c(ckpt_crc32c(crc, value->key), value->text);
    CKPT_JSON_EACH (child, value)
        crc = crc_of(crc, child);
    return crc;
}

/* Whether no other index has said the same of the file, which need not be hashed twice then. */
static bool is_news(ckpt_dataset *dataset, ckpt_entry *file)
{
    bool is_new = false;
    ckpt_map_value *crc = ckpt_map_put_number(ckpt_scratch(dataset->job), &dataset->merged->visited,
                                              (uintptr_t)file, &is_new);
    if (is_new && crc)
        crc->number = dataset->entry_crc;
    return crc && (is_new || crc->number != dataset->entry_crc);
}

static void take_inner_folders(ckpt_job *job, merged_indexes *merged, ckpt_entry *folder)
{
    for (; folder != merged->outermost && is_first_sight(job, &merged->visited, folder);
         folder = folder->parent) {
        ckpt_take(job, folder, CKPT_ROLE_DATA);
        (void)CKPT_PUSH(ckpt_scratch(job), &merged->inner_folders, folder);
    }
}

static ckpt_entry *take_shard(ckpt_dataset *dataset, ckpt_entry *file, const char *path)
{
    ckpt_job *job = dataset->job;
    if (!file || ckpt_is_marked_above(file, CKPT_MARK_EXCLUDED) ||
        (!dataset->is_whole && !ckpt_is_wanted(file)) ||
        !is_first_sight(job, &dataset->seen, file) || !is_news(dataset, file))
        return NULL;
    if (dataset->has_foreign_shards && ckpt_is_file(file))
        return file;
    if (ckpt_is_file(file) && dataset->is_whole)
        take_inner_folders(job, dataset->merged, file->parent);
    return ckpt_require(job, dataset->folder, path, CKPT_ROLE_DATA);
}

static void flag_absent(const ckpt_dataset *dataset, const char *path)
{
    ckpt_job *job = dataset->job;
    if (!ckpt_path_stays_inside(path)) {
        ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_item(ckpt_in(dataset->index), path),
                  "this shard lies outside the dataset's folder, and is not followed there");
        return;
    }
    /* An inner index need not repeat what the merged one has missed. */
    const char *whole_path = ckpt_entry_path_in(ckpt_scratch(job), dataset->folder, path);
    bool is_new = false;
    ckpt_map_put(ckpt_scratch(job), &dataset->merged->absent, ckpt_bytes_of(whole_path), &is_new);
    if (dataset->is_cache || !is_new)
        return;
    ckpt_finding *finding = ckpt_flag(job, CKPT_MISSING, ckpt_absent(dataset->folder, path),
                                      "is absent, though " CKPT_DATASET_INDEX " lists it");
    if (dataset->is_download)
        ckpt_lower(finding, CKPT_WARNING);
    ckpt_advise(job, finding,
                "fetch or write the shard again; if this folder is a cache that the loader fills "
                "from a remote copy, pass --allow missing");
}

ckpt_shard_files ckpt_dataset_find(ckpt_dataset *dataset, const char *packed_path,
                                   const char *plain_path)
{
    ckpt_entry *packed =
        packed_path ? ckpt_child(dataset->job, dataset->folder, packed_path) : NULL;
    ckpt_entry *plain = ckpt_child(dataset->job, dataset->folder, plain_path);
    if (!packed && !plain && dataset->is_whole)
        flag_absent(dataset, packed_path ? packed_path : plain_path);
    packed = take_shard(dataset, packed, packed_path);
    return (ckpt_shard_files){packed, take_shard(dataset, plain, plain_path)};
}

bool ckpt_dataset_check_size(const ckpt_dataset *dataset, ckpt_entry *file, uint64_t size)
{
    uint64_t found = file->stat.size;
    if (found < size)
        ckpt_add_extent(dataset->job, &(ckpt_extent){.file = file, .size = size});
    else if (found > size)
        ckpt_flag(dataset->job, CKPT_INCONSISTENT, ckpt_over(file, size, found - size),
                  "it has %s, but " CKPT_DATASET_INDEX " says %s",
                  ckpt_count_text(found, "byte").text, ckpt_count_text(size, "").text);
    return found == size;
}

/*
 * The list may be too long to hold as a tree, and the settings come after it. So this pass keeps
 * all but the list, and says where that begins.
 */
static bool read_settings(ckpt_dataset *dataset, ckpt_cursor cursor, uint64_t *list_offset)
{
    ckpt_arena *arena = ckpt_scratch(dataset->job);
    ckpt_json_reader reader = ckpt_json_begin(&cursor, CKPT_JSON_PYTHON);
    ckpt_json *settings = CKPT_NEW(arena, ckpt_json);
    ckpt_json_token root, key, value;
    if (!settings)
        return false;
    *settings = (ckpt_json){.type = CKPT_JSON_OBJECT};
    dataset->settings = settings;
    bool is_object = ckpt_json_next(&reader, &root) && root.type == CKPT_JSON_OBJECT;
    for (const ckpt_json **last = &settings->first;
         is_object && ckpt_json_next(&reader, &key) && ckpt_json_next(&reader, &value);) {
        if (value.type == CKPT_JSON_ARRAY) {
            if (ckpt_json_token_is(&key, dataset->kind->list_key))
                *list_offset = value.offset;
            ckpt_json_skip(&reader, &value);
            continue;
        }
        const ckpt_json *tree = ckpt_json_subtree(&reader, &value, arena);
        ckpt_json *member = CKPT_NEW(arena, ckpt_json);
        if (!tree || !member)
            return false;
        *member = *tree;
        member->key = ckpt_json_token_text(&key, arena);
        *last = member;
        last = &member->next;
    }
    return ckpt_json_finish(&reader) &&
           (*list_offset || ckpt_fault_set(cursor.fault, CKPT_FAULT_MALFORMED, 0,
                                           "it has no list of the dataset's files"));
}

static bool read_list(ckpt_dataset *dataset, ckpt_cursor cursor)
{
    ckpt_json_reader reader = ckpt_json_begin(&cursor, CKPT_JSON_PYTHON);
    ckpt_json_token token;
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, ckpt_scratch(dataset->job));
    dataset->arena = &arena;
    bool is_sound = ckpt_json_next(&reader, &token);
    while (is_sound && ckpt_json_next(&reader, &token)) {
        const ckpt_json *shard = ckpt_json_subtree(&reader, &token, &arena);
        dataset->entry_crc = shard ? crc_of(0, shard) : 0;
        is_sound = shard && !ckpt_interrupted(dataset->job) &&
                   (dataset->kind->describe_shard(dataset, shard) ||
                    ckpt_fault_set(cursor.fault, CKPT_FAULT_MALFORMED, token.offset,
                                   "this entry lacks a valid name, size, count or hash"));
        ckpt_arena_release(&arena);
    }
    dataset->arena = NULL;
    return is_sound;
}

static bool read_index(ckpt_dataset *dataset)
{
    ckpt_job *job = dataset->job;
    ckpt_bytes text;
    if (!ckpt_load(job, dataset->index, 0, dataset->index->stat.size, &text))
        return false;
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(text, 0, &fault);
    uint64_t list_offset = 0;
    bool is_sound = read_settings(dataset, cursor, &list_offset) && dataset->kind->begin(dataset) &&
                    ckpt_cursor_seek(&cursor, list_offset) && read_list(dataset, cursor);
    ckpt_flag_fault(job, dataset->index, &fault, NULL);
    return is_sound;
}

/* Shards that the index has not led to. `is_read` if that is because it does not list them. */
static void take_unlisted(ckpt_dataset *dataset, bool is_read)
{
    ckpt_job *job = dataset->job;
    ckpt_entries files = ckpt_children_from(job, dataset->folder, dataset->kind->shard_prefix);
    CKPT_EACH (each, &files) {
        ckpt_entry *file = *each;
        if (!ckpt_is_wanted(file) || !dataset->kind->is_shard_name(file->name) ||
            !is_first_sight(job, &dataset->merged->visited, file))
            continue;
        ckpt_take(job, file, is_read && dataset->is_whole ? CKPT_ROLE_LITTER : CKPT_ROLE_DATA);
        if (is_read)
            ckpt_flag(job, dataset->is_whole ? CKPT_LEFTOVER : CKPT_UNSUPPORTED, ckpt_in(file),
                      CKPT_DATASET_INDEX " does not list it, so it is neither loaded nor checked");
    }
}

/* litdata's workers write an index each, and the last step merges those. */
static void flag_no_index(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entries children = ckpt_children(job, folder);
    bool is_unmerged = false;
    CKPT_EACH (child, &children)
        if (ckpt_text_matches((*child)->name, "[0-9]*[.-]" CKPT_DATASET_INDEX)) {
            ckpt_take(job, *child, CKPT_ROLE_INDEX);
            is_unmerged = true;
        }
    ckpt_place place = ckpt_absent(folder, CKPT_DATASET_INDEX);
    if (is_unmerged)
        ckpt_flag(job, CKPT_UNFINISHED, place, "the workers' indexes were never merged into it");
    else
        ckpt_flag(job, CKPT_MISSING, place,
                  "is absent; it is written last, so the writer may not have finished");
}

/* Returns the count of its samples, or CKPT_UNKNOWN. */
static uint64_t describe_index(ckpt_dataset dataset, ckpt_entry *folder, ckpt_role role)
{
    ckpt_job *job = dataset.job;
    dataset.folder = folder;
    dataset.index = ckpt_child(job, folder, CKPT_DATASET_INDEX);
    if (!dataset.index)
        flag_no_index(job, folder);
    else if (dataset.is_whole)
        ckpt_require(job, folder, CKPT_DATASET_INDEX, role);
    bool is_read = ckpt_is_file(dataset.index) && read_index(&dataset);
    take_unlisted(&dataset, is_read);
    return is_read && dataset.is_whole ? dataset.sample_count : CKPT_UNKNOWN;
}

void ckpt_dataset_describe(ckpt_job *job, const ckpt_subject *subject,
                           const ckpt_dataset_kind *kind)
{
    bool is_folder = ckpt_is_folder(subject->entry);
    ckpt_entry *folder = is_folder ? subject->entry : subject->folder;
    merged_indexes merged = {folder};
    ckpt_dataset dataset = {kind, job, .merged = &merged};
    dataset.is_whole = is_folder || ckpt_is_wanted(ckpt_child(job, folder, CKPT_DATASET_INDEX));
    dataset.is_download = ckpt_hub_is_download(job, folder);
    ckpt_declare_count(job, describe_index(dataset, folder, CKPT_ROLE_MARKER));
    for (size_t i = 0; i < merged.inner_folders.count; i++) {
        ckpt_entry *inner = merged.inner_folders.items[i];
        ckpt_entry *index = ckpt_child(job, inner, CKPT_DATASET_INDEX);
        if (ckpt_is_wanted(index) && ckpt_dataset_bid_folder(job, inner, kind).score)
            describe_index(dataset, inner, CKPT_ROLE_INDEX);
    }
}
