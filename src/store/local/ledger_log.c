#include "store/local/ledger_log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/system.h"
#include "base/text.h"
#include "digest/crc.h"
#include "store/local/disk.h"
#include "wire/fields.h"

#define HEADING CKPT_LITERAL("ckptcheck-receipts 1\n")
#define LARGEST_LOG (512 * CKPT_MIB)

enum {
    FRAME_SIZE = 8,
    LARGEST_HEADER = 2 * PATH_MAX,
    DAY = 24 * 60 * 60,
    LONGEST_DISUSE = 400 * DAY, /* so that a yearly scrub keeps its logs */
    OPEN_FLAGS = O_CLOEXEC | O_NOCTTY | O_NOFOLLOW | O_NONBLOCK,
};

static void header_fields(ckpt_fields *fields, ckpt_log_header *header)
{
    ckpt_field_text(fields, &header->folder);
    CKPT_FIELD(fields, header->device, UINT64_MAX);
    CKPT_FIELD(fields, header->entry_count, UINT32_MAX);
}

static void entry_fields(ckpt_fields *fields, ckpt_log_entry *entry)
{
    ckpt_field_text(fields, &entry->name);
    ckpt_field_text(fields, &entry->anchor);
    CKPT_FIELD(fields, entry->scope, UINT64_MAX);
    ckpt_field_bytes(fields, &entry->body);
    fields->has_failed |= !entry->name || !entry->anchor;
}

/* Returns where the frame starts, for end_frame. */
static size_t begin_frame(ckpt_fields *out)
{
    size_t start = out->written.count;
    ckpt_buffer_append(out->arena, &out->written,
                       (ckpt_bytes){(uint8_t[FRAME_SIZE]){0}, FRAME_SIZE});
    return start;
}

static void end_frame(ckpt_fields *out, size_t start)
{
    if (!ckpt_fields_end(out))
        return;
    ckpt_bytes content = ckpt_bytes_after(ckpt_buffer_bytes(&out->written), start + FRAME_SIZE);
    ckpt_store_le(out->written.items + start, content.size, 4);
    ckpt_store_le(out->written.items + start + 4, ckpt_crc32c(0, content), 4);
}

static void add_entry(ckpt_fields *out, ckpt_log_entry entry)
{
    size_t start = begin_frame(out);
    entry_fields(out, &entry);
    end_frame(out, start);
}

/* Empty, which is no record, if the frame is cut or does not match its CRC. */
static ckpt_fields take_frame(ckpt_arena *arena, ckpt_cursor *log)
{
    uint32_t size, crc;
    ckpt_bytes content;
    bool is_whole = ckpt_cursor_u32le(log, &size) && ckpt_cursor_u32le(log, &crc) &&
                    ckpt_cursor_take(log, size, &content) && ckpt_crc32c(0, content) == crc;
    return ckpt_fields_to_read(arena, is_whole ? content : CKPT_LITERAL(""));
}

static ckpt_log_header take_header(ckpt_arena *arena, ckpt_cursor *log)
{
    ckpt_log_header header = {0};
    if (!ckpt_cursor_expect(log, HEADING, "it is no log of this version"))
        return header;
    ckpt_fields fields = take_frame(arena, log);
    header_fields(&fields, &header);
    return ckpt_fields_end(&fields) ? header : (ckpt_log_header){0};
}

/* The start of a file, and in `idle` the seconds since it was written. */
static ckpt_bytes read_start(ckpt_arena *arena, const char *path, uint64_t most, int64_t *idle)
{
    struct stat status;
    ckpt_bytes bytes = {0};
    int descriptor = open(path, O_RDONLY | OPEN_FLAGS);
    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
        size_t size = ckpt_min((uint64_t)status.st_size, most);
        uint8_t *buffer = ckpt_arena_alloc(arena, size + 1);
        if (buffer && ckpt_disk_read(NULL, descriptor, 0, buffer, size, &size) == 0)
            bytes = (ckpt_bytes){buffer, size};
        *idle = ckpt_wall_clock() / CKPT_SECOND - status.st_mtime;
    }
    (void)ckpt_disk_close(NULL, &descriptor);
    return bytes;
}

