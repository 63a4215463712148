#include "hub/weights.h"

static int by_count_and_number(const void *left, const void *right)
{
    const ckpt_numbered_shard *a = left, *b = right;
    if (a->name.total != b->name.total)
        return ckpt_order(a->name.total, b->name.total);
    if (a->name.index != b->name.index)
        return ckpt_order(a->name.index, b->name.index);
    return strcmp(a->file->name, b->file->name);
}

ckpt_shard_family ckpt_shard_family_of(ckpt_job *job, ckpt_entry *folder,
                                       const ckpt_shard_name *like)
{
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_shard_family family = {0};
    ckpt_entries files = ckpt_shards_like(job, folder, like);
    CKPT_EACH (file, &files) {
        ckpt_numbered_shard shard = {.file = *file};
        if (!ckpt_shard_name_parse((*file)->name, &shard.name) || !CKPT_PUSH(arena, &family, shard))
            break;
    }
    CKPT_SORT(&family, by_count_and_number);
    return family;
}

ckpt_shard_split ckpt_shard_split_at(const ckpt_shard_family *family, size_t start)
{
    const ckpt_numbered_shard *shards = family->items + start;
    uint64_t count = shards->name.total;
    ckpt_shard_split set = {shards, 0, shards->name.index != 0, count};
    for (; start + set.count < family->count && shards[set.count].name.total == count;
         set.count++) {
        uint64_t number = shards[set.count].name.index;
        bool is_new = set.count == 0 || shards[set.count - 1].name.index != number;
        /* Of those that count from 0, some end at the count and some before it. */
        set.absent_count -= is_new && number - set.first_number < count;
    }
    return set;
}

ckpt_shard_tensors ckpt_shard_include(ckpt_job *job, ckpt_entry *file)
{
    static const struct {
        const char *suffix;
        const ckpt_format *format;
    } promises[] = {
        {".safetensors", &ckpt_format_safetensors},
        {".h5", &ckpt_format_hdf5},
        {".bin", &ckpt_format_torch},
        {".pt", &ckpt_format_torch},
        {".pth", &ckpt_format_torch},
        {".msgpack", &ckpt_format_flax},
    };
    const ckpt_format *promised = NULL;
    for (size_t i = 0; i < CKPT_COUNT(promises); i++)
        if (ckpt_text_ends(file->name, promises[i].suffix))
            promised = promises[i].format;
    ckpt_shard_tensors tensors = {.first = ckpt_tensor_count(job)};
    size_t errors = ckpt_error_count(job, NULL);
    const ckpt_format *format =
        promised ? ckpt_include_as(job, file, promised) : ckpt_include(job, file);
    if (!format && !promised && !ckpt_is_marked(file, CKPT_MARK_EXCLUDED))
        ckpt_declare_unproven(job, file);
    tensors.end = ckpt_tensor_count(job);
    tensors.is_complete = format && ckpt_is_file(file) && ckpt_error_count(job, NULL) == errors &&
                          (tensors.end > tensors.first || format == &ckpt_format_safetensors);
    return tensors;
}

void ckpt_shard_register(ckpt_job *job, ckpt_map *owners, ckpt_entry *file,
                         ckpt_shard_tensors tensors)
{
    for (size_t i = tensors.first; i < tensors.end; i++) {
        ckpt_bytes name = ckpt_bytes_of(ckpt_tensor_at(job, i)->name);
        ckpt_map_value *owner = ckpt_map_put(ckpt_scratch(job), owners, name, NULL);
        if (owner && !owner->pointer)
            owner->pointer = file;
    }
}

void ckpt_shard_flag_repeats(ckpt_job *job, const ckpt_map *owners, ckpt_entry *file,
                             ckpt_shard_tensors tensors)
{
    const char *first = NULL;
    const ckpt_entry *rival = NULL;
    uint64_t count = 0;
    for (size_t i = tensors.first; i < tensors.end; i++) {
        const char *name = ckpt_tensor_at(job, i)->name;
        const ckpt_map_value *owner = ckpt_map_get(owners, ckpt_bytes_of(name));
        if (owner && count++ == 0) {
            first = name;
            rival = owner->pointer;
        }
    }
    if (!rival)
        return;
    ckpt_finding *finding =
        ckpt_flag(job, CKPT_INCONSISTENT, ckpt_item(ckpt_in(file), first),
                  "this shard of another save repeats %s of the model, the first from %s; a loader "
                  "that reads every shard in the folder mixes the two",
                  ckpt_count_text(count, "tensor").text, rival->name);
    const char *path = ckpt_shell_quote(ckpt_scratch(job), ckpt_path_of(job, file));
    ckpt_advise(job, finding, "set the leftover aside: mv -- %s %s.old", path, path);
}

const char *ckpt_shard_index_command(ckpt_job *job, const char *index, const ckpt_shard_split *set)
{
    static const char script[] =
        "import json,os,sys;"
        "h=lambda f:json.loads(f.read(int.from_bytes(f.read(8),\"little\")));"
        "m={k:os.path.basename(p) for p in sys.argv[2:] for k in h(open(p,\"rb\"))};"
        "m.pop(\"__metadata__\",0);"
        "json.dump({\"metadata\":{},\"weight_map\":m},open(sys.argv[1],\"w\"))";
    const ckpt_shard_name *name = &set->items->name;
    if (!ckpt_text_ends(name->suffix, ".safetensors"))
        return NULL;
    ckpt_arena *arena = ckpt_scratch(job);
    const ckpt_entry *folder = set->items->file->parent;
    const char *stem = ckpt_entry_path_in(arena, folder, ckpt_arena_text(arena, name->prefix));
    return ckpt_arena_printf(arena, "python3 -c '%s' %s %s[0-9]*%s", script,
                             ckpt_shell_quote(arena, ckpt_entry_path_in(arena, folder, index)),
                             ckpt_shell_quote(arena, stem), ckpt_shell_quote(arena, name->rest));
}

bool ckpt_folder_has(ckpt_job *job, ckpt_entry *folder, bool (*names)(const char *name))
{
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children)
        if (names((*child)->name))
            return true;
    return false;
}
