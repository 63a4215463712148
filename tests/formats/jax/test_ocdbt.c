#include "digest/crc.h"
#include "files.h"

SUITE(ocdbt);

#define MANIFEST "store/manifest.ocdbt"
#define NODE_MAGIC CKPT_LITERAL("\x0c\xdb\x20\xde")

enum { HEADER_SIZE = 14, CRC_SIZE = 4 };

static const char *copy_store(void)
{
    copy_sample("jax/good-ocdbt-deep", "store");
    return largest_file("store/d/*");
}

static uint64_t envelope_size(const char *path, uint64_t offset)
{
    return ckpt_load_u64le(read_file(path).data + offset + 4);
}

/* Gives an envelope the CRC of what it now holds, as a faulty writer would. */
static void renew_crc(const char *path, uint64_t offset)
{
    uint64_t size = envelope_size(path, offset) - CRC_SIZE;
    uint8_t crc[CRC_SIZE];
    ckpt_store_le(crc, ckpt_crc32c(0, (ckpt_bytes){read_file(path).data + offset, size}),
                  sizeof crc);
    overwrite(path, offset + size, (ckpt_bytes){crc, sizeof crc});
}

/* The root is written last. */
static uint64_t root_offset(const char *path)
{
    ckpt_bytes bytes = read_file(path);
    uint64_t offset = bytes.size;
    while (!ckpt_bytes_starts(ckpt_bytes_after(bytes, offset), NODE_MAGIC))
        offset--;
    return offset;
}

Test(ocdbt, every_key_of_a_deep_tree_is_found)
{
    copy_store();
    const ckpt_artifact *store = expect_artifact(check("store"), "store", "ocdbt", CKPT_WELLFORMED);
    cr_assert(strstr(ckpt_artifact_description(store), "40 keys"));
}

Test(ocdbt, only_the_newest_numbered_manifest_counts)
{
    copy_sample("jax/good-ocdbt-numbered", "store");
    cut_file("store/manifest.0000000000000002", 20);
    expect_sound(check("store"), CKPT_WELLFORMED);
    cut_file("store/manifest.0000000000000003", 20);
    EXPECT_ERROR(check("store"), CKPT_TRUNCATED, "store/manifest.0000000000000003",
                 .offset = AT(20));
}

Test(ocdbt, one_hosts_store_need_not_be_complete)
{
    copy_sample("jax/good-orbax", "ckpt");
    expect_artifact(check("ckpt/ocdbt.process_0"), "ckpt/ocdbt.process_0", "ocdbt",
                    CKPT_WELLFORMED);
}

Test(ocdbt, a_changed_leaf_fails_its_crc_even_in_a_quick_check)
{
    const char *file = copy_store();
    uint64_t leaf = offset_of(file, NODE_MAGIC);
    flip_bit(file, leaf + 30);
    EXPECT_ERROR(check("store"), CKPT_CHECKSUM, file, .item = "b-tree node");
    cr_assert_eq(ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true), CKPT_OK);
    EXPECT_ERROR(check("store"), CKPT_CHECKSUM, file, .offset = AT(leaf));
}

Test(ocdbt, a_manifest_is_exactly_its_file)
{
    copy_store();
    uint64_t size = file_size(MANIFEST);
    append_bytes(MANIFEST, CKPT_LITERAL("\n"));
    EXPECT_ERROR(check("store"), CKPT_MALFORMED, MANIFEST, .offset = AT(size));
}

Test(ocdbt, a_later_version_is_unsupported)
{
    copy_store();
    overwrite(MANIFEST, HEADER_SIZE - 2, CKPT_LITERAL("\1"));
    renew_crc(MANIFEST, 0);
    EXPECT_WARNING(check("store"), CKPT_UNSUPPORTED, MANIFEST);
}

Test(ocdbt, a_path_may_not_leave_the_store)
{
    copy_store();
    overwrite(MANIFEST, offset_of(MANIFEST, CKPT_LITERAL("d/")), CKPT_LITERAL("../"));
    renew_crc(MANIFEST, 0);
    EXPECT_ERROR(check("store"), CKPT_MALFORMED, MANIFEST, .says = "outside");
}

Test(ocdbt, the_keys_must_add_up_to_the_manifests_count)
{
    copy_store();
    overwrite(MANIFEST, offset_of(MANIFEST, CKPT_LITERAL("\0\3\x28")) + 2, CKPT_LITERAL("\x29"));
    renew_crc(MANIFEST, 0);
    EXPECT_ERROR(check("store"), CKPT_INCONSISTENT, MANIFEST, .says = "41 keys");
}

static void sweep_behind_crc(const char *path, uint64_t offset)
{
    ckpt_bytes sound = read_file(path);
    uint64_t end = offset + envelope_size(path, offset) - CRC_SIZE, refused = 0;
    for (uint64_t at = offset + HEADER_SIZE; at < end; at++) {
        uint8_t byte = (uint8_t)random_below(UINT8_MAX + 1);
        overwrite(path, at, (ckpt_bytes){&byte, 1});
        renew_crc(path, offset);
        const ckpt_report *report = check("store");
        cr_assert_not_null(ckpt_report_artifact(report, 0));
        refused += ckpt_report_count(report, CKPT_DAMAGED);
        write_file(path, sound);
    }
    cr_assert_gt(refused, 0);
}

Test(ocdbt, any_body_with_a_right_crc_gets_a_verdict)
{
    const char *file = copy_store();
    sweep_behind_crc(MANIFEST, 0);
    sweep_behind_crc(file, offset_of(file, NODE_MAGIC));
    sweep_behind_crc(file, root_offset(file));
}

Test(ocdbt, sweeps)
{
    expect_cuts_found("store", copy_store());
    expect_failures_survived("store");
}
