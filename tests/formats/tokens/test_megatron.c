#include "formats/data/pack.h"

SUITE(megatron_tokens);

#define BIN "wiki_text_document.bin"
#define IDX "wiki_text_document.idx"

/* The samples have twelve sequences in four documents. */
enum { COUNT = 12, LENGTHS = 34, OFFSETS = LENGTHS + 4 * COUNT, BOUNDARIES = OFFSETS + 8 * COUNT };
enum { TYPE = 17, SEQUENCE_COUNT = 18, BOUNDARY_COUNT = 26 };

static void lay_out(void)
{
    copy_sample("tokens/good-megatron", ".");
}

Test(megatron_tokens, pair_is_one_artifact_whichever_file_is_named)
{
    lay_out();
    expect_sound(check("."), CKPT_WELLFORMED);
    static const char *const targets[] = {".", "captions.bin", "captions.idx"};
    for (size_t i = 0; i < CKPT_COUNT(targets); i++) {
        const ckpt_artifact *artifact =
            expect_artifact(check(targets[i]), "captions", "megatron-tokens", CKPT_WELLFORMED);
        cr_assert(strstr(ckpt_artifact_description(artifact), "12 sequences"));
    }
}

Test(megatron_tokens, tokens_must_have_the_size_that_the_index_gives)
{
    for (int is_quick = 0; is_quick < 2; is_quick++) {
        lay_out();
        ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, is_quick);
        expect_sound(check("."), CKPT_WELLFORMED);
        append_bytes(BIN, CKPT_LITERAL("ab"));
        EXPECT_ERROR(check("."), CKPT_INCONSISTENT, BIN, .offset = AT(42),
                     .says = "different runs");
        cut_file(BIN, 20);
        EXPECT_ERROR(check("."), CKPT_TRUNCATED, BIN, .offset = AT(20));
    }
}

Test(megatron_tokens, either_file_may_be_missing_or_a_pointer)
{
    static const char *const files[] = {BIN, IDX};
    for (size_t i = 0; i < CKPT_COUNT(files); i++) {
        lay_out();
        write_lfs_pointer(files[i]);
        EXPECT_ERROR(check("."), CKPT_PLACEHOLDER, files[i]);
        remove_path(files[i]);
        EXPECT_ERROR(check("."), CKPT_MISSING, files[i]);
    }
}

Test(megatron_tokens, wrong_offset_and_wrong_boundary_are_named)
{
    lay_out();
    zero_range(IDX, OFFSETS + 8 * 7, 16);
    EXPECT_ERROR(check("."), CKPT_MALFORMED, IDX, "sequence 7", AT(OFFSETS + 8 * 7));
    lay_out();
    zero_range(IDX, BOUNDARIES + 8 * 4, 8);
    EXPECT_ERROR(check("."), CKPT_MALFORMED, IDX, "boundary 4", AT(BOUNDARIES + 8 * 4));
}

Test(megatron_tokens, index_without_documents_is_only_a_warning)
{
    lay_out();
    cut_file(IDX, BOUNDARIES + 8);
    overwrite(IDX, BOUNDARY_COUNT, CKPT_LITERAL("\1"));
    EXPECT_WARNING(check("."), CKPT_MALFORMED, IDX, .says = "megatron-core refuses");
}

Test(megatron_tokens, fairseq_and_floats_of_either_width_pass)
{
    lay_out();
    ckpt_bytes whole = read_file(IDX);
    write_file(IDX, joined(ckpt_bytes_first(whole, BOUNDARY_COUNT),
                           ckpt_bytes_after(ckpt_bytes_first(whole, BOUNDARIES), LENGTHS)));
    overwrite("captions.idx", TYPE, CKPT_LITERAL("\6"));
    expect_sound(check("."), CKPT_WELLFORMED);
    overwrite("captions.idx", TYPE, CKPT_LITERAL("\7"));
    expect_sound(check("."), CKPT_WELLFORMED);
}

Test(megatron_tokens, large_index_is_checked_in_groups)
{
    enum { MANY = 300001, SIZE = LENGTHS + 12 * MANY + 16, FLIPPED = LENGTHS + 4 * MANY + 8 * 777 };
    lay_out();
    uint8_t *index = ckpt_arena_array(test_arena(), SIZE, 1);
    REQUIRE(index, "no memory");
    memcpy(index, read_file(IDX).data, SEQUENCE_COUNT);
    ckpt_store_le(index + SEQUENCE_COUNT, MANY, 8);
    ckpt_store_le(index + BOUNDARY_COUNT, 2, 8);
    for (size_t i = 0; i < MANY; i++) {
        ckpt_store_le(index + LENGTHS + 4 * i, 1, 4);
        ckpt_store_le(index + LENGTHS + 4 * MANY + 8 * i, 2 * i, 8);
    }
    ckpt_store_le(index + SIZE - 8, MANY, 8);
    write_file(IDX, (ckpt_bytes){index, SIZE});
    write_file(BIN, noise(2 * MANY));
    expect_sound(check(IDX), CKPT_WELLFORMED);
    flip_bit(IDX, FLIPPED);
    EXPECT_ERROR(check(IDX), CKPT_MALFORMED, IDX, "sequence 776", .says = "to sequence 777");
}

Test(megatron_tokens, huge_count_is_refused_unread)
{
    lay_out();
    overwrite(IDX, SEQUENCE_COUNT + 7, CKPT_LITERAL("\x7f"));
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, IDX);
}

Test(megatron_tokens, other_pairs_are_left_alone)
{
    write_file("words.bin", noise(300));
    write_text("words.idx", "0 12\n12 40\n");
    write_file("old_text_document.bin", noise(300));
    write_file("old_text_document.idx", CKPT_LITERAL("TNTIDX\0\0\1\0\0\0\0\0\0\0"));
    expect_unrecognised(check("."));
}

Test(megatron_tokens, sweeps)
{
    lay_out();
    expect_cuts_found(BIN, BIN);
    expect_cuts_found(BIN, IDX);
    expect_flips_found(BIN, IDX, LENGTHS, BOUNDARIES - LENGTHS);
    expect_damage_survived("captions.idx", "captions.idx");
    expect_failures_survived(BIN);
}
