#include "store/local/state.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

const char *ckpt_state_folder(ckpt_arena *arena, const char *name)
{
    const char *state = secure_getenv("XDG_STATE_HOME"), *home = secure_getenv("HOME");
    struct stat status;
    if (state && state[0] == '/')
        return ckpt_arena_printf(arena, "%s/ckptcheck/%s", ckpt_path_trim(arena, state), name);
    if (!home || home[0] != '/' || stat(home, &status) != 0 || status.st_uid != geteuid())
        return NULL;
    return ckpt_arena_printf(arena, "%s/.local/state/ckptcheck/%s", ckpt_path_trim(arena, home),
                             name);
}

int ckpt_state_folder_test(const char *folder)
{
    struct stat status;
    if (stat(folder, &status) != 0)
        return errno;
    return status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH) ? EPERM : 0;
}

int ckpt_state_folder_make(const char *folder)
{
    char path[PATH_MAX];
    int first_error = 0;
    for (const char *end = folder; *end;) {
        end = strchrnul(end + 1, '/');
        (void)snprintf(path, sizeof path, "%.*s", (int)(end - folder), folder);
        if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST && !first_error)
            first_error = errno;
    }
    int error = ckpt_state_folder_test(folder);
    return error == ENOENT && first_error ? first_error : error;
}

bool ckpt_state_folder_lies_in(const char *folder, const char *target)
{
    char real_target[PATH_MAX], start[PATH_MAX], real_start[PATH_MAX] = "/";
    if (!realpath(target, real_target))
        return false;
    /* As much of it as exists so far. */
    (void)snprintf(start, sizeof start, "%s", folder);
    for (char *slash; !realpath(start, real_start) && (slash = strrchr(start, '/'));)
        *slash = '\0';
    return ckpt_text_is(real_start, real_target) || ckpt_path_below(real_target, real_start);
}
