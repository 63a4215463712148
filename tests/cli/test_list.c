#include "saves/runs.h"

SUITE(saves_list);

static const char *listed(const char *arguments, int status)
{
    const char *output;
    cr_assert_eq(run_command(text_of("list %s", arguments), &output, NULL), status);
    return output;
}

static size_t count_with(const char *target, ckpt_status status)
{
    ckpt_options_set_flag(test_options(), CKPT_FLAG_LISTINGS, true);
    const ckpt_artifact *artifact = ckpt_report_artifact(check(target), 0);
    const ckpt_listing *listing;
    size_t count = 0;
    for (size_t i = 0; (listing = ckpt_artifact_listing(artifact, i)); i++)
        count += ckpt_listing_status(listing) == status;
    return count;
}

Test(saves_list, a_flipped_bit_harms_one_tensor)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    size_t count = count_with("run/ckpt-2", CKPT_VERIFIED);
    flip_bit("run/ckpt-2.data-00000-of-00001", 3);
    cr_assert_eq(count_with("run/ckpt-2", CKPT_DAMAGED), 1);
    cr_assert_eq(count_with("run/ckpt-2", CKPT_VERIFIED), count - 1);
}

Test(saves_list, only_a_checksum_that_was_compared_verifies)
{
    copy_sample("hub/good-model.safetensors", "model.safetensors");
    cr_assert_eq(count_with("model.safetensors", CKPT_VERIFIED), 0);
    cr_assert_gt(count_with("model.safetensors", CKPT_WELLFORMED), 0);
    copy_sample(TORCH_FILE, "model.pt");
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    cr_assert_eq(count_with("model.pt", CKPT_VERIFIED), 0);
}

Test(saves_list, tensors_past_the_cut_of_a_torch_zip_are_damaged)
{
    copy_sample(TORCH_FILE, "model.pt");
    size_t count = count_with("model.pt", CKPT_VERIFIED);
    cut_file("model.pt", offset_of("model.pt", CKPT_LITERAL("/data/1")));
    cr_assert_eq(count_with("model.pt", CKPT_VERIFIED), 1);
    cr_assert_eq(count_with("model.pt", CKPT_DAMAGED), count - 1);
}

Test(saves_list, the_table_and_the_json_count_bad_values)
{
    copy_sample(NAN_FILE, "model.pt");
    cr_assert(ckpt_text_matches(
        listed("model.pt", 1),
        "model.pt\n  NAME *TYPE *SHAPE *SIZE  VERDICT\n*bfloat16*verified, 1 NaN\n*"));
    cr_assert(
        ckpt_text_matches(listed("--json model.pt", 1),
                          "*{\"type\":\"tensor\",*\"dtype\":\"bfloat16\",\"shape\":*\"nan\":1}*"));
}

Test(saves_list, without_tensors_the_files_are_listed)
{
    copy_sample("tokenizer/good-bpe.model", "tokenizer.model");
    cr_assert(strstr(listed("--json tokenizer.model", 0), "{\"type\":\"member\""));
    listed("absent", 2);
}

Test(saves_list, an_archive_lists_its_members)
{
    copy_sample("python/good-demo.whl", "demo.whl");
    cr_assert_eq(count_with("demo.whl", CKPT_VERIFIED), 13);
    cr_assert(strstr(listed("demo.whl", 0), ".dist-info/METADATA "));
}
