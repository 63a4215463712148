#include "support/support.h"

SUITE(torch_values);

Test(torch_values, nan_is_found_in_every_container)
{
    const char *const files[] = {"zip.pt",       "slice.pt",   "legacy.pt",  "weight.npy",
                                 "deflated.npz", "tensor.pkl", "array4.pkl", "array5.pkl"};
    copy_sample("torch/good-nan", "step_1");
    for (size_t i = 0; i < CKPT_COUNT(files); i++) {
        const char *path = text_of("step_1/%s", files[i]);
        EXPECT_WARNING(check(path), CKPT_NAN, path, .item = "weight", .says = "index 2");
    }
    EXPECT_WARNING(check("step_1/dcp"), CKPT_NAN, "step_1/dcp/__0_0.distcp", .item = "weight");
}
