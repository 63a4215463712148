#include <math.h>
#include <unistd.h>

#include "support/tensors.h"

/* There, NumPy's files count as weights too. */
static void enter_a_save(void)
{
    sandbox_enter();
    make_folder("step_1");
    cr_assert_eq(chdir("step_1"), 0);
}

TestSuite(bad_values, .init = enter_a_save, .fini = sandbox_leave, .timeout = 300);

enum { ROWS = 200, COLUMNS = 300, COUNT = ROWS * COLUMNS, PAGE = 4096 };

static const ckpt_report *check_matrix(const tensor_container *container, const float *values)
{
    write_matrix(container, values, ROWS, COLUMNS);
    return check(container->file);
}

static ckpt_status sound_status(const tensor_container *container)
{
    return container->has_crc ? CKPT_VERIFIED : CKPT_WELLFORMED;
}

Test(bad_values, nan_makes_a_save_unusable_but_not_damaged)
{
    float *values = dense_values(COUNT);
    values[777] = values[40000] = NAN;
    for (const tensor_container *each = containers; each < containers + CONTAINER_COUNT; each++) {
        const ckpt_report *report = check_matrix(each, values);
        EXPECT_WARNING(report, CKPT_NAN, each->file, .item = each->item,
                       .says = "2 values are NaN among 60,000 elements; the first is at index 777");
        cr_assert_eq(ckpt_report_exit_status(report), 1);
        cr_assert_eq(ckpt_report_usability(report), CKPT_UNUSABLE);
    }
    ckpt_options_set_flag(test_options(), CKPT_FLAG_NO_VALUES, true);
    expect_sound(check_matrix(&containers[NPZ], values), CKPT_VERIFIED);
}

Test(bad_values, infinity_in_weights_is_a_warning)
{
    float *values = dense_values(COUNT);
    values[59999] = -INFINITY;
    for (const tensor_container *each = containers; each < containers + CONTAINER_COUNT; each++) {
        const ckpt_report *report = check_matrix(each, values);
        EXPECT_WARNING(report, CKPT_INF, each->file, .item = each->item, .says = "index 59999");
        cr_assert_eq(ckpt_report_usability(report), CKPT_UNUSABLE);
    }
}

Test(bad_values, masks_and_best_scores_are_quiet)
{
    float *values = dense_values(COUNT);
    for (size_t i = 0; i < COUNT; i++)
        values[i] = i % COLUMNS > i / COLUMNS ? -INFINITY : 0;
    for (const tensor_container *each = containers; each < containers + CONTAINER_COUNT; each++) {
        expect_sound(check_matrix(each, values), sound_status(each));
        write_matrix(each, (const float[]){INFINITY}, 1, 1);
        expect_sound(check(each->file), sound_status(each));
    }
}

/* In each file, one float32 tensor of the shape [0]. */
static void write_ungathered_weights(void)
{
    static const char header[] =
        "{\"a.weight\":{\"dtype\":\"F32\",\"shape\":[0],\"data_offsets\":[0,0]}}";
    write_file("m.safetensors", (ckpt_bytes){(const uint8_t[8]){sizeof header - 1}, 8});
    append_bytes("m.safetensors", CKPT_LITERAL(header));
    write_file("m.gguf", CKPT_LITERAL("GGUF\x03\0\0\0\x01\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
                                      "\x08\0\0\0\0\0\0\0a.weight\x01\0\0\0"));
    append_bytes("m.gguf", (ckpt_bytes){(const uint8_t[20]){0}, 20}); /* size, type and offset */
    write_file("m.msgpack", CKPT_LITERAL("\x81\xa8"
                                         "a.weight\xc7\x0d\x01\x93\x91\x00\xa7"
                                         "float32\xc4\x00"));
}

Test(bad_values, weights_without_elements_were_never_gathered)
{
    static const char *const files[] = {"m.safetensors", "m.gguf", "m.msgpack"};
    write_ungathered_weights();
    for (size_t i = 0; i < CKPT_COUNT(files); i++) {
        const ckpt_report *report = check(files[i]);
        EXPECT_WARNING(report, CKPT_UNGATHERED, files[i], .item = "a.weight");
        cr_assert_eq(ckpt_report_usability(report), CKPT_UNUSABLE);
    }
    copy_sample("torch/good-zero3", "zero");
    cr_assert_eq(ckpt_report_usability(check("zero")), CKPT_USABLE);
}

Test(bad_values, pages_of_zeros_amid_weights_are_a_warning)
{
    const float *values = dense_values(COUNT);
    for (const tensor_container *each = containers; !each->has_crc; each++) {
        write_matrix(each, values, ROWS, COLUMNS);
        zero_range(each->file, 8 * PAGE, 16 * PAGE);
        EXPECT_WARNING(check(each->file), CKPT_ZEROS, each->file, .item = each->item,
                       .offset = AT(8 * PAGE), .cause = "zero-filled", .says = "64 KiB");
        write_matrix(each, values, ROWS, COLUMNS);
        zero_range(each->file, 30 * PAGE, file_size(each->file) - 30 * PAGE);
        EXPECT_WARNING(check(each->file), CKPT_ZEROS, each->file, .offset = AT(30 * PAGE));
    }
}

Test(bad_values, zeros_that_fill_rows_or_tensors_are_quiet)
{
    for (const tensor_container *each = containers; each < containers + CONTAINER_COUNT; each++) {
        for (size_t first_row = 1; first_row < ROWS - 10; first_row++) {
            float *values = dense_values(COUNT);
            size_t rows = first_row % 2 ? 10 : ROWS - first_row;
            uint64_t start =
                write_matrix(each, values, ROWS, COLUMNS) + first_row * COLUMNS * sizeof *values;
            if (start % PAGE == 0) /* that would be `blank` */
                continue;
            memset(values + first_row * COLUMNS, 0, rows * COLUMNS * sizeof *values);
            expect_sound(check_matrix(each, values), sound_status(each));
        }
    }
}

Test(bad_values, a_download_that_stopped_anywhere_and_many_holes_are_warnings)
{
    const float *values = dense_values(COUNT);
    for (const tensor_container *each = containers; !each->has_crc; each++) {
        uint64_t stop =
            write_matrix(each, values, ROWS, COLUMNS) + 50 * COLUMNS * sizeof *values + 501;
        zero_range(each->file, stop, file_size(each->file) - stop);
        EXPECT_WARNING(check(each->file), CKPT_ZEROS, each->file);
        write_matrix(each, values, ROWS, COLUMNS);
        for (uint64_t page = 2; page < 50; page += 2)
            zero_range(each->file, page * PAGE, PAGE);
        EXPECT_WARNING(check(each->file), CKPT_ZEROS, each->file, .offset = AT(2 * PAGE));
    }
}

Test(bad_values, a_weight_is_not_downgraded_by_the_name_of_its_layer)
{
    static const char header[] =
        "{\"mask_head.weight\":{\"dtype\":\"F16\",\"shape\":[2],\"data_offsets\":[0,4]}}";
    write_file("m.safetensors", (ckpt_bytes){(const uint8_t[8]){sizeof header - 1}, 8});
    append_bytes("m.safetensors", CKPT_LITERAL(header));
    append_bytes("m.safetensors", CKPT_LITERAL("\x00\x7c\x00\x3c"));
    EXPECT_WARNING(check("."), CKPT_INF, "m.safetensors", .item = "mask_head.weight");
}
