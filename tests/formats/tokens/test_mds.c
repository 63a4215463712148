#include "formats/data/pack.h"
#include "repair/repairing.h"

SUITE(mds);

#define INDEX "d/index.json"
#define FIRST "d/shard.00000.mds"
#define SECOND "d/shard.00001.mds"
#define INNER "d/1/shard.00000.mds"

enum { SAMPLE_SIZE = 52 };

static const char *const codecs[] = {"br", "bz2", "gz", "snappy", "zstd"};

static void lay_out(const char *sample)
{
    make_folder("d");
    remove_path("d");
    copy_sample(text_of("tokens/good-%s", sample), "d");
}

/* Changes the first digit of the first hash of that name after `key`. */
static void change_hash(const char *key, const char *name)
{
    ckpt_bytes text = read_file(INDEX), mark = ckpt_bytes_of(text_of("\"%s\": \"", name));
    size_t at = offset_of(INDEX, ckpt_bytes_of(key));
    at += ckpt_bytes_find(ckpt_bytes_after(text, at), mark) + mark.size;
    overwrite(INDEX, at, ckpt_bytes_of(text.data[at] == '0' ? "1" : "0"));
}

Test(mds, every_codec_and_kind_of_shard_verifies)
{
    lay_out("mds-kinds");
    const ckpt_report *report = check("d");
    expect_sound(report, CKPT_VERIFIED);
    cr_assert_eq(ckpt_report_count(report, CKPT_VERIFIED), 7);
    flip_bit("d/json/shard.00000.json.meta.gz", 4);
    EXPECT_ERROR(check("d"), CKPT_CHECKSUM, "d/json/shard.00000.json.meta.gz", .says = "XXH32");
}

Test(mds, every_hash_is_compared)
{
    static const char *const names[] = {"blake2b",  "blake2s",  "md5",    "sha1",     "sha224",
                                        "sha256",   "sha384",   "sha512", "sha3_224", "sha3_256",
                                        "sha3_384", "sha3_512", "xxh32",  "xxh64",    "xxh3_64",
                                        "xxh128",   "xxh3_128"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        lay_out("mds-kinds/all-hashes");
        change_hash("raw_data", names[i]);
        EXPECT_ERROR(check("d"), CKPT_CHECKSUM, FIRST);
    }
}

Test(mds, packed_shard_is_held_against_both_hashes)
{
    for (size_t i = 0; i < CKPT_COUNT(codecs); i++) {
        const char *shard = text_of(FIRST ".%s", codecs[i]);
        lay_out(text_of("mds-kinds/%s", codecs[i]));
        change_hash("raw_data", "md5");
        EXPECT_ERROR(check("d"), CKPT_CHECKSUM, shard, .says = "once unpacked, its MD5");
        lay_out(text_of("mds-kinds/%s", codecs[i]));
        change_hash("zip_data", "md5");
        EXPECT_ERROR(check("d"), CKPT_CHECKSUM, shard, .offset = AT(0));
    }
}

Test(mds, shard_that_the_loader_has_unpacked_will_do)
{
    lay_out("mds-kinds/gz");
    cr_assert_eq(run_shell("gzip -d " FIRST ".gz", NULL, NULL), 0);
    expect_sound(check("d"), CKPT_VERIFIED);
    remove_path(FIRST);
    EXPECT_ERROR(check("d"), CKPT_MISSING, FIRST ".gz", .next = "--allow missing");
}

Test(mds, merged_folders_are_one_artifact_and_each_is_one_alone)
{
    lay_out("mds-merged");
    const ckpt_report *report = check("d");
    cr_assert(
        strstr(ckpt_artifact_description(expect_artifact(report, "d", "mds", CKPT_WELLFORMED)),
               "6 samples"));
    cr_assert_eq(ckpt_report_count(report, CKPT_WELLFORMED), 1);
    expect_artifact(check("d/1"), "d/1", "mds", CKPT_WELLFORMED);
}

Test(mds, inner_index_is_checked_where_there_is_one)
{
    lay_out("mds-merged");
    replace_text("d/1/index.json", "\"samples\": 3", "\"samples\": 2");
    EXPECT_ERROR(check("d"), CKPT_INCONSISTENT, INNER, .says = "counts 2");
    cut_file("d/1/index.json", 30);
    EXPECT_ERROR(check("d"), CKPT_TRUNCATED, "d/1/index.json");
    remove_path("d/1/index.json");
    expect_sound(check("d"), CKPT_WELLFORMED);
    expect_failures_survived("d");
}

Test(mds, fault_is_reported_once_though_two_indexes_list_the_shard)
{
    lay_out("mds-merged");
    zero_range(INNER, 8, 4);
    cr_assert_null(ckpt_artifact_finding(expect_artifact(check("d"), "d", "mds", CKPT_DAMAGED), 1));
}

