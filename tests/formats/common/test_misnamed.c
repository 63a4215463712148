#include "support/support.h"

SUITE(misnamed);

Test(misnamed, a_sound_model_is_sound_under_the_name_of_another_format)
{
    static const char *const samples[][2] = {{"hub/good-model.safetensors", "safetensors"},
                                             {"inference/good-model.gguf", "gguf"},
                                             {"inference/good-inline.onnx", "onnx"}};
    static const char *const names[] = {"a.safetensors", "a.pth", "a.pth.tar", "a.pkl",
                                        "a.gguf",        "a.h5",  "a.msgpack", "a.npz"};
    for (size_t i = 0; i < CKPT_COUNT(samples); i++) {
        for (size_t n = 0; n < CKPT_COUNT(names); n++)
            copy_sample(samples[i][0], text_of("%s/%s", samples[i][1], names[n]));
        const ckpt_report *report = check(samples[i][1]);
        for (size_t n = 0; n < CKPT_COUNT(names); n++)
            expect_artifact(report, text_of("%s/%s", samples[i][1], names[n]), samples[i][1],
                            CKPT_WELLFORMED);
    }
}

Test(misnamed, a_download_that_is_under_way_is_left_alone)
{
    copy_sample("inference/good-model.gguf", "a.gguf.crdownload");
    cut_file("a.gguf.crdownload", 100);
    expect_unrecognised(check("."));
}

Test(misnamed, a_link_to_nowhere_under_a_promising_name_is_missing)
{
    static const char *const names[] = {"a.pt",  "a.jsonl",  "a.jsonl.gz", "a.tfrecord",
                                        "a.tar", "a.tar.gz", "a.zip"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        make_link("nowhere", names[i]);
        EXPECT_ERROR(check("."), CKPT_MISSING, names[i]);
    }
}
