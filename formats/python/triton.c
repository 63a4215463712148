/*
 * An entry of Triton's cache, 2.1 to 3.9 (triton/runtime/cache.py): a folder named by a hash, with
 *
 *     __grp__NAME.json   written last; lists the files of a kernel, and makes the entry a hit
 *     NAME.json          its metadata
 *     NAME.cubin         or .hsaco: its code, as ELF
 *     NAME.ttir ...      the text of each stage, which is read on every hit
 *
 * or with a launcher (NAME.so) or the timings of the autotuner (NAME.autotune.json).
 *
 * Only what makes Triton fail on every run is damage: where it compiles again by itself, the entry
 * is stale. There is no checksum, so changed code is not seen.
 */
#include "python/triton.h"

#include <elf.h>

#include "formats.h"
#include "python/elf.h"

#define GROUP_PREFIX "__grp__"
#define RELEASE(major, minor) ((uint64_t)(major) << 32 | (minor))

typedef struct {
    ckpt_job *job;
    ckpt_entry *folder;
    ckpt_map checked; /* files, by the address of their entries */
} cache_entry;

static const char *const binaries[] = {"*.cubin", "*.hsaco", NULL};
static const char *const texts[] = {"*.source", "*.ttir", "*.ttgir",  "*.glir",
                                    "*.llir",   "*.ptx",  "*.amdgcn", NULL};
static const char *const libraries[] = {"__triton_launcher*.so", "cuda_utils*.so", "hip_utils*.so",
                                        NULL};

static bool is_group(const char *name)
{
    return ckpt_text_starts(name, GROUP_PREFIX) && ckpt_text_ends(name, ".json");
}

static bool is_timings(const char *name)
{
    return ckpt_text_ends(name, ".autotune.json");
}

/* MD5 or SHA-256 in hex, or SHA-256 in base64 or base32, as releases have gone by. */
static bool is_hash(const char *name)
{
    size_t size = strlen(name);
    const char *digits = size == 32 || size == 64 ? "0123456789abcdef"
                         : size == 52             ? "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
                         : size == 43
                             ? "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
                             : NULL;
    return digits && strspn(name, digits) == size;
}

static bool is_entry(ckpt_job *job, ckpt_entry *folder)
{
    if (!is_hash(folder->name))
        return false;
    ckpt_entries children = ckpt_children(job, folder);
    CKPT_EACH (child, &children) {
        const char *name = (*child)->name;
        if (is_group(name) || is_timings(name) || ckpt_text_ends(name, ".ttir") ||
            ckpt_text_matches_any(name, libraries))
            return true;
    }
    return false;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *folder)
{
    return (ckpt_bid){is_entry(job, folder) ? CKPT_BID_MAGIC : CKPT_BID_NONE};
}

static bool begins_as_elf(ckpt_job *job, ckpt_entry *file)
{
    ckpt_fault fault = {0};
    ckpt_cursor head = ckpt_cursor_over(ckpt_head(job, file), 0, &fault);
    if (ckpt_cursor_expect(&head, CKPT_LITERAL(ELFMAG), "expected the header of an ELF file") &&
        ckpt_cursor_skip(&head, sizeof(Elf64_Ehdr) - SELFMAG))
        return true;
    ckpt_flag_fault(job, file, &fault, NULL);
    return false;
}

