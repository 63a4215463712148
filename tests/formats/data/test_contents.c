#include "pack.h"

SUITE(archive_contents);

#define ROWS CKPT_LITERAL("{\"a\": 1}\n{\"a\": 2}\n")
#define CITED "0123456789abcdef0123456789abcdef_vocab.txt"

static const char *const names[] = {"a.tar", "a.tar.gz", "a.tgz", "a.tar.xz", "a.zip", "a.nemo"};

static void expect_status_under_every_name(ckpt_bytes content, int status)
{
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        write_file(names[i], content);
        const ckpt_report *report = check(names[i]);
        cr_assert_eq(ckpt_report_exit_status(report), status, "%s", json_of(report));
        if (status == 2)
            expect_unrecognised(report);
    }
}

Test(archive_contents, a_sound_file_is_sound_under_the_name_of_any_archive)
{
    copy_sample("torch/good-pickles/2.pkl", "pickle");
    copy_sample("torch/good-joblib-compressed/lzma.joblib", "joblib");
    pack_members("m.tar", (test_member[]){{"a.jsonl", ROWS}, {0}});
    ckpt_bytes contents[] = {ROWS, read_file("pickle"), read_file("m.tar")};
    for (size_t i = 0; i < CKPT_COUNT(contents); i++) {
        expect_status_under_every_name(contents[i], 0);
        expect_status_under_every_name(packed(CKPT_CODEC_GZIP, contents[i]), 0);
        expect_status_under_every_name(packed(CKPT_CODEC_ZLIB, contents[i]), 0);
    }
    expect_status_under_every_name(read_file("joblib"), 0);
    expect_status_under_every_name(packed(CKPT_CODEC_XZ, noise(999)), 0);
}

Test(archive_contents, a_misnamed_model_is_known_within_a_folder_too)
{
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        copy_sample("hub/good-model.safetensors", text_of("one/%s", names[i]));
        copy_sample("inference/good-model.gguf", text_of("two/%s", names[i]));
    }
    expect_sound(check("."), CKPT_WELLFORMED);
    cut_file("one/a.zip", file_size("one/a.zip") - 1);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, "one/a.zip");
}

Test(archive_contents, what_no_reader_knows_is_no_damaged_archive)
{
    expect_status_under_every_name(joined(CKPT_LITERAL("Rar!\x1a\7"), noise(999)), 2);
    expect_status_under_every_name(CKPT_LITERAL("a,b\n1,2\n"), 2);
}

Test(archive_contents, a_wreck_is_still_damage)
{
    expect_status_under_every_name(noise(999), 1);
    expect_status_under_every_name(CKPT_LITERAL("{\n \"error\": \"denied\"\n}\n"), 1);
    expect_status_under_every_name(CKPT_LITERAL("slow down\n"), 1);
    write_error_page("page");
    write_file("a.tgz", packed(CKPT_CODEC_GZIP, read_file("page")));
    EXPECT_ERROR(check("a.tgz"), CKPT_PLACEHOLDER, "a.tgz!/a.tar");
    write_file("b.tar.gz", packed(CKPT_CODEC_GZIP, joined(ROWS, CKPT_LITERAL("{\"a\""))));
    EXPECT_ERROR(check("b.tar.gz"), CKPT_TRUNCATED, "b.tar.gz!/b.tar");
}

Test(archive_contents, a_packed_model_that_is_empty_or_a_page_is_damage)
{
    static const char *const promising[] = {"a.pkl.gz", "a.joblib.xz", "model.safetensors.zst",
                                            "a.7z", "a.cpio"};
    for (size_t i = 0; i < CKPT_COUNT(promising); i++) {
        write_text(promising[i], "");
        EXPECT_ERROR(check("."), CKPT_TRUNCATED, promising[i], .offset = AT(0));
        write_error_page(promising[i]);
        EXPECT_ERROR(check("."), CKPT_PLACEHOLDER, promising[i]);
        write_text(promising[i], "notes of another kind\n");
        expect_unrecognised(check("."));
    }
    copy_sample("torch/good-pickles/2.pkl", "pickle");
    write_file("a.pkl.gz", packed(CKPT_CODEC_GZIP, read_file("pickle")));
    expect_artifact(check("."), "a.pkl.gz", "packed", CKPT_VERIFIED);
}

Test(archive_contents, other_packed_files_may_be_empty_or_a_page_but_no_pointer)
{
    write_text("run.log.gz", "");
    write_error_page("page.html.gz");
    write_text("notes.gz", "version http is out\n");
    expect_unrecognised(check("."));
    write_lfs_pointer("train.csv.gz");
    EXPECT_ERROR(check("."), CKPT_PLACEHOLDER, "train.csv.gz");
}

Test(archive_contents, names_in_decomposed_unicode_stay_as_they_were_sealed)
{
    copy_sample("hub/good-model.safetensors", "m/cafe\xcc\x81.safetensors");
    cr_assert_eq(
        run_shell("ckptcheck seal m && LC_ALL=C.UTF-8 tar --format=pax -czf m.tgz m", NULL, NULL),
        0);
    const ckpt_report *report = check("m.tgz");
    cr_assert_eq(ckpt_report_exit_status(report), 0, "%s", json_of(report));
    expect_artifact(report, "m.tgz!/m/cafe\xcc\x81.safetensors", "safetensors", CKPT_VERIFIED);
}

static const ckpt_report *check_nemo(const char *config, const char *first, const char *second)
{
    copy_sample("torch/good-state.pt", "weights");
    pack_members("a.nemo", (test_member[]){{config ? "./model_config.yaml" : "./notes",
                                            ckpt_bytes_of(config ? config : "")},
                                           {first, read_file("weights")},
                                           {second, read_file("weights")},
                                           {0}});
    return check("a.nemo");
}

Test(archive_contents, a_nemo_model_has_its_config_its_weights_and_what_it_cites)
{
    const char *config = "tokenizer:\n  vocab_path: nemo:" CITED "\n";
    cr_assert_eq(ckpt_report_exit_status(check_nemo(config, "./model_weights.ckpt", "./" CITED)),
                 0);
    EXPECT_ERROR(check_nemo(config, "./model_weights.ckpt", NULL), CKPT_MISSING, "a.nemo", CITED);
    EXPECT_ERROR(check_nemo(config, "./" CITED, NULL), CKPT_MISSING, "a.nemo",
                 "model_weights.ckpt");
    EXPECT_ERROR(check_nemo(NULL, "./model_weights.ckpt", NULL), CKPT_MISSING, "a.nemo",
                 "model_config.yaml");
}

Test(archive_contents, a_nemo_model_has_the_weights_of_every_rank)
{
    const char *first = "mp_rank_00/model_weights.ckpt", *second = "mp_rank_01/model_weights.ckpt";
    const char *config = "tensor_model_parallel_size: 2\n";
    cr_assert_eq(ckpt_report_exit_status(check_nemo(config, first, second)), 0);
    EXPECT_ERROR(check_nemo(config, first, NULL), CKPT_MISSING, "a.nemo", second);
    EXPECT_ERROR(check_nemo("pipeline_model_parallel_size: 9999999999999\n",
                            "tp_rank_00_pp_rank_000/model_weights.ckpt", NULL),
                 CKPT_MISSING, "a.nemo", "tp_rank_00_pp_rank_001/model_weights.ckpt");
}
