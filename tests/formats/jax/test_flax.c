#include "support/support.h"

SUITE(flax);

#define MODEL "flax_model.msgpack"

/* A float32 array of one element. */
#define ARRAY                                                                                      \
    "\xc7\x11\x01\x93\x91\x01\xa7"                                                                 \
    "float32\xc4\x04\0\0\x80\x3f"

static void copy_model(const char *to)
{
    copy_sample("jax/good-flax/" MODEL, to);
}

Test(flax, a_sound_file_is_only_wellformed)
{
    copy_model(MODEL);
    copy_sample("jax/good-flax-chunked", ".");
    const ckpt_report *report = check(".");
    expect_sound(report, CKPT_WELLFORMED);
    const ckpt_artifact *big =
        expect_artifact(check("big.msgpack"), "big.msgpack", "flax", CKPT_WELLFORMED);
    cr_assert(strstr(ckpt_artifact_description(big), "1 tensor,"));
}

Test(flax, any_value_may_be_the_top)
{
    const ckpt_bytes tops[] = {CKPT_LITERAL("\x80"), CKPT_LITERAL("\xc0"), CKPT_LITERAL("\xa2hi"),
                               CKPT_LITERAL(ARRAY), CKPT_LITERAL("\x92" ARRAY ARRAY)};
    for (size_t i = 0; i < CKPT_COUNT(tops); i++) {
        write_file(MODEL, tops[i]);
        expect_sound(check(MODEL), CKPT_WELLFORMED);
    }
}

Test(flax, a_cut_names_the_array)
{
    copy_model(MODEL);
    cut_file(MODEL, 300);
    EXPECT_ERROR(check(MODEL), CKPT_TRUNCATED, MODEL, .item = "dense/kernel", .offset = AT(300));
}

Test(flax, a_shape_must_match_the_bytes)
{
    copy_model(MODEL);
    overwrite(MODEL, offset_of(MODEL, CKPT_LITERAL("\x92\x10\x08")) + 1, CKPT_LITERAL("\x11"));
    EXPECT_ERROR(check(MODEL), CKPT_MALFORMED, MODEL, .item = "dense/kernel", .says = "[17, 8]");
}

Test(flax, a_narrow_float_takes_a_byte)
{
    const char *const types[] = {"float4_e2m1fn", "float6_e3m2fn", "float8_e4m3fn"};
    for (size_t i = 0; i < CKPT_COUNT(types); i++) {
        write_text(MODEL, text_of("\x81\xa1w\xc7\x15\x01\x93\x91\x02\xad%s\xc4\x02\1\2", types[i]));
        expect_sound(check(MODEL), CKPT_WELLFORMED);
        replace_text(MODEL, "\x91\x02", "\x91\x04");
        EXPECT_ERROR(check(MODEL), CKPT_MALFORMED, MODEL, .item = "w", .says = types[i]);
    }
}

Test(flax, the_bytes_must_fill_their_extension)
{
    write_file(MODEL, CKPT_LITERAL("\x81\xa1w" ARRAY));
    replace_text(MODEL, "\xc4\x04", "\xc4\x03");
    EXPECT_ERROR(check(MODEL), CKPT_MALFORMED, MODEL, .item = "w", .says = "fill");
}

Test(flax, chunks_must_add_up_to_the_shape)
{
    copy_sample("jax/good-flax-chunked", ".");
    replace_text("big.msgpack", "\xa1\x31\x09", "\xa1\x31\x08");
    EXPECT_ERROR(check("big.msgpack"), CKPT_MALFORMED, "big.msgpack", .item = "table",
                 .says = "[10, 8]");
}

Test(flax, extensions_must_have_types_that_load)
{
    copy_sample("jax/good-flax-chunked", ".");
    overwrite("big.msgpack", offset_of("big.msgpack", CKPT_LITERAL("\x01\x93\x91")),
              CKPT_LITERAL("\x11"));
    EXPECT_ERROR(check("big.msgpack"), CKPT_MALFORMED, "big.msgpack", .item = "table");
    write_file("a.msgpack", CKPT_LITERAL("\x82\xa1w" ARRAY "\xa1x\xd4\x82\x00"));
    EXPECT_ERROR(check("a.msgpack"), CKPT_MALFORMED, "a.msgpack", .item = "x", .says = "reserved");
    write_file("a.msgpack", CKPT_LITERAL("\x82\xa1w" ARRAY "\xa1x\xc7\x03\x02\x92\x01\x02"));
    expect_sound(check("a.msgpack"), CKPT_WELLFORMED);
}

Test(flax, a_chunked_shape_is_numbered_in_turn)
{
    copy_sample("jax/good-flax-chunked", ".");
    replace_text("big.msgpack", "\xa1\x31\x09", "\xa1\x39\x09");
    EXPECT_ERROR(check("big.msgpack"), CKPT_MALFORMED, "big.msgpack", .item = "table");
}

