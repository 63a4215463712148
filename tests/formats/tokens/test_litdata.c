#include "formats/data/pack.h"

SUITE(litdata);

#define INDEX "d/index.json"
#define CHUNK "d/chunk-0-0.bin"
#define PACKED "d/chunk-0-0.zstd.bin"

/* Of the first chunk, which has five items. A framed one has three frames. */
enum { TABLE_SIZE = 28, ITEM_SIZE = 64, FRAME_TABLE = 48, FRAMES = FRAME_TABLE + 3 * 24 };

static void lay_out(const char *kind)
{
    make_folder("d");
    remove_path("d");
    copy_sample(text_of("tokens/good-litdata/%s", kind), "d");
}

Test(litdata, every_kind_passes)
{
    copy_sample("tokens/good-litdata", ".");
    const ckpt_report *report = check(".");
    expect_sound(report, CKPT_WELLFORMED);
    cr_assert_eq(ckpt_report_count(report, CKPT_WELLFORMED), 8);
    const ckpt_artifact *rows = expect_artifact(report, "rows", "litdata", CKPT_WELLFORMED);
    cr_assert(strstr(ckpt_artifact_description(rows), " 8 samples"));
    EXPECT_NOTE(report, CKPT_REMARK, "encrypted-chunk/index.json", .says = "only their sizes");
}

Test(litdata, hole_names_its_sample)
{
    lay_out("plain");
    zero_range(CHUNK, TABLE_SIZE + 3 * ITEM_SIZE, 2 * ITEM_SIZE);
    EXPECT_ERROR(check("d"), CKPT_MALFORMED, CHUNK, "sample 3", AT(TABLE_SIZE + 3 * ITEM_SIZE));
}

Test(litdata, lost_end_shows_in_every_kind_that_has_structure_there)
{
    static const char *const kinds[] = {"batch", "sample", "rows"};
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        lay_out(kinds[i]);
        zero_range(CHUNK, file_size(CHUNK) - 38, 38);
        EXPECT_ERROR(check("d"), CKPT_MALFORMED, CHUNK);
    }
}

Test(litdata, arrow_file_within_a_chunk_is_checked)
{
    lay_out("rows");
    zero_range(CHUNK, offset_of(CHUNK, CKPT_LITERAL("\x28\xb5\x2f\xfd")), 8);
    EXPECT_ERROR(check("d"), CKPT_MALFORMED, CHUNK);
}

Test(litdata, lone_tensor_of_an_early_writer_has_no_sizes)
{
    lay_out("tokens");
    replace_text(INDEX, "\"item_loader\": \"TokensLoader\", ", "");
    replace_text(INDEX, "no_header_tensor", "tensor");
    expect_sound(check("d"), CKPT_WELLFORMED);
}

Test(litdata, wrong_frame_is_named)
{
    lay_out("batch");
    flip_bit(CHUNK, FRAME_TABLE + 24 + 8);
    EXPECT_ERROR(check("d"), CKPT_MALFORMED, CHUNK, .offset = AT(FRAME_TABLE + 24));
}

Test(litdata, chunk_that_the_loader_has_unpacked_will_do)
{
    lay_out("chunk");
    remove_path(PACKED);
    EXPECT_ERROR(check("d"), CKPT_MISSING, PACKED);
    copy_sample("tokens/good-litdata/plain/chunk-0-0.bin", CHUNK);
    expect_sound(check("d"), CKPT_WELLFORMED);
}

Test(litdata, size_may_leave_out_the_offsets_and_nothing_else)
{
    static const char *const kinds[][2] = {{"plain", CHUNK}, {"chunk", PACKED}};
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        lay_out(kinds[i][0]);
        replace_text(INDEX, "348", "320");
        expect_sound(check("d"), CKPT_WELLFORMED);
        replace_text(INDEX, "320", "330");
        EXPECT_ERROR(check("d"), CKPT_INCONSISTENT, kinds[i][1], .says = "says 330");
    }
}

Test(litdata, large_chunk_is_followed_across_reads)
{
    enum { MANY = 70001 };
    lay_out("plain");
    ckpt_bytes item = ckpt_bytes_first(ckpt_bytes_after(read_file(CHUNK), TABLE_SIZE), ITEM_SIZE);
    size_t table_size = 4 * (MANY + 2), size = table_size + MANY * ITEM_SIZE;
    uint8_t *table = ckpt_arena_alloc(test_arena(), table_size);
    REQUIRE(table, "no memory");
    ckpt_store_le(table, MANY, 4);
    for (size_t i = 0; i <= MANY; i++)
        ckpt_store_le(table + 4 * (i + 1), table_size + i * ITEM_SIZE, 4);
    write_file(CHUNK, joined((ckpt_bytes){table, table_size}, repeated(item, MANY)));
    replace_text(INDEX, "348, \"chunk_size\": 5", text_of("%zu, \"chunk_size\": %d", size, MANY));
    expect_sound(check("d"), CKPT_WELLFORMED);
    flip_bit(CHUNK, size - ITEM_SIZE);
    EXPECT_ERROR(check("d"), CKPT_MALFORMED, CHUNK, "sample 70000", AT(size - ITEM_SIZE));
}

Test(litdata, table_past_the_limit_is_refused)
{
    lay_out("plain");
    overwrite(CHUNK, 0, CKPT_LITERAL("\xff\xff\xff\xff"));
    replace_text(INDEX, "\"chunk_size\": 5", "\"chunk_size\": 4294967295");
    EXPECT_TROUBLE(check("d"), CKPT_LIMIT, .next = "--max-memory");
}

Test(litdata, unmerged_save_is_unfinished)
{
    lay_out("chunk");
    move_path(INDEX, "d/0.index.json");
    EXPECT_ERROR(check("d"), CKPT_UNFINISHED, INDEX);
}

Test(litdata, cache_of_the_loader_may_lack_chunks)
{
    lay_out("plain");
    remove_path(CHUNK);
    EXPECT_ERROR(check("d"), CKPT_MISSING, CHUNK);
    copy_path("d", ".lightning/chunks/1f/d");
    expect_sound(check(".lightning"), CKPT_WELLFORMED);
}

Test(litdata, index_of_parquet_files_gives_their_sizes)
{
    write_text(INDEX, "{\"chunks\": [{\"chunk_bytes\": 900, \"chunk_size\": 3, \"dim\": null, "
                      "\"filename\": \"a.parquet\"}], \"config\": {\"item_loader\": "
                      "\"ParquetLoader\"}}");
    expect_unrecognised(check("d"));
    write_text("d/a.parquet", "PAR1");
    expect_artifact(check("d"), "d", "litdata", CKPT_DAMAGED);
}

Test(litdata, quick_finds_cuts_and_a_chunk_can_be_the_target)
{
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    lay_out("chunk");
    expect_cuts_found(PACKED, PACKED);
    lay_out("tokens");
    expect_cuts_found(CHUNK, CHUNK);
}

Test(litdata, sweeps)
{
    lay_out("chunk");
    expect_cuts_found("d", PACKED);
    expect_damage_survived("d", PACKED);
    lay_out("plain");
    expect_cuts_found("d", INDEX);
    expect_flips_found("d", CHUNK, 0, TABLE_SIZE + 8);
    lay_out("sample");
    expect_flips_found("d", CHUNK, 0, TABLE_SIZE + 4);
    expect_failures_survived("d");
    lay_out("batch");
    expect_flips_found("d", CHUNK, 12, FRAMES - 12);
    expect_damage_survived("d", CHUNK);
    expect_failures_survived("d");
}