/* Sections for shared memory have sizes but no bytes, so only the tables count. They come last. */
static void check_binary(ckpt_job *job, ckpt_entry *file)
{
    static const struct {
        size_t offset, count, entry_size;
    } tables[] = {
        {offsetof(Elf64_Ehdr, e_phoff), offsetof(Elf64_Ehdr, e_phnum), sizeof(Elf64_Phdr)},
        {offsetof(Elf64_Ehdr, e_shoff), offsetof(Elf64_Ehdr, e_shnum), sizeof(Elf64_Shdr)},
    };
    uint8_t last[sizeof(Elf64_Shdr)];
    for (size_t i = 0; i < CKPT_COUNT(tables) && begins_as_elf(job, file); i++) {
        const uint8_t *header = ckpt_head(job, file).data;
        uint64_t offset = ckpt_load_u64le(header + tables[i].offset), size = tables[i].entry_size;
        uint16_t count = ckpt_load_u16le(header + tables[i].count);
        if (count < 2)
            continue;
        offset = ckpt_min(offset, INT64_MAX) + (count - 1U) * size;
        if (!ckpt_read(job, file, offset, last, size))
            return;
        if (ckpt_bytes_all_zero((ckpt_bytes){last, size})) {
            ckpt_flag(job, CKPT_MALFORMED, ckpt_over(file, offset, size),
                      "zeros stand in a table of its ELF headers");
            return;
        }
    }
}

static void check_library(ckpt_job *job, ckpt_entry *file)
{
    uint64_t end = begins_as_elf(job, file) ? ckpt_elf_end(job, file) : 0;
    if (end > file->stat.size)
        ckpt_elf_flag_cut(job, file, end);
}

/* Triton reads it as text and uses none of it, so a cut does no harm. */
static void check_text(ckpt_job *job, ckpt_entry *file)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    ckpt_bytes line;
    for (uint64_t start = 0; !fault.kind && ckpt_cursor_line(&cursor, &line);
         start = cursor.offset) {
        size_t valid_size = ckpt_utf8_valid_size(line);
        if (valid_size < line.size)
            ckpt_fault_set(&fault, CKPT_FAULT_MALFORMED, start + valid_size, "it is not UTF-8");
    }
    ckpt_flag_fault(job, file, &fault, NULL);
}

static void check_document(ckpt_job *job, ckpt_entry *file, const char *key)
{
    const ckpt_json *root = ckpt_load_json(job, file);
    if (root && !ckpt_json_member(root, key))
        ckpt_flag(job, CKPT_MALFORMED, ckpt_in(file), "it has no \"%s\"", key);
}

static void check_member(cache_entry *entry, ckpt_entry *file)
{
    ckpt_job *job = entry->job;
    bool is_new;
    if (!ckpt_is_file(file) ||
        !ckpt_map_put_number(ckpt_scratch(job), &entry->checked, (uintptr_t)file, &is_new) ||
        !is_new)
        return;
    ckpt_take(job, file, CKPT_ROLE_CACHE);
    if (ckpt_text_ends(file->name, ".json"))
        check_document(job, file, "name");
    else if (ckpt_text_matches_any(file->name, binaries))
        check_binary(job, file);
    else if (ckpt_text_matches_any(file->name, texts) && !ckpt_settings_of(job)->quick)
        check_text(job, file);
}

/* 0 if the metadata does not say, as before 3.3. */
static uint64_t release_of(ckpt_job *job, ckpt_entry *metadata)
{
    const char *text = ckpt_json_string_at(ckpt_peek_json(job, metadata), "triton_version");
    ckpt_bytes rest = ckpt_bytes_of(text ? text : "");
    uint64_t major, minor;
    if (!ckpt_bytes_decimal(ckpt_bytes_split(&rest, '.'), &major) ||
        !ckpt_bytes_decimal(ckpt_bytes_split(&rest, '.'), &minor))
        return 0;
    ckpt_declare_writer(job, "Triton %s", text);
    return RELEASE(major, minor);
}

static void pass_over(const cache_entry *entry, ckpt_entry *file, const char *reason)
{
    ckpt_flag(entry->job, CKPT_STALE, ckpt_in(file), "%s, so Triton compiles the kernel again",
              reason);
}

/* The first releases list names, and later ones map each name to a path. */
static const char *member_name(const ckpt_json *member)
{
    const char *name = member->key.size ? (const char *)member->key.data : ckpt_json_string(member);
    return ckpt_path_name(name ? name : "");
}

