#include "builder.h"
#include "tensorflow/slice.h"

SUITE(tf_slices);

#define FIRST_HALF TF_ROW("\0v\0\1\1\1\x80\x83", tf_bytes_entry(0, "one"))
#define SECOND_HALF TF_ROW("\0v\0\1\1\1\x83\x83", tf_bytes_entry(3, "two"))
#define VARIABLE(count, ...) TF_ROW("v", TF_JOIN(tf_vector(TF_UINT8, count), __VA_ARGS__))

static ckpt_bytes range(uint64_t start, uint64_t length)
{
    return tf_message(7, tf_message(1, TF_JOIN(tf_number(1, start), tf_number(2, length))));
}

Test(tf_slices, make_one_tensor)
{
    copy_sample("tensorflow/good-sliced", ".");
    const ckpt_artifact *save = expect_artifact(check("big"), "big", "tf-bundle", CKPT_VERIFIED);
    cr_assert(strstr(ckpt_artifact_description(save), " 3 tensors"));
}

Test(tf_slices, are_reported_by_the_name_of_their_variable)
{
    copy_sample("tensorflow/good-saver", ".");
    flip_bit("model.ckpt-10.data-00001-of-00002", 100);
    EXPECT_ERROR(check("."), CKPT_CHECKSUM, "model.ckpt-10.data-00001-of-00002",
                 .item = "embedding");
}

Test(tf_slices, do_not_need_the_shard_of_their_variable)
{
    TF_WRITE_BUNDLE(CKPT_LITERAL("onetwo"), FIRST_HALF, SECOND_HALF,
                    VARIABLE(6, tf_number(3, 9), range(3, 3), range(0, 3)));
    expect_sound(check("t"), CKPT_VERIFIED);
}

Test(tf_slices, must_each_have_an_entry)
{
    TF_WRITE_BUNDLE(CKPT_LITERAL("one"), FIRST_HALF, VARIABLE(6, range(0, 3), range(3, 3)));
    EXPECT_ERROR(check("t"), CKPT_MISSING, TF_INDEX, .item = "v", .says = "[3:6]");
}

Test(tf_slices, must_each_be_listed_once)
{
    TF_WRITE_BUNDLE(CKPT_LITERAL("onetwo"), FIRST_HALF, SECOND_HALF, VARIABLE(3, range(0, 3)));
    EXPECT_ERROR(check("t"), CKPT_INCONSISTENT, TF_INDEX, .item = "v", .says = "does not list");
    TF_WRITE_BUNDLE(CKPT_LITERAL("one"), FIRST_HALF, VARIABLE(6, range(0, 3), range(0, 3)));
    EXPECT_ERROR(check("t"), CKPT_INCONSISTENT, TF_INDEX, .item = "v", .says = "twice");
}

Test(tf_slices, must_lie_inside_their_variable)
{
    TF_WRITE_BUNDLE(CKPT_LITERAL("onetwo"), FIRST_HALF, SECOND_HALF,
                    VARIABLE(5, range(0, 3), range(3, 3)));
    EXPECT_ERROR(check("t"), CKPT_MALFORMED, TF_INDEX, .item = "v", .says = "outside");
}

Test(tf_slices, must_have_the_shape_that_is_listed)
{
    TF_WRITE_BUNDLE(CKPT_LITERAL("on"), TF_ROW("\0v\0\1\1\1\x80\x83", tf_bytes_entry(0, "on")),
                    VARIABLE(3, range(0, 3)));
    EXPECT_ERROR(check("t"), CKPT_INCONSISTENT, TF_INDEX, .item = "v", .says = "shape");
}

Test(tf_slices, must_add_up_except_in_a_part_that_awaits_its_merge)
{
    TF_WRITE_BUNDLE(CKPT_LITERAL("one"), FIRST_HALF, VARIABLE(6, range(0, 3)));
    EXPECT_ERROR(check("t"), CKPT_INCONSISTENT, TF_INDEX, .item = "v", .says = "3 elements");
    move_path(TF_INDEX, "t_temp/part-00000-of-00002.index");
    move_path(TF_DATA, "t_temp/part-00000-of-00002.data-00000-of-00001");
    expect_sound(check("t_temp/part-00000-of-00002"), CKPT_VERIFIED);
}

Test(tf_slices, have_keys_that_escape_names_and_grow_with_their_numbers)
{
    ckpt_tf_slice slice = {
        .shape = {.rank = 4, .dims = {63, 8191, 1 << 20, 5}},
        .starts = {64, 8192, INT64_MAX, 0},
        .is_whole = {[3] = true},
    };
    ckpt_buffer key = {0};
    cr_assert(ckpt_tf_slice_key(test_arena(), CKPT_LITERAL("a\0\xff"), &slice, &key));
    cr_assert(ckpt_bytes_equal(ckpt_buffer_bytes(&key),
                               CKPT_LITERAL("\0a\0\xff\xff\0\0\1\1\4"
                                            "\xc0\x40\xbf"
                                            "\xe0\x20\0\xdf\xff"
                                            "\xff\xc0\x7f\xff\xff\xff\xff\xff\xff\xff\xf0\x10\0\0"
                                            "\x80\x7f")));
    cr_assert_str_eq(ckpt_tf_sliced_name(test_arena(), ckpt_buffer_bytes(&key)), "a?\xff");
}

static uint64_t first_index_in_4_by_6(uint64_t rows, uint64_t column, uint64_t columns)
{
    const ckpt_tensor variable = {.shape = (uint64_t[]){4, 6}, .rank = 2};
    ckpt_bytes box = TF_JOIN(tf_message(1, TF_JOIN(tf_number(1, 2), tf_number(2, rows))),
                             tf_message(1, TF_JOIN(tf_number(1, column), tf_number(2, columns))));
    ckpt_fault fault = {0};
    ckpt_tf_slice slice;
    cr_assert(ckpt_tf_parse_slice(ckpt_cursor_over(box, 0, &fault), &variable, &slice));
    return slice.first_index;
}

Test(tf_slices, place_their_values_only_if_those_are_in_a_row)
{
    cr_assert_eq(first_index_in_4_by_6(2, 0, 6), 12);
    cr_assert_eq(first_index_in_4_by_6(1, 3, 2), 15);
    cr_assert_eq(first_index_in_4_by_6(2, 3, 2), CKPT_UNKNOWN);
}
