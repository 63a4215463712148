#include "support/support.h"

SUITE(torch_values);

Test(torch_values, nan_is_found_in_every_container)
{
    const char *const files[] = {"zip.pt",       "slice.pt",   "legacy.pt",  "weight.npy",
                                 "deflated.npz", "tensor.pkl", "array4.pkl", "array5.pkl"};
    copy_sample("torch/good-nan", ".");
    for (size_t i = 0; i < CKPT_COUNT(files); i++)
        EXPECT_WARNING(check(files[i]), CKPT_NAN, files[i], .item = "weight", .says = "index 2");
    EXPECT_WARNING(check("dcp"), CKPT_NAN, "dcp/__0_0.distcp", .item = "weight");
}