ckpt_log ckpt_log_read(ckpt_arena *arena, const char *path)
{
    int64_t idle = 0;
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(read_start(arena, path, LARGEST_LOG, &idle), 0, &fault);
    ckpt_log log = {take_header(arena, &cursor)};
    while (log.header.folder && !log.is_garbled && ckpt_cursor_left(&cursor)) {
        ckpt_log_entry entry = {0};
        ckpt_fields fields = take_frame(arena, &cursor);
        entry_fields(&fields, &entry);
        log.is_garbled = !ckpt_fields_end(&fields) || !CKPT_PUSH(arena, &log.entries, entry);
    }
    if (idle > DAY) /* which tells a sweep that it is in use */
        (void)utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
    return log;
}

/* On Linux, a write to a descriptor with O_APPEND goes to the end, whatever its offset. */
static int write_and_close(int descriptor, const ckpt_fields *out)
{
    int error = ckpt_fields_end(out)
                    ? ckpt_disk_write(NULL, descriptor, 0, ckpt_buffer_bytes(&out->written))
                    : ENOMEM;
    int close_error = ckpt_disk_close(NULL, &descriptor);
    return error ? error : close_error;
}

static uint64_t device_of(const char *folder)
{
    struct stat status;
    return folder[0] == '/' && stat(folder, &status) == 0 ? status.st_dev : 0;
}

int ckpt_log_write(ckpt_arena *arena, const char *path, const char *folder,
                   ckpt_log_entries entries)
{
    ckpt_fields out = {arena};
    ckpt_buffer_append(arena, &out.written, HEADING);
    size_t start = begin_frame(&out);
    header_fields(&out, &(ckpt_log_header){folder, device_of(folder), entries.count});
    end_frame(&out, start);
    CKPT_EACH (entry, &entries)
        add_entry(&out, *entry);
    char temporary[PATH_MAX];
    (void)snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    int descriptor = mkostemp(temporary, O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    int error = write_and_close(descriptor, &out);
    error = error ? error : ckpt_disk_rename(NULL, temporary, path);
    if (error)
        (void)unlink(temporary);
    return error;
}

int ckpt_log_append(ckpt_arena *arena, const char *path, ckpt_log_entry entry)
{
    int descriptor = open(path, O_WRONLY | O_APPEND | OPEN_FLAGS);
    if (descriptor < 0)
        return errno;
    /* Only a reader rewrites a log, and none may ever come. */
    if (lseek(descriptor, 0, SEEK_END) > (off_t)LARGEST_LOG)
        (void)unlink(path);
    ckpt_fields out = {arena};
    add_entry(&out, entry);
    return write_and_close(descriptor, &out);
}

/* Another device may be a mount that hangs, a disk that is unplugged, or another host's. */
static bool is_obsolete(ckpt_arena *arena, const char *path, uint64_t device)
{
    int64_t idle = 0;
    ckpt_fault fault = {0};
    ckpt_cursor cursor =
        ckpt_cursor_over(read_start(arena, path, LARGEST_HEADER, &idle), 0, &fault);
    bool is_temporary = strchr(ckpt_path_name(path), '.') != NULL;
    if (idle > (is_temporary ? DAY : LONGEST_DISUSE))
        return true;
    ckpt_log_header header = take_header(arena, &cursor);
    return device && header.folder && header.device == device && access(header.folder, F_OK) != 0 &&
           (errno == ENOENT || errno == ENOTDIR);
}

size_t ckpt_logs_sweep(const char *home, const char *folder, size_t most)
{
    ckpt_arena arena;
    ckpt_arena_init(&arena, NULL, CKPT_UNKNOWN);
    ckpt_strings names = {0};
    DIR *listing = opendir(home);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if (entry->d_name[0] != '.')
            (void)CKPT_PUSH(&arena, &names, ckpt_arena_string(&arena, entry->d_name));
    if (listing)
        closedir(listing);
    /* The names are hashes, and the clock chooses where to begin, so each gets its turn. */
    uint64_t first = (uint64_t)ckpt_steady_clock(), device = device_of(folder);
    for (size_t i = 0; i < ckpt_min(most, names.count); i++) {
        ckpt_arena scratch;
        ckpt_arena_init_child(&scratch, &arena);
        const char *path = ckpt_path_join(&scratch, home, names.items[(first + i) % names.count]);
        if (is_obsolete(&scratch, path, device))
            (void)unlink(path);
        ckpt_arena_release(&scratch);
    }
    ckpt_arena_release(&arena);
    return names.count;
}
