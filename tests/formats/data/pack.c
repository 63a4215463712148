#include "pack.h"

#include <archive.h>
#include <archive_entry.h>
#include <dirent.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

static struct archive *begin(const char *path, const char *options)
{
    struct archive *writer = archive_write_new();
    if (ckpt_text_ends(path, ".tar.zst")) {
        archive_write_set_format_pax_restricted(writer);
        archive_write_add_filter_zstd(writer);
    } else if (ckpt_text_ends(path, ".tar.lz4")) {
        archive_write_set_format_pax_restricted(writer);
        archive_write_add_filter_lz4(writer);
    } else {
        REQUIRE(archive_write_set_format_filter_by_ext_def(writer, path, ".tar") == ARCHIVE_OK,
                "packing failed");
    }
    REQUIRE(archive_write_set_options(writer, options) == ARCHIVE_OK, "packing failed");
    REQUIRE(archive_write_open_filename(writer, path) == ARCHIVE_OK, "packing failed");
    return writer;
}

static void add(struct archive *writer, const test_member *member)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, member->path);
    mode_t type = ckpt_text_ends(member->path, "/") ? AE_IFDIR : AE_IFREG;
    archive_entry_set_mode(entry, (member->symlink ? AE_IFLNK : type) | 0755);
    archive_entry_set_size(entry, (la_int64_t)member->content.size + member->hole);
    if (member->hole)
        archive_entry_sparse_add_entry(entry, 0, (la_int64_t)member->content.size);
    archive_entry_set_mtime(entry, SAMPLE_TIME, 0);
    archive_entry_set_symlink(entry, member->symlink);
    archive_entry_set_hardlink(entry, member->hard_link);
    REQUIRE(archive_write_header(writer, entry) >= ARCHIVE_WARN, "packing failed");
    if (member->content.size)
        REQUIRE(archive_write_data(writer, member->content.data, member->content.size) > 0,
                "packing failed");
    archive_entry_free(entry);
}

static void add_tree(struct archive *writer, const char *folder, const char *prefix)
{
    struct dirent **names;
    int count = scandir(folder, &names, NULL, alphasort);
    REQUIRE(count >= 0, "packing failed");
    for (int i = 0; i < count; free(names[i++])) {
        const char *name = names[i]->d_name;
        const char *path = text_of("%s/%s", folder, name), *inner = text_of("%s%s", prefix, name);
        struct stat status;
        char link[PATH_MAX] = "";
        REQUIRE(lstat(path, &status) == 0, "packing failed");
        if (S_ISREG(status.st_mode)) {
            add(writer, &(test_member){inner, read_file(path)});
        } else if (readlink(path, link, sizeof link - 1) > 0) {
            add(writer, &(test_member){inner, .symlink = link});
        } else if (!ckpt_text_is(name, ".") && !ckpt_text_is(name, "..")) {
            add(writer, &(test_member){text_of("%s/", inner)});
            add_tree(writer, path, text_of("%s/", inner));
        }
    }
    free(names);
}

static void finish(struct archive *writer, const char *path)
{
    REQUIRE(archive_write_free(writer) == ARCHIVE_OK, "packing failed");
    set_mtime(path, SAMPLE_TIME);
}

void pack_folder_with(const char *folder, const char *archive, const char *options)
{
    struct archive *writer = begin(archive, options);
    add_tree(writer, folder, "");
    finish(writer, archive);
}

void pack_folder(const char *folder, const char *archive)
{
    pack_folder_with(folder, archive, "");
}

void pack_members(const char *archive, const test_member *members)
{
    struct archive *writer = begin(archive, "");
    for (; members->path; members++)
        add(writer, members);
    finish(writer, archive);
}

static uint8_t *room_for(size_t size)
{
    uint8_t *buffer = ckpt_arena_alloc(test_arena(), size + 1);
    cr_assert_not_null(buffer);
    return buffer;
}

static ckpt_bytes filtered(int filter, ckpt_bytes plain)
{
    size_t capacity = plain.size + plain.size / 8 + 1024, size;
    uint8_t *buffer = room_for(capacity);
    struct archive *writer = archive_write_new();
    archive_write_set_format_raw(writer);
    archive_write_add_filter(writer, filter);
    archive_write_set_bytes_in_last_block(writer, 1);
    cr_assert_eq(archive_write_set_options(writer, "compression-level=1"), ARCHIVE_OK);
    cr_assert_eq(archive_write_open_memory(writer, buffer, capacity, &size), ARCHIVE_OK);
    add(writer, &(test_member){"data", plain});
    cr_assert_eq(archive_write_free(writer), ARCHIVE_OK);
    return (ckpt_bytes){buffer, size};
}

ckpt_bytes packed(ckpt_codec codec, ckpt_bytes plain)
{
    static const int filters[] = {[CKPT_CODEC_XZ] = ARCHIVE_FILTER_XZ,
                                  [CKPT_CODEC_BZIP2] = ARCHIVE_FILTER_BZIP2,
                                  [CKPT_CODEC_LZ4] = ARCHIVE_FILTER_LZ4};
    if (filters[codec])
        return filtered(filters[codec], plain);
    size_t capacity = plain.size + plain.size / 8 + 256;
    uint8_t *buffer = room_for(capacity);
    if (codec == CKPT_CODEC_ZSTD) {
        ZSTD_CCtx *context = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
        size_t size = ZSTD_compress2(context, buffer, capacity, plain.data, plain.size);
        ZSTD_freeCCtx(context);
        cr_assert_not(ZSTD_isError(size));
        return (ckpt_bytes){buffer, size};
    }
    static const int window_bits[] = {
        [CKPT_CODEC_DEFLATE] = -15, [CKPT_CODEC_ZLIB] = 15, [CKPT_CODEC_GZIP] = 31};
    z_stream stream = {.next_in = (uint8_t *)plain.data,
                       .avail_in = (uInt)plain.size,
                       .next_out = buffer,
                       .avail_out = (uInt)capacity};
    cr_assert_eq(deflateInit2(&stream, 1, Z_DEFLATED, window_bits[codec], 8, 0), Z_OK);
    cr_assert_eq(deflate(&stream, Z_FINISH), Z_STREAM_END);
    deflateEnd(&stream);
    return (ckpt_bytes){buffer, stream.total_out};
}

ckpt_bytes joined(ckpt_bytes first, ckpt_bytes second)
{
    uint8_t *buffer = room_for(first.size + second.size);
    memcpy(buffer, first.data, first.size);
    memcpy(buffer + first.size, second.data, second.size);
    return (ckpt_bytes){buffer, first.size + second.size};
}

ckpt_bytes repeated(ckpt_bytes bytes, size_t times)
{
    uint8_t *buffer = room_for(bytes.size * times);
    for (size_t i = 0; i < times; i++)
        memcpy(buffer + i * bytes.size, bytes.data, bytes.size);
    return (ckpt_bytes){buffer, bytes.size * times};
}

ckpt_bytes noise(size_t size)
{
    uint8_t *buffer = room_for(size);
    for (size_t i = 0; i < size; i++)
        buffer[i] = (uint8_t)random_below(256);
    return (ckpt_bytes){buffer, size};
}