Test(mds, without_hashes_the_structure_shows_holes)
{
    lay_out("mds-merged");
    uint64_t last = file_size(INNER) - SAMPLE_SIZE;
    zero_range(INNER, last, SAMPLE_SIZE);
    EXPECT_ERROR(check("d"), CKPT_MALFORMED, INNER, "sample 2", AT(last), .says = "zeros");
    lay_out("mds-merged");
    zero_range(INNER, 8, 4);
    EXPECT_ERROR(check("d"), CKPT_MALFORMED, INNER, "sample 1", AT(8));
    lay_out("mds-merged");
    replace_text(INDEX, "\"samples\": 3", "\"samples\": 2");
    EXPECT_ERROR(check("d"), CKPT_INCONSISTENT, "d/0/shard.00000.mds", .says = "counts 2");
}

Test(mds, quick_goes_by_sizes)
{
    lay_out("mds");
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    expect_sound(check("d"), CKPT_WELLFORMED);
    cut_file(FIRST, 100);
    append_bytes(SECOND, CKPT_LITERAL("x"));
    const ckpt_report *report = check("d");
    EXPECT_ERROR(report, CKPT_TRUNCATED, FIRST, .offset = AT(100));
    EXPECT_ERROR(report, CKPT_INCONSISTENT, SECOND, .offset = AT(371));
}

Test(mds, index_and_single_shards_can_be_targets)
{
    lay_out("mds");
    flip_bit(SECOND, 360);
    expect_sound(check(FIRST), CKPT_VERIFIED);
    EXPECT_ERROR(check(SECOND), CKPT_CHECKSUM, SECOND);
    EXPECT_ERROR(check(INDEX), CKPT_CHECKSUM, SECOND);
}

Test(mds, index_may_be_absent_a_pointer_or_short_of_a_shard)
{
    lay_out("mds");
    copy_path(FIRST, "d/shard.00002.mds");
    EXPECT_WARNING(check("d"), CKPT_LEFTOVER, "d/shard.00002.mds");
    cr_assert_eq(ckpt_report_exit_status(check("d/shard.00002.mds")), 2);
    write_lfs_pointer(INDEX);
    EXPECT_ERROR(check("d"), CKPT_PLACEHOLDER, INDEX);
    remove_path(INDEX);
    EXPECT_ERROR(check("d"), CKPT_MISSING, INDEX, .says = "written last");
}

Test(mds, what_cannot_be_checked_is_undecided)
{
    static const char *const edits[][2] = {{"], \"version\": 2", "], \"version\": 3"},
                                           {"\"zstd:7\"", "\"lzo\""},
                                           {"\"shard.00000.mds.zstd\"", "\"../shard.zstd\""}};
    for (size_t i = 0; i < CKPT_COUNT(edits); i++) {
        lay_out("mds-kinds/zstd");
        replace_text(INDEX, edits[i][0], edits[i][1]);
        cr_assert_eq(ckpt_report_exit_status(check("d")), 2, "%s", edits[i][1]);
    }
}

Test(mds, huge_declared_size_is_refused)
{
    for (size_t i = 0; i < CKPT_COUNT(codecs); i++) {
        lay_out(text_of("mds-kinds/%s", codecs[i]));
        replace_text(INDEX, "\"bytes\": ", "\"bytes\": 999999999999");
        EXPECT_ERROR(check("d"), CKPT_MALFORMED, text_of(FIRST ".%s", codecs[i]));
    }
}

Test(mds, other_indexes_are_left_alone)
{
    write_text("a/index.json", "{\"shards\": [{\"name\": \"one\"}], \"version\": 2}");
    write_text("b/index.json", "{\"chunks\": [{\"filename\": \"chunk-0-0.bin\"}]}");
    write_file("b/chunk-0-0.bin", noise(100));
    expect_unrecognised(check("."));
}

Test(mds, hashes_prove_a_repair_from_a_copy)
{
    do_not_linger();
    lay_out("mds");
    copy_path("d", "copy");
    flip_bit(FIRST, 300);
    cut_file(SECOND, 100);
    expect_mended(REPAIR("d", .from = {"copy"}), "shard.00001.mds");
    expect_sound(check("d"), CKPT_VERIFIED);
}

Test(mds, sweeps)
{
    lay_out("mds");
    expect_cuts_found("d", INDEX);
    expect_flips_found("d", FIRST, 0, file_size(FIRST));
    lay_out("mds-merged");
    expect_cuts_found("d", INNER);
    expect_flips_found("d", INNER, 0, 20);
    expect_failures_survived("d");
    lay_out("mds-kinds/snappy");
    expect_damage_survived("d", INDEX);
    expect_flips_found("d", FIRST ".snappy", 0, file_size(FIRST ".snappy"));
    expect_failures_survived("d");
}
