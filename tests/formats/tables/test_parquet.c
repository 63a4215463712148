#include <unistd.h>

#include "formats/data/pack.h"
#include "tables/parquet_footer.h"
#include "tables/parquet_unpack.h"

SUITE(parquet);

#define NAME "a.parquet"
#define TEXT_COLUMN "column text of row group 0"

static void use(const char *name)
{
    copy_sample(text_of("tables/good-parquet/%s.parquet", name), NAME);
}

static uint64_t footer_offset(const char *path)
{
    ckpt_bytes whole = read_file(path);
    return whole.size - 8 - ckpt_load_u32le(whole.data + whole.size - 8);
}

/* Changes the first such bytes from `start` on. */
static void patch(uint64_t start, ckpt_bytes old, ckpt_bytes fresh)
{
    ckpt_bytes rest = ckpt_bytes_after(read_file(NAME), start);
    size_t at = ckpt_bytes_find(rest, old);
    cr_assert_lt(at, rest.size);
    overwrite(NAME, start + at, fresh);
}

Test(parquet, every_writer_codec_and_encoding_passes)
{
    copy_sample("tables/good-parquet", "all");
    expect_sound(check("all"), CKPT_WELLFORMED);
    copy_sample("tables/good-crc.parquet", "no-suffix");
    const ckpt_artifact *table =
        expect_artifact(check("no-suffix"), "no-suffix", "parquet", CKPT_VERIFIED);
    cr_assert(strstr(ckpt_artifact_description(table), "40 rows"));
    write_text("notes", "PAR1 is the magic of Parquet\n");
    expect_unrecognised(check("notes"));
}

Test(parquet, a_cut_is_found_quickly_too)
{
    use("snappy");
    expect_cuts_found(NAME, NAME);
    cut_file(NAME, 500);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    EXPECT_ERROR(check(NAME), CKPT_TRUNCATED, NAME, .offset = AT(500), .says = "footer");
    write_lfs_pointer(NAME);
    EXPECT_ERROR(check(NAME), CKPT_PLACEHOLDER, NAME);
}

Test(parquet, a_crc_names_the_column_and_the_bit_and_repair_mends_it)
{
    copy_sample("tables/good-crc.parquet", "t/" NAME);
    uint64_t at = offset_of("t/" NAME, CKPT_LITERAL("row 25"));
    expect_flips_found("t", "t/" NAME, at, 100);
    flip_bit("t/" NAME, at);
    EXPECT_ERROR(check("t"), CKPT_CHECKSUM, "t/" NAME, .item = "column text of row group 1",
                 .says = text_of("of byte %" PRIu64, at));
    copy_sample("tables/good-crc.parquet", "copy/" NAME);
    cr_assert_eq(run_command("repair --force --from copy t", NULL, NULL), 0);
    expect_sound(check("t"), CKPT_VERIFIED);
}

Test(parquet, a_hole_shows_in_every_codec)
{
    static const char *const codecs[] = {"snappy", "gzip", "brotli", "zstd", "lz4"};
    for (size_t i = 0; i < CKPT_COUNT(codecs); i++) {
        use(codecs[i]);
        zero_range(NAME, 20, 48);
        EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .item = "column id of row group 0",
                     .offset = AT(4));
    }
}

static bool unpacks_as_lz4(ckpt_bytes page, const char *text)
{
    ckpt_parquet_unpacker unpacker = {test_arena(), CKPT_MIB};
    ckpt_bytes plain;
    return !ckpt_parquet_unpack(&unpacker, CKPT_PARQUET_LZ4, page, strlen(text), &plain)
                .fault.kind &&
           ckpt_bytes_is(plain, text);
}

Test(parquet, the_old_lz4_codec_is_a_bare_block_or_the_blocks_of_hadoop)
{
    ckpt_bytes block = CKPT_LITERAL("\x30row");
    ckpt_bytes framed = joined(CKPT_LITERAL("\0\0\0\3\0\0\0\4"), block);
    cr_assert(unpacks_as_lz4(block, "row"));
    cr_assert(unpacks_as_lz4(repeated(framed, 2), "rowrow"));
    cr_assert_not(unpacks_as_lz4(framed, "rowrow"));
    cr_assert_not(unpacks_as_lz4(repeated(framed, 2), "row"));
}

Test(parquet, plain_pages_must_add_up)
{
    use("plain");
    zero_range(NAME, 4, 16);
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .offset = AT(4), .says = "header");
    use("plain");
    zero_range(NAME, offset_of(NAME, CKPT_LITERAL("row 10")) - 4, 92);
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .item = TEXT_COLUMN, .says = "strings");
    use("plain");
    flip_bit(NAME, offset_of(NAME, CKPT_LITERAL("row 10")) - 1);
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .item = TEXT_COLUMN, .says = "past the end");
    use("plain");
    patch(0, CKPT_LITERAL("\2\0\0\0\x50\1"), CKPT_LITERAL("\2\0\0\0\x4e\1"));
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .says = "definition levels");
    use("dictionary");
    patch(0, CKPT_LITERAL("\x40\x20\x0c"), CKPT_LITERAL("\x40\x20\xfc"));
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .says = "dictionary does not have");
}

