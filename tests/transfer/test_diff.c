#include "support/tensors.h"
#include "transfer/uploading.h"

UPLOAD_SUITE(diff);

/* "values w\nadded b\n", after demanding the exit status. */
static const char *changes(const char *a, const char *b, int status)
{
    ckpt_diff *diff;
    const ckpt_difference *difference;
    const char *text = "";
    REQUIRE(ckpt_diff_run(test_options(), a, b, &diff) == CKPT_OK, "%s and %s", a, b);
    for (size_t i = 0; (difference = ckpt_diff_difference(diff, i)); i++) {
        ckpt_difference_kind kind = ckpt_difference_kind_of(difference);
        ckpt_side side = kind == CKPT_DIFFERENCE_ADDED ? CKPT_SIDE_B : CKPT_SIDE_A;
        text = text_of("%s%s %s\n", text, ckpt_difference_name(kind),
                       ckpt_listing_name(ckpt_difference_tensor(difference, side)));
    }
    if (ckpt_diff_failure(diff))
        text = text_of("%s%s\n", text, ckpt_diff_failure(diff));
    int found = ckpt_diff_exit_status(diff);
    ckpt_diff_free(diff);
    REQUIRE(found == status, "%s and %s: exit status %d\n%s", a, b, found, text);
    return text;
}

/* Tensors of four bytes each, such as "w:F32:1=abcd b:U8:2,2=efgh". */
static void write_tiny(const char *path, const char *tensors)
{
    const char *header = "", *data = "";
    char name[32], type[8], shape[8], bytes[5];
    for (int used;
         sscanf(tensors, " %31[^:]:%7[^:]:%7[^=]=%4s%n", name, type, shape, bytes, &used) == 4;
         tensors += used) {
        header = text_of("%s%s\"%s\":{\"dtype\":\"%s\",\"shape\":[%s],\"data_offsets\":[%zu,%zu]}",
                         header, header[0] ? "," : "", name, type, shape, strlen(data),
                         strlen(data) + 4);
        data = text_of("%s%s", data, bytes);
    }
    uint8_t size[8];
    ckpt_store_le(size, strlen(header) + 2, sizeof size);
    write_file(path, (ckpt_bytes){size, sizeof size});
    append_bytes(path, ckpt_bytes_of(text_of("{%s}%s", header, data)));
}

Test(diff, formats_do_not_matter_and_one_bit_does)
{
    enum { ROWS = 1500, COLUMNS = 1024 }; /* more than one task of the scan */
    float *values = dense_values((uint64_t)ROWS * COLUMNS);
    write_matrix(&containers[SAFETENSORS], values, ROWS, COLUMNS);
    const char *original = "original.safetensors";
    move_path(containers[SAFETENSORS].file, original);
    for (const tensor_container *other = containers; other < containers + CONTAINER_COUNT;
         other++) {
        write_matrix(other, values, ROWS, COLUMNS);
        cr_assert_str_eq(changes(original, other->file, 0), "");
        uint8_t *byte = (uint8_t *)&values[random_below((uint64_t)ROWS * COLUMNS)];
        *byte ^= 1;
        write_matrix(other, values, ROWS, COLUMNS);
        cr_assert_str_eq(changes(original, other->file, 1), "values w\n");
        *byte ^= 1;
    }
}

Test(diff, names_each_kind_of_change)
{
    write_tiny("a.safetensors", "same/w:F32:1=aaaa v:F32:1=bbbb t:F32:1=cccc s:U8:4=dddd "
                                "module.r:F32:1=eeee gone:F32:1=ffff");
    write_tiny("b.safetensors", "new:F32:1=gggg r:F32:1=eeee s:U8:2,2=dddd t:I32:1=cccc "
                                "v:F32:1=bbbc same.w:F32:1=aaaa");
    cr_assert_str_eq(changes("a.safetensors", "b.safetensors", 1),
                     "removed gone\nrenamed module.r\nshape s\ndtype t\nvalues v\nadded new\n");
    const char *output;
    cr_assert_eq(run_command("diff a.safetensors b.safetensors", &output, NULL), 1);
    expect_part(output, "renamed     module.r -> r\nshape       s: [4] -> [2, 2]\n"
                        "dtype       t: float32 -> int32\nvalues      v\nonly in B   new\n"
                        "tensors: 1 the same, 1 with other values");
    cr_assert_eq(run_command("diff --json a.safetensors b.safetensors", &output, NULL), 1);
    expect_part(output, "{\"type\":\"difference\",\"kind\":\"added\",\"b\":{\"name\":\"new\","
                        "\"dtype\":\"float32\",\"shape\":[1],\"size\":4,"
                        "\"file\":\"b.safetensors\"}}\n"
                        "{\"type\":\"diff\",\"exit_status\":1,\"same\":1,\"differences\":6}\n");
}

