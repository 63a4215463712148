/* What a Git LFS pointer stands for, from git lfs, which knows the server and the credentials. */
#include <errno.h>

#include "repair/download/download.h"
#include "repair/mend/printed.h"
#include "store/probe.h"

/* The folder alone says which repository is meant, and nobody is there to answer a prompt. */
static const char *const variables[] = {"GIT_DIR",
                                        "GIT_WORK_TREE",
                                        "GIT_LFS_SKIP_SMUDGE",
                                        "GIT_LFS_SKIP_DOWNLOAD_ERRORS",
                                        "GIT_TERMINAL_PROMPT=0",
                                        NULL};

static const char *oid_of(ckpt_repair *repair, const ckpt_patient *patient)
{
    return ckpt_hex_encode(&repair->arena, (ckpt_bytes){patient->pointee.hash, CKPT_SHA256_SIZE});
}

/* Its copy's root is the repository's .git. */
static const ckpt_haul *repository_of(ckpt_repair *repair, const char *folder)
{
    ckpt_arena *arena = &repair->arena;
    ckpt_haul *haul = ckpt_haul_of(repair, ckpt_arena_printf(arena, "git %s", folder));
    if (!haul || haul->is_tried)
        return haul;
    haul->is_tried = true;
    const char *words[] = {"git", "rev-parse", "--git-common-dir", NULL};
    char path[PATH_MAX] = "";
    ckpt_program_end end;
    const ckpt_supply *said =
        ckpt_printed_by(repair, (ckpt_program){words, variables, folder}, sizeof path - 1, &end);
    if (!said || !said->size ||
        !ckpt_repair_did(repair, said->read(said, 0, path, said->size - 1), folder))
        haul->error_text = ckpt_program_failure(arena, "git", end, "fatal:");
    const char *root = ckpt_path_join(arena, path[0] == '/' ? "" : folder, path);
    haul->copy.root = ckpt_probe_resolve(&(ckpt_probe){arena, repair->request.store}, root);
    if (!haul->copy.root && !haul->error_text)
        haul->error_text = "its repository's .git cannot be found";
    return haul;
}

const char *ckpt_fetch_kept_lfs_object(ckpt_repair *repair, ckpt_patient *patient)
{
    ckpt_arena *arena = &repair->arena;
    const ckpt_store *store = repair->request.store;
    const ckpt_haul *git = repository_of(repair, ckpt_folder_above(repair, patient->real, 1));
    if (!git || git->error_text)
        return git ? git->error_text : NULL;
    const char *oid = oid_of(repair, patient);
    const char *path =
        ckpt_arena_printf(arena, "%s/lfs/objects/%.2s/%.2s/%s", git->copy.root, oid, oid + 2, oid);
    ckpt_stat stat;
    ckpt_file_supply *file = CKPT_NEW(arena, ckpt_file_supply);
    if (file && store->stat(store, path, &stat) == 0 && stat.kind == CKPT_KIND_FILE) {
        *file = ckpt_file_supply_make(store, path, stat.size);
        (void)CKPT_PUSH(arena, &patient->offers,
                        (ckpt_offer){&file->supply, "from the repository's LFS objects"});
    }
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
static const ckpt_supply *smudge(ckpt_repair *repair, const ckpt_patient *patient,
                                 const ckpt_haul *git, const char *temporary, ckpt_program_end *end)
{
    ckpt_arena *arena = &repair->arena;
    const char *folder = ckpt_folder_above(repair, patient->real, 1);
    const char *own = pattern_for(arena, git->copy.root);
    const char *file = ckpt_path_join(arena, temporary, "settings");
    ckpt_repair_did(repair, write_settings(file, temporary), file);
    const char *pointer = ckpt_arena_printf(
        arena, "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %" PRIu64 "\n",
        oid_of(repair, patient), patient->pointee.range.size);
    const char *settings[] = {
        ckpt_arena_printf(arena, "includeIf.gitdir:%s.path=%s", own, file),
        ckpt_arena_printf(arena, "includeIf.gitdir:%s/worktrees/.path=%s", own, file),
        ckpt_arena_printf(arena, "core.hooksPath=%s/hooks", temporary),
        "lfs.repositoryformatversion=0",
        "lfs.fetchinclude=",
        "lfs.fetchexclude=",
        "lfs.skipdownloaderrors=false"};
    const char *words[2 * CKPT_COUNT(settings) + 4] = {"git"};
    size_t count = 1;
    for (size_t i = 0; i < CKPT_COUNT(settings); i++) {
        words[count++] = "-c";
        words[count++] = settings[i];
    }
    words[count++] = "lfs";
    words[count] = "smudge";
    /* After a failure it prints the pointer. */
    uint64_t most = ckpt_max(patient->pointee.range.size, PIPE_BUF);
    return ckpt_printed_by(repair, (ckpt_program){words, variables, folder, ckpt_bytes_of(pointer)},
                           most, end);
}

const char *ckpt_fetch_lfs_object(ckpt_repair *repair, ckpt_patient *patient)
{
    const ckpt_haul *git = repository_of(repair, ckpt_folder_above(repair, patient->real, 1));
    const char *temporary = git && !git->error_text ? ckpt_download_folder(repair) : NULL;
    if (!temporary)
        return git ? git->error_text : NULL;
    ckpt_program_end end;
    const ckpt_supply *object = smudge(repair, patient, git, temporary, &end);
    ckpt_remove_download_folder(temporary);
    repair->download_folders.count--;
    if (!end.error && strstr(end.error_output, "not a git command"))
        return "it takes git-lfs, which is not installed";
    if (!object)
        return ckpt_program_failure(&repair->arena, "git lfs", end, "Smudge error");
    (void)CKPT_PUSH(&repair->arena, &patient->offers, (ckpt_offer){object, "from git lfs"});
    return NULL;
}
