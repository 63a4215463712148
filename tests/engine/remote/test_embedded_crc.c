/* Two saves whose files all have the same CRC32C, since each chunk is followed by its own. */
#include "engine/remote/bucket.h"
#include "repair/repairing.h"
#include "transfer/uploading.h"

UPLOAD_SUITE(embedded_crc);

#define CODECS                                                                                     \
    "[{\"name\":\"bytes\",\"configuration\":{\"endian\":\"little\"}},{\"name\":\"crc32c\"}]"
#define SHARDING                                                                                   \
    "[{\"name\":\"sharding_indexed\",\"configuration\":{\"chunk_shape\":[512],\"codecs\":" CODECS  \
    ",\"index_codecs\":" CODECS "}}]"

enum { CHUNK = 512, STORED = CHUNK * sizeof(float) + sizeof(uint32_t) };

static void append_with_crc(const char *path, const void *data, size_t size)
{
    uint8_t crc[sizeof(uint32_t)];
    ckpt_store_le(crc, ckpt_crc32c(0, (ckpt_bytes){data, size}), sizeof crc);
    append_bytes(path, (ckpt_bytes){data, size});
    append_bytes(path, (ckpt_bytes){crc, sizeof crc});
}

/* A zarr array of two files, each one chunk or a shard of two. */
static void write_array(const char *folder, bool is_sharded, float value)
{
    int rows = is_sharded ? 2 * CHUNK : CHUNK;
    write_text(text_of("%s/zarr.json", folder),
               text_of("{\"zarr_format\":3,\"node_type\":\"array\",\"shape\":[%d],\"data_type\":"
                       "\"float32\",\"fill_value\":0,\"chunk_grid\":{\"name\":\"regular\","
                       "\"configuration\":{\"chunk_shape\":[%d]}},\"chunk_key_encoding\":"
                       "{\"name\":\"default\"},\"codecs\":%s}",
                       2 * rows, rows, is_sharded ? SHARDING : CODECS));
    float values[CHUNK];
    for (size_t i = 0; i < CHUNK; i++)
        values[i] = value + (float)i;
    for (int file = 0; file < 2; file++) {
        const char *path = text_of("%s/c/%d", folder, file);
        const uint64_t index[] = {0, STORED, STORED, STORED};
        write_text(path, "");
        for (int row = 0; row < rows; row += CHUNK)
            append_with_crc(path, values, sizeof values);
        if (is_sharded)
            append_with_crc(path, index, sizeof index);
    }
}

static void write_two_shard_sets(void)
{
    write_array("new", true, 1.1F);
    write_array("bucket/x", true, 2.3F);
    cr_assert_eq(ckpt_crc32c(0, read_file("new/c/0")), ckpt_crc32c(0, read_file("bucket/x/c/0")));
}

static void expect_told_apart(const char *url)
{
    expect_fate(compare(url, "new", 1), "new/c/0", CKPT_OUTCOME_DIFFERENT, "other bytes");
    expect_fate(push("new", url, 0, 1), "new/c/1", CKPT_OUTCOME_DIFFERENT, "other bytes");
    push("new", url, CKPT_PUSH_FORCE, 0);
    expect_fate(compare(url, "new", 0), "new/c/0", CKPT_OUTCOME_IDENTICAL, NULL);
}

Test(embedded_crc, another_save_on_s3_is_not_identical)
{
    write_two_shard_sets();
    serve_s3("checksum=crc32c");
    expect_told_apart("s3://bucket/x");
}

Test(embedded_crc, another_save_on_gcs_is_not_identical)
{
    write_two_shard_sets();
    serve_gcs("");
    expect_told_apart("gs://bucket/x");
}

Test(embedded_crc, a_write_that_lost_a_race_has_not_arrived)
{
    write_two_shard_sets();
    remove_path("bucket/x/zarr.json");
    mock *server = serve_s3("checksum=crc32c");
    mock_fault(server, "match='^HEAD .*/c/' status=404 times=2");
    push("new", "s3://bucket/x", 0, 1);
    cr_assert_str_eq(writes(server), "");
}

Test(embedded_crc, a_seal_vouches_only_by_another_kind)
{
    for (int is_sharded = 0; is_sharded < 2; is_sharded++) {
        const char *folder = text_of("a%d", is_sharded);
        write_array(folder, is_sharded, 1.1F);
        use_disk();
        SEAL(folder);
        use_bucket(KEEPS_CRC64);
        expect_reason(folder, CKPT_VERIFIED, "that is in its seal");
        use_bucket(KEEPS_CRC32C);
        expect_reason(folder, CKPT_VERIFIED, "it was read");
    }
}

Test(embedded_crc, a_seal_on_disk_notices_another_chunk)
{
    write_array("a", false, 1.1F);
    SEAL("a");
    expect_sound(check("a"), CKPT_VERIFIED);
    write_array("b", false, 2.3F);
    move_path("b/c/0", "a/c/0");
    EXPECT_WARNING(check("a"), CKPT_MODIFIED, "a/c/0");
}

Test(embedded_crc, a_seal_on_disk_notices_another_shard)
{
    write_two_shard_sets();
    SEAL("new");
    expect_sound(check("new"), CKPT_VERIFIED);
    move_path("bucket/x/c/0", "new/c/0");
    EXPECT_WARNING(check("new"), CKPT_MODIFIED, "new/c/0");
    cr_assert_eq(ckpt_report_usability(check("new")), CKPT_UNUSABLE);
}

Test(embedded_crc, repair_takes_nothing_from_another_save)
{
    write_two_shard_sets();
    SEAL("new");
    serve_s3("checksum=crc32c");
    remove_path("new/c/0");
    expect_refused(REPAIR("new", .from = {"s3://bucket/x"}), "another save");
}
