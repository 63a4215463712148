/* Making, copying and damaging files. */
#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/list.h"
#include "support/support.h"

static void make_parents(const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        (void)mkdir(text_of("%.*s", (int)(slash - path), path), 0777);
}

static struct stat status_of(const char *path)
{
    struct stat status;
    REQUIRE(stat(path, &status) == 0, "%s does not exist", path);
    return status;
}

void make_folder(const char *path)
{
    make_parents(text_of("%s/", path));
    REQUIRE(S_ISDIR(status_of(path).st_mode), "%s is no folder", path);
}

void make_link(const char *text, const char *path)
{
    make_parents(path);
    REQUIRE(symlink(text, path) == 0, "cannot link %s", path);
}

void move_path(const char *from, const char *to)
{
    make_parents(to);
    REQUIRE(rename(from, to) == 0, "cannot move %s", from);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void remove_path(const char *path)
{
    REQUIRE(nftw(path, remove_one, 16, FTW_DEPTH | FTW_PHYS) == 0, "cannot remove %s", path);
}

uint64_t file_size(const char *path)
{
    return status_of(path).st_size;
}

ckpt_bytes read_file(const char *path)
{
    size_t size = file_size(path);
    uint8_t *content = ckpt_arena_array(test_arena(), size + 1, 1);
    FILE *file = fopen(path, "rb");
    REQUIRE(file && content && fread(content, 1, size, file) == size, "cannot read %s", path);
    (void)fclose(file);
    return (ckpt_bytes){content, size};
}

void set_mtime(const char *path, int64_t seconds)
{
    const struct timespec times[] = {{.tv_sec = seconds}, {.tv_sec = seconds}};
    REQUIRE(utimensat(AT_FDCWD, path, times, 0) == 0, "cannot set the time of %s", path);
}

/* Writes at `offset`, then makes `size` the file's size unless that is CKPT_UNKNOWN. */
static void edit(const char *path, uint64_t offset, ckpt_bytes bytes, uint64_t size)
{
    struct stat before = {.st_mtim.tv_sec = SAMPLE_TIME};
    if (stat(path, &before) != 0)
        make_parents(path);
    int file = open(path, O_WRONLY | O_CREAT, 0666);
    const struct timespec times[] = {before.st_mtim, before.st_mtim};
    REQUIRE(file >= 0 &&
                (bytes.size == 0 ||
                 pwrite(file, bytes.data, bytes.size, (off_t)offset) == (ssize_t)bytes.size) &&
                (size == CKPT_UNKNOWN || ftruncate(file, (off_t)size) == 0) &&
                futimens(file, times) == 0 && close(file) == 0,
            "cannot write %s", path);
}

void write_file(const char *path, ckpt_bytes content)
{
    edit(path, 0, content, content.size);
}

void write_text(const char *path, const char *text)
{
    write_file(path, ckpt_bytes_of(text));
}

static void copy_folder(const char *from, const char *to)
{
    DIR *folder = opendir(from);
    REQUIRE(folder, "cannot list %s", from);
    make_folder(to);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!ckpt_text_is(entry->d_name, ".") && !ckpt_text_is(entry->d_name, ".."))
            copy_path(text_of("%s/%s", from, entry->d_name), text_of("%s/%s", to, entry->d_name));
    closedir(folder);
}

void copy_path(const char *from, const char *to)
{
    char text[PATH_MAX] = "";
    if (readlink(from, text, sizeof text - 1) > 0)
        make_link(text, to);
    else if (S_ISDIR(status_of(from).st_mode))
        copy_folder(from, to);
    else
        write_file(to, read_file(from));
}

void copy_sample(const char *sample, const char *to)
{
    copy_path(text_of(SOURCE_ROOT "/tests/samples/%s", sample), to);
}

uint64_t offset_of(const char *path, ckpt_bytes wanted)
{
    ckpt_bytes content = read_file(path);
    size_t at = ckpt_bytes_find(content, wanted);
    REQUIRE(at < content.size, "%s does not hold the wanted bytes", path);
    return at;
}

void cut_file(const char *path, uint64_t size)
{
    REQUIRE(size <= file_size(path), "%s is shorter already", path);
    edit(path, 0, CKPT_LITERAL(""), size);
}

void overwrite(const char *path, uint64_t offset, ckpt_bytes bytes)
{
    REQUIRE(ckpt_fits(offset, bytes.size, file_size(path)), "the range is not in %s", path);
    edit(path, offset, bytes, CKPT_UNKNOWN);
}

void flip_bit(const char *path, uint64_t offset)
{
    uint8_t byte = 0;
    int file = open(path, O_RDONLY);
    REQUIRE(pread(file, &byte, 1, (off_t)offset) == 1 && close(file) == 0, "cannot read %s", path);
    byte ^= 1;
    overwrite(path, offset, (ckpt_bytes){&byte, 1});
}

void zero_range(const char *path, uint64_t offset, uint64_t size)
{
    overwrite(path, offset, (ckpt_bytes){ckpt_arena_array(test_arena(), size, 1), size});
}

void append_bytes(const char *path, ckpt_bytes bytes)
{
    edit(path, file_size(path), bytes, CKPT_UNKNOWN);
}

void replace_text(const char *path, const char *old, const char *replacement)
{
    uint64_t at = offset_of(path, ckpt_bytes_of(old));
    ckpt_bytes rest = ckpt_bytes_after(read_file(path), at + strlen(old));
    edit(path, at, ckpt_bytes_of(replacement), at + strlen(replacement));
    append_bytes(path, rest);
}

void convert_to_crlf(const char *path)
{
    ckpt_bytes content = read_file(path);
    ckpt_buffer converted = {0};
    for (size_t i = 0; i < content.size; i++)
        ckpt_buffer_append(test_arena(), &converted,
                           content.data[i] == '\n' ? CKPT_LITERAL("\r\n")
                                                   : (ckpt_bytes){content.data + i, 1});
    write_file(path, ckpt_buffer_bytes(&converted));
}

void write_lfs_pointer(const char *path)
{
    write_text(path, text_of("version https://git-lfs.github.com/spec/v1\noid sha256:%064d\n"
                             "size 1048576\n",
                             7));
}

void write_error_page(const char *path)
{
    write_text(path, "<!DOCTYPE html>\n<html><head><title>403 Forbidden</title></head>\n"
                     "<body>You may not have this file.</body></html>\n");
}
