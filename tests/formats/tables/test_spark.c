#include "base/list.h"
#include "digest/crc.h"
#include "formats/data/pack.h"

SUITE(spark);

#define PART "t/part-00001-c000.snappy.parquet"
#define SIDECAR "t/.part-00001-c000.snappy.parquet.crc"
#define TASK "t/_temporary/0/_temporary/attempt_1/"

Test(spark, sidecars_cover_every_byte_of_a_part)
{
    copy_sample("tables/good-spark", "t");
    expect_sound(check("t"), CKPT_VERIFIED);
    expect_flips_found("t", PART, 0, file_size(PART));
    expect_cuts_found("t", PART);
    expect_failures_survived("t");
    flip_bit(PART, offset_of(PART, CKPT_LITERAL("parquet-mr")));
    EXPECT_ERROR(check("t"), CKPT_CHECKSUM, PART, .says = "Hadoop");
    EXPECT_ERROR(check(PART), CKPT_CHECKSUM, PART, .says = "Hadoop");
}

Test(spark, the_crcs_of_a_large_file_of_any_kind_are_joined)
{
    ckpt_bytes content = noise(9 * CKPT_MIB + 700);
    ckpt_buffer sidecar = {0};
    ckpt_buffer_append(test_arena(), &sidecar, CKPT_LITERAL("crc\0\0\0\2\0"));
    for (ckpt_bytes rest = content; rest.size; rest = ckpt_bytes_after(rest, 512)) {
        uint8_t crc[4];
        ckpt_store_le(
            crc, __builtin_bswap32(ckpt_crc_update(CKPT_CRC32, 0, ckpt_bytes_first(rest, 512))), 4);
        ckpt_buffer_append(test_arena(), &sidecar, (ckpt_bytes){crc, 4});
    }
    write_file("t/a.csv", content);
    write_file("t/.a.csv.crc", ckpt_buffer_bytes(&sidecar));
    expect_sound(check("t"), CKPT_VERIFIED);
    flip_bit("t/a.csv", 9 * CKPT_MIB + 600);
    EXPECT_ERROR(check("t"), CKPT_CHECKSUM, "t/a.csv", .offset = AT(9 * CKPT_MIB));
    cut_file("t/a.csv", CKPT_MIB);
    EXPECT_ERROR(check("t"), CKPT_TRUNCATED, "t/a.csv", .offset = AT(CKPT_MIB));
    cut_file("t/.a.csv.crc", 100);
    EXPECT_ERROR(check("t"), CKPT_INCONSISTENT, "t/.a.csv.crc", .offset = AT(100));
    write_text("t/.a.csv.crc", "a.csv 1234ABCD\n");
    expect_unrecognised(check("t"));
}

Test(spark, an_orphaned_sidecar_betrays_a_lost_part_but_not_a_renamed_one)
{
    copy_sample("tables/good-spark", "t");
    move_path(PART, "t/all.parquet");
    cr_assert_eq(ckpt_report_exit_status(check("t")), 0);
    remove_path("t/all.parquet");
    EXPECT_ERROR(check("t"), CKPT_MISSING, PART, .next = SIDECAR);
    make_folder("t/_delta_log");
    expect_sound(check("t"), CKPT_VERIFIED);
}

Test(spark, a_job_that_did_not_commit_is_unfinished)
{
    copy_sample("tables/good-spark", "t/day=1");
    move_path("t/day=1/_SUCCESS", "t/_SUCCESS");
    expect_artifact(check("t"), "t", "spark", CKPT_VERIFIED);
    write_text(TASK "part-00002.parquet", "PAR1");
    write_file(TASK ".part-00002.parquet.crc", CKPT_LITERAL("crc\0\0\0\2\0"));
    EXPECT_WARNING(check("t"), CKPT_LEFTOVER, "t/_temporary");
    remove_path("t/_SUCCESS");
    EXPECT_ERROR(check("t"), CKPT_UNFINISHED, "t/_temporary");
    write_text("other/_temporary/notes.txt", "mine");
    write_text("other/_SUCCESS", "");
    expect_unrecognised(check("other"));
}
