#include <math.h>

#include "digest/stats.h"
#include "support/tensors.h"

SUITE(stats);

Test(stats, each_type_is_read_as_its_standard_says)
{
    static const struct {
        ckpt_dtype_id id;
        uint64_t bits;
        double value;
    } cases[] = {{CKPT_F16, 0xfbff, -65504},
                 {CKPT_F16, 1, 0x1p-24},
                 {CKPT_BF16, 0xc040, -3},
                 {CKPT_F8_E5M2, 0x7b, 57344},
                 {CKPT_F8_E4M3FN, 0x7e, 448},
                 {CKPT_F8_E4M3FNUZ, 0xff, -240},
                 {CKPT_F8_E4M3B11FNUZ, 0x7f, 30},
                 {CKPT_F8_E5M2FNUZ, 0x7f, 57344},
                 {CKPT_F8_E8M0, 126, 0.5},
                 {CKPT_I8, 0x80, -128},
                 {CKPT_U8, 0x80, 128},
                 {CKPT_I64, UINT64_MAX, -1}};
    for (size_t i = 0; i < CKPT_COUNT(cases); i++)
        cr_assert_eq(ckpt_value_of(cases[i].id, cases[i].bits), cases[i].value, "case %zu", i);
    cr_assert(isnan(ckpt_value_of(CKPT_F8_E4M3FNUZ, 0x80)));
}

Test(stats, the_table_the_json_and_the_library_give_them)
{
    const float values[] = {0, -6, 0, 8, NAN};
    write_tensors("a.safetensors", TENSORS({"w", values, 1, 5}));
    ckpt_options_set_flag(test_options(), CKPT_FLAG_STATS, true);
    const ckpt_report *report = check("a.safetensors");
    const ckpt_listing *listing = ckpt_artifact_listing(ckpt_report_artifact(report, 0), 0);
    cr_assert_eq(ckpt_listing_statistic(listing, CKPT_RMS), 5);
    cr_assert_eq(ckpt_listing_magnitude_count(listing, 13), 2);
    cr_assert(strstr(json_of(report), "\"min\":-6.0,\"max\":8.0,\"rms\":5.0,\"zero_share\":0.4"));
    const char *output;
    run_command("list --stats a.safetensors", &output, NULL);
    cr_assert(ckpt_text_matches(
                  output, "*MIN *MAX *RMS *ZEROS  VERDICT\n* -6 * 8 * 5 * 40.0%  wellformed*"),
              "%s", output);
}