Test(parquet, long_strings_are_judged_alike_by_their_tags_and_unpacked)
{
    for (int deep = 0; deep < 2; deep++) {
        ckpt_options_set_flag(test_options(), CKPT_FLAG_DEEP, deep);
        copy_sample("tables/good-documents.parquet", NAME);
        expect_sound(check(NAME), CKPT_WELLFORMED);
        zero_range(NAME, 2000, 512);
        EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .item = TEXT_COLUMN, .says = "snappy");
    }
}

Test(parquet, the_footer_must_fit_the_file)
{
    use("plain");
    ckpt_bytes whole = read_file(NAME);
    uint64_t footer = footer_offset(NAME);
    write_file(NAME, joined(ckpt_bytes_first(whole, 100), ckpt_bytes_after(whole, 200)));
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .item = "column score of row group 0");
    write_file(NAME, whole);
    zero_range(NAME, footer, 8);
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .item = "footer", .offset = AT(footer));
    overwrite(NAME, whole.size - 8, CKPT_LITERAL("\xff\xff\xff\x7f"));
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .offset = AT(whole.size - 8));
    overwrite(NAME, whole.size - 4, CKPT_LITERAL("PARE"));
    EXPECT_WARNING(check(NAME), CKPT_UNSUPPORTED, NAME, .says = "encrypted");
}

Test(parquet, a_restart_is_damage_unless_the_first_copy_has_all_pages)
{
    use("plain");
    ckpt_bytes whole = read_file(NAME);
    write_file(NAME, joined(ckpt_bytes_first(whole, footer_offset(NAME) - 20), whole));
    EXPECT_ERROR(check(NAME), CKPT_MALFORMED, NAME, .says = "too late");
    write_file(NAME, joined(whole, whole));
    EXPECT_WARNING(check(NAME), CKPT_TRAILING, NAME, .offset = AT(whole.size));
}

Test(parquet, sizes_past_a_limit_are_refused)
{
    copy_sample("tables/good-documents.parquet", NAME);
    ckpt_options_set_flag(test_options(), CKPT_FLAG_DEEP, true);
    ckpt_options_set_number(test_options(), CKPT_NUMBER_MAX_UNPACKED, 1000);
    EXPECT_TROUBLE(check(NAME), CKPT_LIMIT, NAME, .says = "--max-unpacked");
    cr_assert_eq(truncate(NAME, CKPT_GIB), 0);
    append_bytes(NAME, CKPT_LITERAL("\0\0\0\x20PAR1"));
    EXPECT_TROUBLE(check(NAME), CKPT_LIMIT, NULL, .next = "--max-memory");
}

Test(parquet, a_set_needs_every_shard)
{
    copy_sample("tables/good-shards", "t");
    expect_artifact(check("t"), "t/train-*-of-00003.parquet", "parquet", CKPT_WELLFORMED);
    copy_sample("tables/good-parquet/nested.parquet", "t/train-00001-of-00003.parquet");
    EXPECT_WARNING(check("t"), CKPT_INCONSISTENT, "t/train-00001-of-00003.parquet",
                   .says = "columns");
    remove_path("t/train-00001-of-00003.parquet");
    EXPECT_ERROR(check("t"), CKPT_MISSING, "t/train-00001-of-00003.parquet");
    expect_sound(check("t/train-00002-of-00003.parquet"), CKPT_WELLFORMED);
}

Test(parquet, so_does_a_set_with_hashes_in_its_names)
{
    for (int lost = -1; lost < 3; lost++) {
        const char *folder = text_of("t%d", lost);
        for (int i = 0; i < 3; i++)
            if (i != lost)
                copy_sample("tables/good-parquet/zstd.parquet",
                            text_of("%s/a-%05d-of-00003-0123456789abcde%d.parquet", folder, i, i));
        if (lost < 0)
            expect_sound(check(folder), CKPT_WELLFORMED);
        else
            EXPECT_ERROR(check(folder), CKPT_MISSING,
                         text_of("%s/a-%05d-of-00003-*", folder, lost));
    }
}

Test(parquet, a_summary_shows_a_part_that_is_lost_or_replaced)
{
    copy_sample("tables/good-summary", "t");
    expect_artifact(check("t"), "t", "parquet-summary", CKPT_WELLFORMED);
    expect_cuts_found("t", "t/_metadata");
    expect_failures_survived("t");
    copy_path("t/part.0.parquet", "t/part.1.parquet");
    EXPECT_ERROR(check("t"), CKPT_INCONSISTENT, "t/part.1.parquet", .next = "delete _metadata");
    remove_path("t/part.1.parquet");
    EXPECT_ERROR(check("t"), CKPT_MISSING, "t/part.1.parquet");
    write_text("flink/_metadata", "I`g-");
    expect_unrecognised(check("flink"));
}

Test(parquet, survives_damage_and_failures)
{
    static const char *const names[] = {"nested", "gzip", "duckdb"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        use(names[i]);
        expect_damage_survived(NAME, NAME);
        expect_failures_survived(NAME);
    }
}
