/* What a Git LFS pointer stands for, from git lfs, which knows the server and the credentials. */
#include <errno.h>

#include "repair/sources/download.h"
#include "store/probe.h"

/* The folder alone says which repository is meant, and nobody is there to answer a prompt. */
static const char *const variables[] = {"GIT_DIR",
                                        "GIT_WORK_TREE",
                                        "GIT_LFS_SKIP_SMUDGE",
                                        "GIT_LFS_SKIP_DOWNLOAD_ERRORS",
                                        "GIT_TERMINAL_PROMPT=0",
                                        NULL};

static const char *oid_of(ckpt_repair *repair, const ckpt_damaged_file *damaged)
{
    return ckpt_hex_encode(&repair->arena,
                           (ckpt_bytes){damaged->from.pointee.hash, CKPT_SHA256_SIZE});
}

/* Its copy's root is the repository's .git. */
static const ckpt_download *repository_of(ckpt_repair *repair, const char *folder)
{
    ckpt_arena *arena = &repair->arena;
    ckpt_download *download = ckpt_download_of(repair, ckpt_arena_printf(arena, "git %s", folder));
    if (!download || download->is_tried)
        return download;
    download->is_tried = true;
    const char *words[] = {"git", "-C", folder, "rev-parse", "--git-common-dir", NULL};
    char path[PATH_MAX] = "";
    ckpt_program_end end;
    const ckpt_source *said =
        ckpt_program_output(repair, (ckpt_program){words, variables}, sizeof path - 1, &end);
    if (!said || !said->size ||
        !ckpt_repair_ok(repair, ckpt_source_read(said, 0, path, said->size - 1), folder))
        download->error_text = ckpt_program_failure(arena, "git", end, "fatal:");
    const char *root = ckpt_path_join(arena, path[0] == '/' ? "" : folder, path);
    download->copy.root = ckpt_probe_resolve(&(ckpt_probe){arena, repair->request.store}, root);
    if (!download->copy.root && !download->error_text)
        download->error_text = "its repository's .git cannot be found";
    return download;
}

static const char *fetch_kept_lfs_object(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    ckpt_arena *arena = &repair->arena;
    const ckpt_store *store = repair->request.store;
    const ckpt_download *git = repository_of(repair, ckpt_folder_above(repair, damaged->real, 1));
    if (!git || git->error_text)
        return git ? git->error_text : NULL;
    const char *oid = oid_of(repair, damaged);
    const char *path =
        ckpt_arena_printf(arena, "%s/lfs/objects/%.2s/%.2s/%s", git->copy.root, oid, oid + 2, oid);
    ckpt_stat stat;
    if (store->stat(store, path, &stat) != 0 || stat.kind != CKPT_KIND_FILE)
        return NULL;
    const ckpt_file_source *file = ckpt_file_source_new(arena, store, path, stat.size);
    if (file)
        (void)CKPT_PUSH(arena, &damaged->search.candidates,
                        (ckpt_mend_candidate){&file->source, "from the repository's LFS objects"});
    return NULL;
}

/* A file of settings that makes `temporary` the storage of objects. Returns 0 or an errno value. */
static int write_settings(const char *path, const char *temporary)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return errno;
    bool is_written = fputs("[lfs]\nstorage = \"", file) >= 0;
    for (const char *at = temporary; *at; at++)
        is_written &= fprintf(file, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at) > 0;
    is_written &= fputs("\"\n", file) >= 0;
    return fclose(file) == 0 && is_written ? 0 : EIO;
}

/* The path as a pattern that can stand in the name of a setting. */
static const char *pattern_for(ckpt_arena *arena, const char *path)
{
    ckpt_buffer pattern = {0};
    for (; *path; path++)
        (void)CKPT_PUSH(arena, &pattern, (uint8_t)(strchr("=*[\\\n", *path) ? '?' : *path));
    return ckpt_arena_text(arena, ckpt_buffer_bytes(&pattern));
}