/* Before 3.8 Triton goes on without a file that is gone, and fails if that is the code. */
static bool is_hit(const cache_entry *entry, ckpt_entry *group, const ckpt_json *members,
                   uint64_t release)
{
    CKPT_JSON_EACH (member, members) {
        const char *name = member_name(member);
        if (ckpt_is_file(ckpt_child(entry->job, entry->folder, name)))
            continue;
        if (release >= RELEASE(3, 8)) {
            pass_over(entry, group, "a file that it lists is gone");
            return false;
        }
        if (ckpt_text_matches_any(name, binaries))
            ckpt_flag(entry->job, CKPT_MISSING, ckpt_item(ckpt_in(group), name),
                      "it lists this file, which does not exist; Triton raises KeyError");
    }
    return true;
}

static void check_group(cache_entry *entry, ckpt_entry *group)
{
    ckpt_job *job = entry->job;
    ckpt_entry *metadata = ckpt_child(job, entry->folder, group->name + strlen(GROUP_PREFIX));
    uint64_t release = release_of(job, metadata);
    const ckpt_json *root =
        (release >= RELEASE(3, 7) ? ckpt_peek_json : ckpt_load_json)(job, group);
    const ckpt_json *members = ckpt_json_member(root, "child_paths");
    if (!root && release < RELEASE(3, 7))
        return;
    if (!members)
        pass_over(entry, group, "it holds no list of files");
    else if (!metadata)
        pass_over(entry, group, "the kernel's metadata is gone");
    else if (is_hit(entry, group, members, release))
        CKPT_JSON_EACH (member, members)
            check_member(entry, ckpt_child(job, entry->folder, member_name(member)));
}

/* Returns whether Triton looks the file up by its own name, as it does no member of a group. */
static bool check_file(cache_entry *entry, ckpt_entry *file)
{
    ckpt_job *job = entry->job;
    const char *name = file->name;
    bool is_library = ckpt_text_ends(name, ".so");
    if (is_library || ckpt_text_ends(name, ".json") || ckpt_text_matches_any(name, binaries) ||
        ckpt_text_matches_any(name, texts))
        ckpt_take(job, file, CKPT_ROLE_CACHE);
    if (is_group(name))
        check_group(entry, file);
    else if (is_timings(name))
        check_document(job, file, "configs_timings");
    else if (is_library)
        check_library(job, file);
    return is_group(name) || is_timings(name) || is_library;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    cache_entry entry = {job, subject->entry};
    ckpt_entries children = ckpt_children(job, entry.folder);
    bool is_looked_up = false;
    ckpt_take(job, entry.folder, CKPT_ROLE_CACHE);
    CKPT_EACH (child, &children) {
        if (ckpt_is_folder(*child) && ckpt_text_starts((*child)->name, "tmp.pid_"))
            ckpt_take_tree(job, *child, CKPT_ROLE_LITTER);
        else if (ckpt_is_file(*child))
            is_looked_up |= check_file(&entry, *child);
    }
    if (!is_looked_up)
        pass_over(&entry, entry.folder, "nothing lists its files");
    ckpt_advise_all(job, NULL, "delete this entry, which Triton compiles again: rm -r %s",
                    ckpt_shell_path(ckpt_scratch(job), ckpt_path_of(job, entry.folder)));
}

void ckpt_triton_note_cache(ckpt_job *job, ckpt_entry *file, ckpt_arena *arena, ckpt_cache *cache)
{
    const char *dot = strrchr(file->name, '.');
    char path[PATH_MAX];
    if (!dot || !is_entry(job, file->parent) ||
        ckpt_entry_store_path(file->parent, NULL, path) != 0)
        return;
    ckpt_entry *group = ckpt_childf(job, file->parent, GROUP_PREFIX "%.*s.json",
                                    (int)(dot - file->name), file->name);
    *cache = (ckpt_cache){ckpt_arena_string(arena, path), .is_kernel = true,
                          .index = group ? ckpt_arena_string(arena, group->name) : NULL};
}

const ckpt_format ckpt_format_triton_cache = {
    .name = "triton-cache",
    .title = "Triton cache entry",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
};
