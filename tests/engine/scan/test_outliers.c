#include <float.h>
#include <math.h>

#include "split/splitting.h"

SUITE(outliers);

enum { ROWS = 64, COLUMNS = 1024, COUNT = ROWS * COLUMNS, PAGE = 4096, TOP_BIT = 0x40 };

static float *weights(void)
{
    float *values = dense_values(COUNT);
    for (size_t i = 0; i < COUNT; i++)
        values[i] = (values[i] - 1.5F) / 16 + 0x1p-28F;
    return values;
}

static const ckpt_report *check_as(const char *name, const float *values)
{
    write_tensors("a.safetensors", TENSORS({name, values, ROWS, COLUMNS}));
    return check("a.safetensors");
}

Test(outliers, a_flipped_bit_is_placed_in_every_container)
{
    float *values = weights();
    values[12345] = -0.25F;
    for (const tensor_container *each = containers; each < containers + CONTAINER_COUNT; each++) {
        const char *path = text_of("step_1/%s", each->file);
        write_matrix(each, values, ROWS, COLUMNS);
        expect_sound(check(each->file), each->has_crc ? CKPT_VERIFIED : CKPT_WELLFORMED);
        ((uint8_t *)&values[12345])[3] ^= TOP_BIT;
        uint64_t offset = write_matrix(each, values, ROWS, COLUMNS) + 12345 * sizeof(float);
        ((uint8_t *)&values[12345])[3] ^= TOP_BIT;
        write_file(path, read_file(each->file));
        EXPECT_WARNING(check(path), CKPT_OUTLIER, path, .item = each->item, .offset = AT(offset),
                       .cause = "bit-flip",
                       .says =
                           "at index 12345; one flipped bit would explain it, in a value of -0.25");
    }
    EXPECT_NOTE(check("m.npy"), CKPT_OUTLIER, "m.npy");
}

Test(outliers, a_page_of_text_is_foreign)
{
    float *values = weights();
    for (size_t at = 0; at + 27 < PAGE; at += 27)
        memcpy((char *)values + 9 * (size_t)PAGE + at, "step 120 loss 2.31 lr 3e-4", 27);
    EXPECT_WARNING(check_as("w", values), CKPT_OUTLIER, "a.safetensors", .offset = AT(10 * PAGE),
                   .cause = "foreign-page");
    expect_parts_add_up("a.safetensors", 5);
}

Test(outliers, masks_and_wide_ranges_are_quiet)
{
    float *values = weights();
    values[5] = 3.8e10F;
    expect_sound(check_as("variance", values), CKPT_WELLFORMED);
    values[9] = values[10] = -1e30F;
    expect_sound(check_as("attn.table", values), CKPT_WELLFORMED);
    EXPECT_WARNING(check_as("attn.weight", values), CKPT_OUTLIER, "a.safetensors");
    values[9] = 0;
    values[10] = -FLT_MAX;
    expect_sound(check_as("attn.table", values), CKPT_WELLFORMED);
    for (size_t i = 0; i < COUNT; i++)
        values[i] = ldexpf(1, (int)random_below(160) - 100);
    expect_sound(check_as("a.weight", values), CKPT_WELLFORMED);
    for (size_t i = 0; i < COUNT; i++) /* a tail that halves every three doublings */
        values[i] = ldexpf(1, 3 * __builtin_ctzll(i + 1));
    expect_sound(check_as("a.weight", values), CKPT_WELLFORMED);
}

Test(outliers, a_flip_shows_among_many_large_values)
{
    float *values = weights();
    for (size_t i = 0; i < COUNT; i += 2)
        values[i] = 1e7F;
    ((uint8_t *)&values[COUNT - 1])[3] ^= TOP_BIT;
    EXPECT_WARNING(check_as("variance", values), CKPT_OUTLIER, "a.safetensors",
                   .cause = "bit-flip");
    expect_parts_add_up("a.safetensors", 3);
}

Test(outliers, a_hole_on_the_boundaries_of_rows_is_blank)
{
    float *values = weights();
    memset(values + 8 * (size_t)COLUMNS, 0, sizeof(float) * 3 * COLUMNS);
    expect_sound(check_as("a.weight", values), CKPT_WELLFORMED);
    memset(values + 8 * (size_t)COLUMNS, 0, sizeof(float) * 30 * COLUMNS);
    expect_sound(check_as("state.0.exp_avg", values), CKPT_WELLFORMED);
    const ckpt_report *report = check_as("a.weight", values);
    EXPECT_WARNING(report, CKPT_BLANK, "a.safetensors", .offset = AT(9 * PAGE), .says = "120 KiB");
    cr_assert_eq(ckpt_report_usability(report), CKPT_USABLE);
}

Test(outliers, such_a_hole_may_start_with_its_tensor)
{
    float *values = weights();
    expect_sound(check_as("a.weight", values), CKPT_WELLFORMED);
    memset(values, 0, sizeof(float) * 30 * COLUMNS);
    EXPECT_WARNING(check_as("a.weight", values), CKPT_BLANK, "a.safetensors", .offset = AT(PAGE));
}

Test(outliers, blank_bytes_add_up_over_parts)
{
    enum { MANY_ROWS = 1200 };
    float *values = ckpt_arena_array(test_arena(), MANY_ROWS, COLUMNS * sizeof(float));
    values[77] = 1e-42F;
    write_tensors("a.safetensors", TENSORS({"a.weight", values, MANY_ROWS, COLUMNS}));
    EXPECT_WARNING(check("a.safetensors"), CKPT_ZEROS, NULL, .says = "all zero");
    expect_parts_add_up("a.safetensors", 3);
    values[1100 * COLUMNS + 5] = 1e-30F;
    write_tensors("a.safetensors", TENSORS({"a.weight", values, MANY_ROWS, COLUMNS}));
    expect_sound(check("a.safetensors"), CKPT_WELLFORMED);
    expect_parts_add_up("a.safetensors", 3);
}

Test(outliers, a_seal_shares_its_loop_with_the_scan_and_both_still_tell)
{
    const float *values = weights();
    named_tensor tensors[13] = {0};
    for (size_t i = 0; i < 12; i++)
        tensors[i] = (named_tensor){text_of("w%zu", i), values, 1, i % 3 ? COUNT - 3 * i : 5};
    write_tensors("m/a.safetensors", tensors);
    cr_assert_eq(run_command("seal m", NULL, NULL), 0);
    expect_sound(check("m"), CKPT_VERIFIED);
    flip_bit("m/a.safetensors", file_size("m/a.safetensors") - 99999);
    EXPECT_ERROR(check("m"), CKPT_CHECKSUM, "m/a.safetensors", .item = "w11");
    ((float *)values)[COUNT - 34] = 1e36F;
    write_tensors("n/a.safetensors", (named_tensor[]){{"a", weights(), ROWS, COLUMNS},
                                                      {"b", weights(), ROWS, COLUMNS},
                                                      tensors[11],
                                                      {0}});
    cr_assert_eq(run_command("seal --allow outlier n", NULL, NULL), 0);
    EXPECT_WARNING(check("n"), CKPT_OUTLIER, "n/a.safetensors", .item = "w11");
}
