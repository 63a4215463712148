#include "transfer/resume_token.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "store/local/disk.h"

#define MAGIC "ckptcheck-upload "
#define HEADING MAGIC "1"

enum { MOST_SIZE = 16 * 1024 };

static const char *state_folder(ckpt_arena *arena)
{
    const char *state = secure_getenv("XDG_STATE_HOME"), *home = secure_getenv("HOME");
    if (state && state[0] == '/')
        return ckpt_path_join(arena, ckpt_path_trim(arena, state), "ckptcheck/uploads");
    return home && home[0] == '/' ? ckpt_path_join(arena, ckpt_path_trim(arena, home),
                                                   ".local/state/ckptcheck/uploads")
                                  : NULL;
}

/* The target is only read, even if it is the home folder. */
static bool lies_in_target(ckpt_arena *arena, const ckpt_transfer *transfer, const char *path)
{
    char folder[PATH_MAX];
    return !transfer->manifest.name && realpath(transfer->manifest.folder, folder) &&
           ckpt_text_starts(path, ckpt_arena_printf(arena, "%s/", folder));
}

static const char *path_for(ckpt_arena *arena, const ckpt_transfer *transfer, const char *url)
{
    uint8_t hash[CKPT_HASH_MAX_SIZE];
    const char *folder = state_folder(arena);
    if (!folder || lies_in_target(arena, transfer, folder) ||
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

static void stand_aside(ckpt_ticket *ticket)
{
    ckpt_ticket_close(ticket);
    ticket->path = NULL;
}

bool ckpt_ticket_parse(ckpt_ticket *ticket, ckpt_bytes stored)
{
    if (!ckpt_bytes_ends(stored, CKPT_LITERAL("\n")))
        return true;
    ckpt_bytes heading = ckpt_bytes_split(&stored, '\n');
    if (!ckpt_bytes_is(heading, HEADING))
        return !ckpt_bytes_starts(heading, CKPT_LITERAL(MAGIC));
    ckpt_bytes subject = ckpt_bytes_split(&stored, '\n');
    ckpt_bytes text = ckpt_bytes_split(&stored, '\n');
    if (text.size) {
        ticket->text = ckpt_arena_text(ticket->arena, text);
        ticket->is_stale = !ckpt_bytes_is(subject, ticket->subject);
    }
    return true;
}

static void load(ckpt_ticket *ticket)
{
    uint8_t buffer[MOST_SIZE];
    ckpt_bytes stored = {buffer};
    if (ckpt_disk_read(NULL, ticket->descriptor, 0, buffer, sizeof buffer, &stored.size) == 0 &&
        !ckpt_ticket_parse(ticket, stored))
        stand_aside(ticket);
}

void ckpt_ticket_open(ckpt_ticket *ticket, ckpt_arena *arena, const ckpt_transfer *transfer,
                      const ckpt_transfer_file *file)
{
    const ckpt_digests *digests = &file->local->digests;
    *ticket =
        (ckpt_ticket){arena, path_for(arena, transfer, file->destination), CKPT_NO_DESCRIPTOR};
    ticket->subject = ckpt_arena_printf(
        arena, "%" PRIu64 " %" PRIu64 " %016" PRIx64 " %s", digests->size, digests->part_size,
        digests->whole.crc64, file->version && !file->is_removed_first ? file->version : "-");
    if (!ticket->path || ckpt_disk_open(NULL, ticket->path, &ticket->descriptor) != 0)
        return;
    if (is_ours(ticket->descriptor))
        load(ticket);
    else
        stand_aside(ticket);
}

void ckpt_ticket_close(ckpt_ticket *ticket)
{
    (void)ckpt_disk_close(NULL, &ticket->descriptor);
}

static bool create(ckpt_ticket *ticket)
{
    for (const char *slash = ticket->path; slash[0] && (slash = strchr(slash + 1, '/'));) {
        ckpt_bytes folder = {(const uint8_t *)ticket->path, (size_t)(slash - ticket->path)};
        (void)mkdir(ckpt_arena_text(ticket->arena, folder), S_IRWXU);
    }
    return ckpt_disk_create(NULL, ticket->path, S_IRUSR | S_IWUSR, &ticket->descriptor) == 0 &&
           is_ours(ticket->descriptor);
}

void ckpt_ticket_keep(ckpt_ticket *ticket, const char *text)
{
    if (text && ckpt_text_is(ticket->text, text))
        return;
    ticket->text = ckpt_arena_string(ticket->arena, text);
    ticket->is_stale = false;
    if (ticket->descriptor != CKPT_NO_DESCRIPTOR)
        (void)ckpt_disk_unlink(NULL, ticket->path);
    ckpt_ticket_close(ticket);
    if (!text || !ticket->path)
        return;
    const char *lines =
        ckpt_arena_printf(ticket->arena, HEADING "\n%s\n%s\n", ticket->subject, text);
    if (!create(ticket))
        stand_aside(ticket);
    else if (ckpt_disk_write(NULL, ticket->descriptor, 0, ckpt_bytes_of(lines)) == 0)
        (void)ckpt_disk_sync(NULL, ticket->descriptor);
}
