#include "engine/remote/bucket.h"

#include <errno.h>

#include "engine/options.h"
#include "formats/tensorflow/builder.h"

static const ckpt_store *const real = &ckpt_local_store;

static struct {
    uint64_t inode;
    ckpt_sums sums;
} frozen;

static bucket the_bucket;

/* It runs on the check's threads, so it may not use the test's arena. */
static ckpt_sums all_sums_of(const char *path, uint64_t size)
{
    uint8_t *data = malloc(size + 1), hash[CKPT_HASH_MAX_SIZE];
    FILE *file = fopen(path, "rb");
    ckpt_bytes bytes = {data, size};
    REQUIRE(data && file && fread(data, 1, size, file) == size && fclose(file) == 0 &&
                ckpt_hash(CKPT_SHA256, bytes, hash),
            "%s cannot be summed", path);
    ckpt_sums sums = {.crc32 = ckpt_crc_update(CKPT_CRC32, 0, bytes),
                      .crc32c = ckpt_crc32c(0, bytes),
                      .crc64 = ckpt_crc64_update(0, bytes)};
    memcpy(sums.hash, hash, sizeof sums.hash);
    free(data);
    return sums;
}

void freeze_checksum(const char *path)
{
    ckpt_stat stat;
    REQUIRE(real->stat(real, path, &stat) == 0, "%s is absent", path);
    frozen.inode = stat.inode;
    frozen.sums = all_sums_of(path, stat.size);
}

static int bucket_sums(const ckpt_store *store, const char *path, ckpt_sums *sums)
{
    const bucket *self = (const bucket *)store;
    ckpt_stat stat;
    int error = self->fails_sums ? EIO : real->stat(real, path, &stat);
    if (error)
        return error;
    *sums = stat.inode == frozen.inode ? frozen.sums : all_sums_of(path, stat.size);
    sums->has_crc32 = self->keeps == KEEPS_CRC32;
    sums->has_crc32c = self->keeps == KEEPS_CRC32C;
    sums->has_crc64 = self->keeps == KEEPS_CRC64;
    sums->hash_kind = self->keeps == KEEPS_SHA256 ? CKPT_SHA256 : CKPT_HASH_NONE;
    sums->is_identity = self->is_identity;
    return 0;
}

static int bucket_read(const ckpt_store *store, ckpt_handle handle, uint64_t offset, void *buffer,
                       size_t size, size_t *arrived)
{
    bucket *self = (bucket *)store;
    self->reads++;
    uint64_t total = atomic_fetch_add(&self->bytes, size) + size;
    if (total > self->failing_after && self->failing_after)
        return ECONNRESET;
    return real->read(real, handle, offset, buffer, size, arrived);
}

bucket *use_bucket(kept_sum keeps)
{
    the_bucket = (bucket){*real, keeps};
    the_bucket.store.read = bucket_read;
    the_bucket.store.sums = bucket_sums;
    the_bucket.store.is_remote = true;
    the_bucket.store.is_live = false;
    test_options()->file_system = &the_bucket.store;
    return &the_bucket;
}

void use_disk(void)
{
    test_options()->file_system = real;
}

static ckpt_bytes noise(size_t size)
{
    uint8_t *bytes = ckpt_arena_alloc(test_arena(), size);
    uint32_t state = (uint32_t)random_below(UINT32_MAX);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)((state = state * 1664525 + 1013904223) >> 24);
    return (ckpt_bytes){bytes, size};
}

void write_bundle(size_t count, size_t tensor_size)
{
    ckpt_bytes data = noise(count * tensor_size);
    tf_row *rows = ckpt_arena_array(test_arena(), count + 1, sizeof *rows);
    rows[0] = TF_ROW("", tf_header(1));
    for (size_t i = 0; i < count; i++) {
        uint32_t crc = ckpt_crc32c(0, (ckpt_bytes){data.data + i * tensor_size, tensor_size});
        rows[i + 1] = (tf_row){ckpt_bytes_of(text_of("w%03zu", i)),
                               TF_JOIN(tf_vector(TF_UINT8, tensor_size),
                                       tf_stored_as(i * tensor_size, tensor_size, crc))};
    }
    write_file(TF_DATA, data);
    tf_write_table(TF_INDEX, (tf_layout){0}, rows, count + 1);
}

static void append(ckpt_buffer *buffer, ckpt_bytes bytes)
{
    REQUIRE(ckpt_buffer_append(test_arena(), buffer, bytes), "out of memory");
}

static ckpt_bytes field(size_t value)
{
    return tf_u32le((uint32_t)value);
}

uint64_t write_zip(const char *path, size_t count, size_t member_size)
{
    ckpt_buffer body = {0}, directory = {0};
    for (size_t i = 0; i < count; i++) {
        ckpt_bytes data = noise(member_size), name = ckpt_bytes_of(text_of("m%03zu", i));
        ckpt_bytes fields =
            TF_JOIN(field(20), tf_zeros(6), field(ckpt_crc_update(CKPT_CRC32, 0, data)),
                    field(member_size), field(member_size), field(name.size));
        append(&directory,
               TF_JOIN(CKPT_LITERAL("PK\1\2\24\0"), fields, tf_zeros(10), field(body.count), name));
        append(&body, TF_JOIN(CKPT_LITERAL("PK\3\4"), fields, name, data));
    }
    write_file(path, TF_JOIN(ckpt_buffer_bytes(&body), ckpt_buffer_bytes(&directory),
                             CKPT_LITERAL("PK\5\6\0\0\0\0"), field(count << 16 | count),
                             field(directory.count), field(body.count), tf_zeros(2)));
    return body.count - member_size;
}

const ckpt_artifact *expect_reason(const char *target, ckpt_status status, const char *says)
{
    const ckpt_report *report = check(target);
    expect_sound(report, status);
    const ckpt_artifact *artifact = ckpt_report_artifact(report, 0);
    const char *reason = ckpt_artifact_reason(artifact);
    REQUIRE(reason && strstr(reason, says), "wanted '%s' in %s", says, json_of(report));
    return artifact;
}

mock *start_s3(const char *settings)
{
    make_folder("bucket");
    mock *server = mock_start("s3", text_of("root=bucket public=1 %s", settings));
    setenv("AWS_ENDPOINT_URL", server->url, true);
    return server;
}
