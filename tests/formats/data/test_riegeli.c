#include "digest/highway.h"
#include "pack.h"

SUITE(riegeli);

#define ARRAY "train.array_record"
#define PLAIN "train.riegeli"

enum { BLOCK = 65536, FIRST_CHUNK = 64, CHUNK_HEADER_SIZE = 40 };

static void lay_out(void)
{
    copy_sample("tokens/good-array-record", ".");
    copy_sample("tokens/good-riegeli", ".");
}

static void expect_count(const char *path, const char *format, const char *count)
{
    const ckpt_artifact *artifact = expect_artifact(check(path), path, format, CKPT_VERIFIED);
    cr_assert(strstr(ckpt_artifact_description(artifact), count));
}

Test(riegeli, records_are_counted_without_the_footer_under_any_name)
{
    lay_out();
    expect_count(ARRAY, "array-record", " 10 records");
    expect_count(PLAIN, "riegeli", " 6 records");
    move_path(ARRAY, "data");
    expect_count("data", "riegeli", " 10 records");
}

Test(riegeli, each_bad_chunk_names_its_first_record)
{
    lay_out();
    flip_bit(ARRAY, 500);
    flip_bit(ARRAY, BLOCK + 100);
    const ckpt_report *report = check(ARRAY);
    EXPECT_ERROR(report, CKPT_CHECKSUM, ARRAY, "record 1", AT(FIRST_CHUNK));
    EXPECT_ERROR(report, CKPT_CHECKSUM, ARRAY, "record 7");
}

Test(riegeli, bad_headers_are_placed)
{
    lay_out();
    flip_bit(ARRAY, BLOCK + 9);
    zero_range(PLAIN, FIRST_CHUNK, CHUNK_HEADER_SIZE);
    const ckpt_report *report = check(".");
    EXPECT_ERROR(report, CKPT_CHECKSUM, ARRAY, .offset = AT(BLOCK), .says = "of a block");
    EXPECT_ERROR(report, CKPT_CHECKSUM, PLAIN, .offset = AT(FIRST_CHUNK), .says = "zeros");
}

Test(riegeli, changed_padding_is_only_a_warning)
{
    lay_out();
    flip_bit(ARRAY, 3 * BLOCK - 100);
    EXPECT_WARNING(check(ARRAY), CKPT_CHECKSUM, ARRAY, .says = "padding");
}

Test(riegeli, only_an_array_record_needs_its_postscript)
{
    for (int is_quick = 0; is_quick < 2; is_quick++) {
        lay_out();
        ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, is_quick);
        cut_file(ARRAY, 2 * BLOCK);
        const ckpt_finding *cut = EXPECT_ERROR(check(ARRAY), CKPT_TRUNCATED, ARRAY,
                                               .offset = AT(2 * BLOCK), .says = "postscript");
        cr_assert_null(strstr(ckpt_finding_message(cut), "zero-filled"));
        move_path(ARRAY, PLAIN);
        expect_sound(check(PLAIN), is_quick ? CKPT_WELLFORMED : CKPT_VERIFIED);
    }
}

Test(riegeli, lost_blocks_and_joined_files_show)
{
    lay_out();
    ckpt_bytes whole = read_file(ARRAY);
    write_file(ARRAY, joined(ckpt_bytes_first(whole, BLOCK), ckpt_bytes_after(whole, 2 * BLOCK)));
    EXPECT_ERROR(check(ARRAY), CKPT_MALFORMED, ARRAY, .offset = AT(BLOCK));
    write_file(ARRAY, joined(whole, whole));
    EXPECT_ERROR(check(ARRAY), CKPT_INCONSISTENT, ARRAY, .offset = AT(5 * BLOCK));
    write_file(ARRAY, joined(whole, CKPT_LITERAL("\n")));
    EXPECT_ERROR(check(ARRAY), CKPT_MALFORMED, ARRAY, .offset = AT(3 * BLOCK));
}

Test(riegeli, set_needs_every_shard)
{
    lay_out();
    move_path(PLAIN, "part-00000-of-00003");
    write_text("part-00001-of-00003", "");
    const ckpt_report *report = check(".");
    EXPECT_ERROR(report, CKPT_TRUNCATED, "part-00001-of-00003");
    EXPECT_ERROR(report, CKPT_MISSING, "part-00002-of-00003");
}

Test(riegeli, member_of_an_archive_is_checked_as_it_goes_by)
{
    copy_sample("tokens/good-array-record", "d");
    flip_bit("d/" ARRAY, 500);
    pack_folder("d", "a.tar.gz");
    ckpt_options_set_number(test_options(), CKPT_NUMBER_MAX_SPOOL, BLOCK);
    EXPECT_ERROR(check("a.tar.gz"), CKPT_CHECKSUM, "a.tar.gz!/" ARRAY, "record 1");
}

Test(riegeli, chunk_past_the_limit_is_refused_unread)
{
    lay_out();
    uint8_t header[CHUNK_HEADER_SIZE] = {[24] = 'r', [25] = 1};
    ckpt_store_le(header + 8, 100 * CKPT_GIB, 8);
    ckpt_store_le(header, ckpt_riegeli_hash((ckpt_bytes){header + 8, sizeof header - 8}), 8);
    overwrite(PLAIN, FIRST_CHUNK, (ckpt_bytes){header, sizeof header});
    EXPECT_TROUBLE(check(PLAIN), CKPT_LIMIT, PLAIN, .offset = AT(FIRST_CHUNK), .says = "256 MiB");
}

Test(riegeli, sweeps)
{
    lay_out();
    expect_flips_found(PLAIN, PLAIN, 0, file_size(PLAIN));
    expect_flips_found(ARRAY, ARRAY, 2 * BLOCK, 100);
    expect_cuts_found(ARRAY, ARRAY);
    expect_failures_survived(".");
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    expect_cuts_found(ARRAY, ARRAY);
    expect_damage_survived(PLAIN, PLAIN);
}
