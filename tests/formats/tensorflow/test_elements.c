#include "base/list.h"
#include "builder.h"
#include "digest/crc.h"

SUITE(tf_elements);

#define STRINGS "text.data-00000-of-00001"
#define ITERATOR "input.data-00000-of-00001"

Test(tf_elements, every_byte_of_a_string_tensor_is_covered)
{
    copy_sample("tensorflow/good-strings", ".");
    expect_flips_found("text", STRINGS, 0, file_size(STRINGS));
    expect_cuts_found("text", STRINGS);
}

Test(tf_elements, every_byte_of_a_variant_is_covered)
{
    copy_sample("tensorflow/good-iterator", ".");
    expect_flips_found("input", ITERATOR, 0, file_size(ITERATOR));
}

Test(tf_elements, damage_names_the_tensor)
{
    copy_sample("tensorflow/good-strings", ".");
    copy_sample("tensorflow/good-iterator", ".");
    overwrite(STRINGS, 0, CKPT_LITERAL("\4\1"));
    flip_bit(STRINGS, offset_of(STRINGS, CKPT_LITERAL("single")));
    flip_bit(ITERATOR, 20);
    const ckpt_report *report = check(".");
    EXPECT_ERROR(report, CKPT_CHECKSUM, STRINGS, .item = "words", .says = "lengths");
    EXPECT_ERROR(report, CKPT_CHECKSUM, STRINGS, .item = "one");
    EXPECT_ERROR(report, CKPT_CHECKSUM, ITERATOR, .item = "iterator/.ATTRIBUTES/ITERATOR_STATE",
                 .says = "element 0");
}

static ckpt_bytes ordered(uint32_t value, bool big_endian)
{
    return tf_u32le(big_endian ? __builtin_bswap32(value) : value);
}

static void write_one_tensor(ckpt_bytes type, ckpt_bytes data, uint32_t crc, bool big_endian)
{
    write_file(TF_DATA, data);
    TF_WRITE_TABLE(TF_INDEX, (tf_layout){0},
                   TF_ROW("", TF_JOIN(tf_header(1), tf_number(2, big_endian))),
                   TF_ROW("a", TF_JOIN(type, tf_stored_as(0, data.size, crc))));
}

static void write_strings(size_t count, uint32_t length, bool big_endian)
{
    ckpt_buffer lengths = {0};
    ckpt_bytes varint = tf_varint(length), counted = ordered(length, big_endian);
    uint32_t crc = 0;
    for (size_t i = 0; i < count; i++) {
        cr_assert(ckpt_buffer_append(test_arena(), &lengths, varint));
        crc = ckpt_crc32c(crc, counted);
    }
    ckpt_bytes rest = TF_JOIN(ordered(ckpt_crc_mask(crc), big_endian), tf_zeros(count * length));
    write_one_tensor(tf_vector(TF_STRING, count), TF_JOIN(ckpt_buffer_bytes(&lengths), rest),
                     ckpt_crc32c(crc, rest), big_endian);
}

Test(tf_elements, strings_verify_in_either_byte_order_and_at_each_length_of_varint)
{
    static const uint32_t lengths[] = {0, 127, 128, 16383, 16384};
    for (size_t i = 0; i < 4 * CKPT_COUNT(lengths); i++) {
        write_strings(1 + i % 2, lengths[i / 4], i / 2 % 2);
        expect_sound(check("t"), CKPT_VERIFIED);
    }
}

Test(tf_elements, strings_verify_across_the_pieces_of_the_scan)
{
    write_strings(600000, 3, false);
    expect_sound(check("t"), CKPT_VERIFIED);
    flip_bit(TF_DATA, file_size(TF_DATA) - 1);
    EXPECT_ERROR(check("t"), CKPT_CHECKSUM, TF_DATA, .item = "a");
}

Test(tf_elements, a_variant_of_a_big_endian_bundle_may_have_either_order)
{
    for (int swapped = 0; swapped < 2; swapped++) {
        ckpt_bytes length = swapped ? TF_JOIN(tf_zeros(4), ordered(3, true))
                                    : TF_JOIN(ordered(3, false), tf_zeros(4));
        uint32_t crc = ckpt_crc32c(0, TF_JOIN(length, CKPT_LITERAL("one")));
        ckpt_bytes stored = ordered(ckpt_crc_mask(crc), swapped);
        write_one_tensor(tf_vector(TF_VARIANT, 1), TF_JOIN(CKPT_LITERAL("\3one"), stored),
                         ckpt_crc32c(crc, stored), true);
        expect_sound(check("t"), CKPT_VERIFIED);
    }
}
