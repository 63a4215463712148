#include "transfer/resume_token.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "store/local/disk.h"
#include "store/local/state.h"

#define MAGIC "ckptcheck-upload "
#define HEADING MAGIC "1"

enum { MOST_SIZE = 16 * 1024 };

static const char *path_for(ckpt_arena *arena, const ckpt_transfer *transfer, const char *url)
{
    uint8_t hash[CKPT_HASH_MAX_SIZE];
    const char *folder = ckpt_state_folder(arena, "uploads");
    if (!folder ||
        (!transfer->manifest.name &&
         ckpt_state_folder_lies_in(folder, transfer->manifest.folder)) ||
        !ckpt_hash(CKPT_SHA256, ckpt_bytes_of(url), hash))
        return NULL;
    return ckpt_path_join(arena, folder,
                          ckpt_hex_encode(arena, (ckpt_bytes){hash, CKPT_SHA256_SIZE}));
}

/* Not so one that another run is using, or that another user could have written. */
static bool is_ours(int descriptor)
{
    struct stat status;
    return (flock(descriptor, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) &&
           fstat(descriptor, &status) == 0 && status.st_nlink && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static void stand_aside(ckpt_resume_token *resume_token)
{
    ckpt_resume_token_close(resume_token);
    resume_token->path = NULL;
}

bool ckpt_resume_token_parse(ckpt_resume_token *resume_token, ckpt_bytes stored)
{
    if (!ckpt_bytes_ends(stored, CKPT_LITERAL("\n")))
        return true;
    ckpt_bytes heading = ckpt_bytes_split(&stored, '\n');
    if (!ckpt_bytes_is(heading, HEADING))
        return !ckpt_bytes_starts(heading, CKPT_LITERAL(MAGIC));
    ckpt_bytes subject = ckpt_bytes_split(&stored, '\n');
    ckpt_bytes text = ckpt_bytes_split(&stored, '\n');
    if (text.size) {
        resume_token->text = ckpt_arena_text(resume_token->arena, text);
        resume_token->is_stale = !ckpt_bytes_is(subject, resume_token->subject);
    }
    return true;
}

static void load(ckpt_resume_token *resume_token)
{
    uint8_t buffer[MOST_SIZE];
    ckpt_bytes stored = {buffer};
    if (ckpt_disk_read(NULL, resume_token->descriptor, 0, buffer, sizeof buffer, &stored.size) ==
            0 &&
        !ckpt_resume_token_parse(resume_token, stored))
        stand_aside(resume_token);
}

void ckpt_resume_token_open(ckpt_resume_token *resume_token, ckpt_arena *arena,
                            const ckpt_transfer *transfer, const ckpt_transfer_file *file)
{
    const ckpt_digests *digests = &file->local->digests;
    *resume_token = (ckpt_resume_token){arena, path_for(arena, transfer, file->destination),
                                        CKPT_NO_DESCRIPTOR};
    resume_token->subject = ckpt_arena_printf(
        arena, "%" PRIu64 " %" PRIu64 " %016" PRIx64 " %s", digests->size, digests->part_size,
        digests->whole.crc64, file->version && !file->is_removed_first ? file->version : "-");
    if (!resume_token->path ||
        ckpt_disk_open(NULL, resume_token->path, &resume_token->descriptor) != 0)
        return;
    if (is_ours(resume_token->descriptor))
        load(resume_token);
    else
        stand_aside(resume_token);
}

void ckpt_resume_token_close(ckpt_resume_token *resume_token)
{
    (void)ckpt_disk_close(NULL, &resume_token->descriptor);
}

static bool create(ckpt_resume_token *resume_token)
{
    (void)ckpt_state_folder_make(ckpt_path_beside(resume_token->arena, resume_token->path, ""));
    return ckpt_disk_create(NULL, resume_token->path, S_IRUSR | S_IWUSR,
                            &resume_token->descriptor) == 0 &&
           is_ours(resume_token->descriptor);
}

void ckpt_resume_token_keep(ckpt_resume_token *resume_token, const char *text)
{
    if (text && ckpt_text_is(resume_token->text, text))
        return;
    resume_token->text = ckpt_arena_string(resume_token->arena, text);
    resume_token->is_stale = false;
    if (resume_token->descriptor != CKPT_NO_DESCRIPTOR)
        (void)ckpt_disk_unlink(NULL, resume_token->path);
    ckpt_resume_token_close(resume_token);
    if (!text || !resume_token->path)
        return;
    const char *lines =
        ckpt_arena_printf(resume_token->arena, HEADING "\n%s\n%s\n", resume_token->subject, text);
    if (!create(resume_token))
        stand_aside(resume_token);
    else if (ckpt_disk_write(NULL, resume_token->descriptor, 0, ckpt_bytes_of(lines)) == 0)
        (void)ckpt_disk_sync(NULL, resume_token->descriptor);
}