/*
 * The pointer is written anew, since the file's own may name extensions, which are programs. The
 * object, the logs and the hooks that git lfs likes to install all go to the temporary folder. A
 * remote on disk must keep its own storage, so that setting is for this repository alone.
 */
static const ckpt_source *smudge(ckpt_repair *repair, const ckpt_damaged_file *damaged,
                                 const ckpt_download *git, const char *temporary,
                                 ckpt_program_end *end)
{
    ckpt_arena *arena = &repair->arena;
    const char *folder = ckpt_folder_above(repair, damaged->real, 1);
    const char *own = pattern_for(arena, git->copy.root);
    const char *file = ckpt_path_join(arena, temporary, "settings");
    ckpt_repair_ok(repair, write_settings(file, temporary), file);
    const char *pointer = ckpt_arena_printf(
        arena, "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %" PRIu64 "\n",
        oid_of(repair, damaged), damaged->from.pointee.range.size);
    const char *settings[] = {
        ckpt_arena_printf(arena, "includeIf.gitdir:%s.path=%s", own, file),
        ckpt_arena_printf(arena, "includeIf.gitdir:%s/worktrees/.path=%s", own, file),
        ckpt_arena_printf(arena, "core.hooksPath=%s/hooks", temporary),
        "lfs.repositoryformatversion=0",
        "lfs.fetchinclude=",
        "lfs.fetchexclude=",
        "lfs.skipdownloaderrors=false"};
    const char *words[2 * CKPT_COUNT(settings) + 6] = {"git", "-C", folder};
    size_t count = 3;
    for (size_t i = 0; i < CKPT_COUNT(settings); i++) {
        words[count++] = "-c";
        words[count++] = settings[i];
    }
    words[count++] = "lfs";
    words[count] = "smudge";
    /* After a failure it prints the pointer. */
    uint64_t most = ckpt_max(damaged->from.pointee.range.size, PIPE_BUF);
    return ckpt_program_output(repair, (ckpt_program){words, variables, ckpt_bytes_of(pointer)},
                               most, end);
}

static const char *fetch_lfs_object(ckpt_repair *repair, ckpt_damaged_file *damaged)
{
    const ckpt_download *git = repository_of(repair, ckpt_folder_above(repair, damaged->real, 1));
    const char *temporary = git && !git->error_text ? ckpt_download_folder(repair) : NULL;
    if (!temporary)
        return git ? git->error_text : NULL;
    ckpt_program_end end;
    const ckpt_source *object = smudge(repair, damaged, git, temporary, &end);
    ckpt_remove_tree(temporary);
    repair->download_folders.count--;
    if (!end.error && strstr(end.error_output, "not a git command"))
        return "it takes git-lfs, which is not installed";
    if (!object)
        return ckpt_program_failure(&repair->arena, "git lfs", end, "Smudge error");
    (void)CKPT_PUSH(&repair->arena, &damaged->search.candidates,
                    (ckpt_mend_candidate){object, "from git lfs"});
    return NULL;
}

static ckpt_bytes line_after(ckpt_bytes text, const char *start)
{
    text = ckpt_bytes_after(text, ckpt_bytes_find(text, ckpt_bytes_of(start)) + strlen(start));
    return ckpt_bytes_trim(ckpt_bytes_split(&text, '\n'));
}

static bool read_pointer(ckpt_arena *arena, ckpt_bytes text, ckpt_range_sum *pointee)
{
    uint8_t *hash = ckpt_arena_alloc(arena, CKPT_SHA256_SIZE);
    *pointee = (ckpt_range_sum){
        .hash_kind = CKPT_SHA256, .hash = hash, .is_plain = true, .is_whole = true};
    return hash && ckpt_hex_decode(line_after(text, "\noid sha256:"), hash, CKPT_SHA256_SIZE) &&
           ckpt_bytes_decimal(line_after(text, "\nsize "), &pointee->range.size);
}

const ckpt_provider ckpt_lfs_provider = {{fetch_kept_lfs_object, fetch_lfs_object},
                                         .read_pointer = read_pointer};