Test(flax, two_chunks_may_not_share_a_number)
{
    copy_sample("jax/good-flax-chunked", ".");
    expect_sound(check("big.msgpack"), CKPT_WELLFORMED);
    replace_text("big.msgpack", "\xa1\x31\xc7", "\xa1\x30\xc7");
    EXPECT_ERROR(check("big.msgpack"), CKPT_MALFORMED, "big.msgpack", .item = "table",
                 .says = "numbered");
}

Test(flax, zeros_are_no_key)
{
    write_file("a.msgpack", CKPT_LITERAL("\x82\0\0\xa1w" ARRAY));
    EXPECT_ERROR(check("a.msgpack"), CKPT_MALFORMED, "a.msgpack", .offset = AT(1), .says = "key");
    copy_model("b.msgpack");
    zero_range("b.msgpack", 1, 200);
    EXPECT_ERROR(check("b.msgpack"), CKPT_MALFORMED, "b.msgpack", .offset = AT(1), .says = "key");
}

Test(flax, nothing_may_follow_the_value)
{
    copy_model(MODEL);
    uint64_t size = file_size(MODEL);
    append_bytes(MODEL, read_file(MODEL));
    EXPECT_ERROR(check(MODEL), CKPT_MALFORMED, MODEL, .offset = AT(size));
}

Test(flax, other_programs_may_use_all_of_messagepack)
{
    write_file("keys.msgpack", CKPT_LITERAL("\x82\1\2\xa1x\xd4\1\7"));
    write_file("stream.msgpack", CKPT_LITERAL("\x81\xa1x\1\x81\xa1x\2"));
    expect_sound(check("."), CKPT_WELLFORMED);
    cut_file("stream.msgpack", 7);
    EXPECT_ERROR(check("stream.msgpack"), CKPT_TRUNCATED, "stream.msgpack");
}

Test(flax, nesting_is_bounded)
{
    char nested[5000] = {0};
    memset(nested, 0x91, sizeof nested - 1);
    write_file(MODEL, (ckpt_bytes){(const uint8_t *)nested, sizeof nested});
    EXPECT_ERROR(check(MODEL), CKPT_MALFORMED, MODEL, .says = "nest");
}

Test(flax, values_are_scanned)
{
    write_file(MODEL, CKPT_LITERAL("\x81\xa1w" ARRAY));
    replace_text(MODEL, "\x80\x3f", "\xc0\x7f");
    EXPECT_NOTE(check(MODEL), CKPT_NAN, MODEL, .item = "w");
}

Test(flax, placeholders_are_named)
{
    write_lfs_pointer(MODEL);
    write_error_page("checkpoint_5");
    EXPECT_ERROR(check(MODEL), CKPT_PLACEHOLDER, MODEL);
    EXPECT_ERROR(check("checkpoint_5"), CKPT_PLACEHOLDER, "checkpoint_5");
}

Test(flax, an_empty_save_is_known_by_its_name_or_its_series)
{
    write_text("run/checkpoint_20", "");
    copy_model("run/ema_0.5");
    write_text("run/ema_0.75", "");
    const ckpt_report *report = check("run");
    EXPECT_ERROR(report, CKPT_TRUNCATED, "run/checkpoint_20");
    EXPECT_ERROR(report, CKPT_TRUNCATED, "run/ema_0.75");
}

Test(flax, garbage_among_saves_is_a_lost_save)
{
    copy_model("run/checkpoint_1");
    write_text("run/checkpoint_2", "garbage");
    EXPECT_ERROR(check("run"), CKPT_MALFORMED, "run/checkpoint_2");
}

Test(flax, other_files_with_a_number_are_left_alone)
{
    write_text("lock_3", "");
    write_text("checkpoint_1", "reached the first checkpoint\n");
    expect_unrecognised(check("."));
}

Test(flax, the_temporary_name_is_unfinished)
{
    copy_model("checkpoint_tmp");
    EXPECT_ERROR(check("checkpoint_tmp"), CKPT_UNFINISHED, "checkpoint_tmp");
}

Test(flax, multiprocess_arrays_must_lie_beside_the_file)
{
    write_file("run/checkpoint_1", CKPT_LITERAL("\x81\xa1w\xb2//GDAPlaceholder:w"));
    EXPECT_ERROR(check("run"), CKPT_MISSING, "run/checkpoint_1_gda/w/.zarray", .item = "w");
    copy_sample("jax/good-orbax-early/dense.kernel", "run/checkpoint_1_gda/w");
    expect_sound(check("run"), CKPT_WELLFORMED);
}

Test(flax, sweeps)
{
    copy_model(MODEL);
    copy_sample("jax/good-flax-chunked", ".");
    expect_cuts_found(MODEL, MODEL);
    expect_cuts_found("big.msgpack", "big.msgpack");
    expect_damage_survived(MODEL, MODEL);
    expect_damage_survived("big.msgpack", "big.msgpack");
    expect_failures_survived("big.msgpack");
}
