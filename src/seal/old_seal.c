#include "seal/old_seal.h"

#include "base/system.h"
#include "seal/sealing.h"
#include "store/remote/remote.h"

#define JUST_NOW (600 * CKPT_SECOND)
enum { SMALL_FILE = 4096 };

/* One spelling for each entry of a folder. The entry may be a link, or gone with its folder. */
static const char *locate(ckpt_probe *probe, const char *path)
{
    const char *parent = ckpt_probe_parent(probe, path), *real = ckpt_probe_resolve(probe, parent);
    if (!real)
        real = strlen(parent) < strlen(path) ? locate(probe, parent) : parent;
    return ckpt_path_join(probe->arena, real, ckpt_path_name(path));
}

static ckpt_seal_file *file_at(ckpt_old_seal *old, const char *path)
{
    CKPT_EACH (file, &old->files)
        if (ckpt_text_is(file->path, path))
            return file;
    return NULL;
}

static void add_file(ckpt_old_seal *old, const char *path, const char *remainder)
{
    ckpt_seal_file *known = file_at(old, path);
    if (known)
        known->remainder = remainder;
    else
        (void)CKPT_PUSH(&old->arena, &old->files, (ckpt_seal_file){path, remainder});
}

/* Adds the folder's list of sums if it has lines of the seal. A damaged seal's go by `stem`. */
static bool add_sums(ckpt_old_seal *old, const char *folder, const ckpt_seal *seal,
                     const char *stem)
{
    ckpt_arena *arena = &old->arena;
    const char *path =
        ckpt_probe_resolve(&old->probe, ckpt_path_join(arena, folder, CKPT_SUMS_NAME));
    const ckpt_seal_file *known = path ? file_at(old, path) : NULL;
    ckpt_bytes rest = known ? ckpt_bytes_of(known->remainder ? known->remainder : "")
                            : ckpt_probe_read(&old->probe, path, CKPT_UNKNOWN);
    if (!rest.size || memchr(rest.data, '\0', rest.size))
        return false;
    ckpt_map own = {0};
    for (ckpt_bytes lines = seal ? ckpt_seal_sums(arena, seal, (ckpt_bytes){0}) : (ckpt_bytes){0};
         lines.size;)
        ckpt_map_put(arena, &own, ckpt_bytes_split(&lines, '\n'), NULL);
    ckpt_buffer kept = {0};
    bool has_own = false;
    while (rest.size) {
        ckpt_bytes line = ckpt_bytes_split(&rest, '\n');
        if (ckpt_map_get(&own, line) ||
            (!seal && ckpt_bytes_is(ckpt_bytes_after(line, 2 * CKPT_SHA256_SIZE + 2), stem))) {
            has_own = true;
            continue;
        }
        ckpt_buffer_append(arena, &kept, line);
        ckpt_buffer_append(arena, &kept, CKPT_LITERAL("\n"));
    }
    ckpt_bytes remainder = ckpt_buffer_bytes(&kept);
    if (has_own)
        add_file(old, path, remainder.size ? ckpt_arena_text(arena, remainder) : NULL);
    return has_own;
}

static void read_seal(ckpt_old_seal *old, const char *path, const char *stem, uint64_t most)
{
    const char *folder = ckpt_probe_parent(&old->probe, path);
    const ckpt_seal *seal =
        ckpt_seal_parse(&old->arena, ckpt_probe_read(&old->probe, path, most), &(ckpt_fault){0});
    bool has_sums = add_sums(old, folder, seal, stem);
    ckpt_stat stat;
    if (old->seal || !seal || old->probe.store->stat(old->probe.store, path, &stat) != 0)
        return;
    old->seal = seal;
    old->folder = folder;
    old->mtime = stat.mtime;
    old->has_sums = has_sums;
}

/* Adds the seal, parity and signature whose paths start with `base`. True if it adds a seal. */
static bool add_files_of(ckpt_old_seal *old, const char *base, uint64_t most)
{
    static const char *const endings[] = {CKPT_SEAL_SUFFIX, CKPT_SEAL_SUFFIX "-????????.parity",
                                          CKPT_SIGNATURE_SUFFIX, NULL};
    const char *stem = ckpt_path_name(base);
    const char *folder = ckpt_probe_resolve(&old->probe, ckpt_probe_parent(&old->probe, base));
    ckpt_strings names = ckpt_probe_list(&old->probe, folder);
    bool has_seal = false;
    CKPT_EACH (name, &names) {
        if (!ckpt_text_starts(*name, stem) || !ckpt_text_matches_any(*name + strlen(stem), endings))
            continue;
        const char *path = ckpt_path_join(&old->arena, folder, *name);
        if (ckpt_text_is(*name + strlen(stem), CKPT_SEAL_SUFFIX) && !file_at(old, path)) {
            read_seal(old, path, stem, most);
            has_seal = true;
        }
        add_file(old, path, NULL);
    }
    return has_seal;
}