Test(diff, equal_names_are_told_apart_by_their_folders_and_shards_do_not_matter)
{
    write_tiny("a/unet/all.safetensors", "w:F32:1=aaaa b:F32:1=bbbb");
    write_tiny("a/vae/all.safetensors", "w:F32:1=cccc");
    write_tiny("b/unet/one.safetensors", "w:F32:1=aaaa");
    write_tiny("b/unet/two.safetensors", "b:F32:1=bbbb");
    write_tiny("b/vae/one.safetensors", "w:F32:1=cccc");
    changes("a", "b/", 0);
    write_tiny("b/unet/one.safetensors", "w:F32:1=cccc");
    write_tiny("b/vae/one.safetensors", "w:F32:1=aaaa");
    cr_assert_str_eq(changes("a", "b", 1), "values w\nvalues w\n");
}

Test(diff, a_side_that_is_not_whole_is_trouble)
{
    copy_sample("torch/good-state.pt", "a.pt");
    copy_path("a.pt", "b.pt");
    changes("a.pt", "b.pt", 0);
    flip_bit("b.pt", offset_of("b.pt", CKPT_LITERAL("BBBB")));
    cr_assert_str_eq(changes("a.pt", "b.pt", 2), "values head.weight\nb.pt is damaged\n");
    write_text("notes.txt", "no tensors");
    cr_assert_str_eq(changes("notes.txt", "a.pt", 2), "notes.txt holds no tensors\n");
    cr_assert_str_eq(changes("a.pt", "absent.pt", 2), "absent.pt could not be read\n");
    cr_assert_eq(run_command("diff a.pt", NULL, NULL), 2);
    cr_assert_eq(run_command("diff --quick a.pt a.pt", NULL, NULL), 2);
}

Test(diff, bytes_that_only_a_loader_decodes_are_the_same_or_undecided)
{
    copy_sample("jax/good-zarr-codecs/delta", "a");
    copy_path("a", "b");
    changes("a", "b", 0);
    cr_assert_eq(run_shell("f=$(find b -type f ! -name '.*' ! -name '*.json' | sort | head -1); "
                           "printf x | dd of=$f bs=1 seek=20 conv=notrunc status=none",
                           NULL, NULL),
                 0);
    expect_part(changes("a", "b", 2), "1 tensor could not be compared");
}

Test(diff, every_tensor_of_the_real_writers_equals_its_copy)
{
    static const char *const samples[] = {"torch/good-views.pt",
                                          "torch/good-legacy.pt",
                                          "torch/good-rezipped.pt",
                                          "torch/good-types",
                                          "torch/good-dcp",
                                          "torch/good-deflated.npz",
                                          "torch/good-pickles",
                                          "tensorflow/good-dtypes",
                                          "tensorflow/good-sliced",
                                          "tensorflow/good-v1",
                                          "tensorflow/good-saved-model",
                                          "keras/good-archive",
                                          "jax/good-orbax",
                                          "jax/good-orbax-zarr3",
                                          "jax/good-flax-chunked",
                                          "inference/good-types.gguf",
                                          "inference/good-splits",
                                          "hub/good-trainer-checkpoint",
                                          "hub/good-sharded"};
    for (size_t i = 0; i < CKPT_COUNT(samples); i++) {
        const char *name = ckpt_path_name(samples[i]);
        copy_sample(samples[i], text_of("a/%s", name));
        copy_sample(samples[i], text_of("b/%s", name));
        cr_assert_str_eq(changes(text_of("a/%s", name), text_of("b/%s", name), 0), "");
    }
}

Test(diff, a_bucket_is_read_though_its_checksum_is_right)
{
    serve_s3("");
    copy_sample("torch/good-state.pt", "bucket/a.pt");
    copy_sample("torch/good-legacy.pt", "b.pt");
    changes("s3://bucket/a.pt", "b.pt", 0);
    flip_bit("b.pt", offset_of("b.pt", CKPT_LITERAL("BBBB")));
    cr_assert_str_eq(changes("s3://bucket/a.pt", "b.pt", 1), "values head.weight\n");
}