static void find_files(ckpt_old_seal *old, const char *path, uint64_t most)
{
    const char *signature = ckpt_path_join(&old->arena, path, CKPT_SIGNATURE_NAME);
    if (add_files_of(old, ckpt_path_join(&old->arena, path, "ckptcheck"), most) &&
        ckpt_probe_exists(&old->probe, signature))
        add_file(old, locate(&old->probe, signature), NULL);
    add_files_of(old, path, most);
    const char *real = ckpt_probe_resolve(&old->probe, path);
    bool has_own = old->seal;
    if (real && !ckpt_text_is(real, path))
        add_files_of(old, real, most);
    /* A check of a link would not see the seal in another folder. */
    old->subject = old->seal && !has_own ? real : path;
}

ckpt_error ckpt_old_seal_open(const ckpt_request *request, const char *path, ckpt_old_seal **old)
{
    ckpt_old_seal *made = calloc(1, sizeof *made);
    *old = NULL;
    if (!made)
        return CKPT_ERROR_MEMORY;
    ckpt_arena_init(&made->arena, request->options.heap, CKPT_UNKNOWN);
    made->probe = (ckpt_probe){&made->arena, request->store};
    if (!ckpt_is_url(path))
        find_files(made, ckpt_path_trim(&made->arena, path),
                   request->options.numbers[CKPT_NUMBER_MAX_MEMORY] / 4);
    if (made->arena.state == CKPT_ARENA_OK)
        *old = made;
    else
        ckpt_old_seal_free(made);
    return *old ? CKPT_OK : CKPT_ERROR_MEMORY;
}

void ckpt_old_seal_free(ckpt_old_seal *old)
{
    if (old)
        ckpt_arena_release(&old->arena);
    free(old);
}

/* What a check found in one sealed file. */
typedef struct {
    uint64_t sealed_size;
    ckpt_stat stat;
    bool exists, differs, is_modified, has_cause;
    uint64_t damaged_size; /* of the faults that are smaller than the file */
} file_state;

static void add_finding(ckpt_old_seal *old, const ckpt_map *by_path, const ckpt_finding *finding)
{
    bool is_modified = finding->code == CKPT_MODIFIED && finding->severity != CKPT_NOTE;
    if (!finding->file || !(is_modified || finding->severity == CKPT_ERROR))
        return;
    const ckpt_map_value *known =
        ckpt_map_get(by_path, ckpt_bytes_of(locate(&old->probe, finding->file)));
    if (!known)
        return;
    file_state *file = known->pointer;
    file->differs = true;
    file->is_modified |= is_modified;
    file->has_cause |= finding->cause != 0;
    file->damaged_size += finding->length < file->stat.size ? finding->length : 0;
}

static bool is_rewritten(const ckpt_old_seal *old, const file_state *file)
{
    uint64_t size = file->stat.size;
    if (file->stat.mtime != old->mtime)
        return file->stat.mtime > old->mtime;
    /* The clock cannot tell, so go by the bytes: rot is local, or has a cause that shows. */
    bool is_fresh = old->mtime % CKPT_SECOND == 0 && ckpt_wall_clock() - old->mtime < JUST_NOW;
    if (file->is_modified || (is_fresh && size < SMALL_FILE))
        return true;
    bool is_local = file->damaged_size && 2 * file->damaged_size < size;
    return !file->has_cause && (is_fresh || size != file->sealed_size || !is_local);
}

ckpt_seal_fate ckpt_old_seal_fate(ckpt_old_seal *old, const ckpt_report *report,
                                  const ckpt_manifest *manifest)
{
    const ckpt_store *store = old->probe.store;
    size_t count = old->seal->file_count;
    file_state *files = ckpt_arena_alloc(&old->arena, count * sizeof *files);
    ckpt_map by_path = {0};
    if (!files)
        return CKPT_SEAL_STANDS;
    for (size_t i = 0; i < count; i++) {
        const char *path = ckpt_path_join(&old->arena, old->folder, old->seal->files[i].path);
        files[i] = (file_state){old->seal->files[i].size};
        files[i].exists =
            store->stat(store, path, &files[i].stat) == 0 && files[i].stat.kind == CKPT_KIND_FILE;
        ckpt_map_value *slot =
            ckpt_map_put(&old->arena, &by_path, ckpt_bytes_of(locate(&old->probe, path)), NULL);
        if (slot)
            slot->pointer = &files[i];
    }
    CKPT_EACH (artifact, &report->artifacts)
        CKPT_EACH (finding, &artifact->findings)
            add_finding(old, &by_path, finding);
    uint64_t lost_size = 0, written_size = 0;
    bool has_rewritten = false, has_older = false;
    for (const file_state *file = files; file < files + count; file++) {
        if (file->differs && file->exists && !is_rewritten(old, file))
            return CKPT_SEAL_STANDS;
        has_rewritten |= file->differs && file->exists;
        has_older |= file->exists && file->stat.mtime < old->mtime;
        lost_size += file->differs && !file->exists ? file->sealed_size : 0;
    }
    CKPT_EACH (file, &manifest->files)
        if (!(*file)->is_companion && (*file)->stat.mtime >= old->mtime)
            written_size += (*file)->stat.size;
    /* A writer may drop shards, but then it writes about as much under other names. */
    if (!has_rewritten || lost_size > 2 * written_size)
        return CKPT_SEAL_STANDS;
    return has_older ? CKPT_SEAL_PARTLY_OUTDATED : CKPT_SEAL_OUTDATED;
}
