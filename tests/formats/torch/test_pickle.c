#include "support/support.h"

SUITE(torch_pickle);

Test(torch_pickle, every_protocol_is_wellformed_and_shows_every_cut)
{
    copy_sample("torch/good-pickles", ".");
    expect_sound(check("."), CKPT_WELLFORMED);
    for (int protocol = 0; protocol <= 5; protocol++)
        expect_cuts_found(text_of("%d.pkl", protocol), text_of("%d.pkl", protocol));
}

Test(torch_pickle, several_may_follow_each_other_and_share_a_memo)
{
    write_file("a.pkl", CKPT_LITERAL("\x80\2]q\0.\x80\2h\0."));
    expect_sound(check("a.pkl"), CKPT_WELLFORMED);
    append_bytes("a.pkl", CKPT_LITERAL("\x80\2]"));
    EXPECT_ERROR(check("a.pkl"), CKPT_TRUNCATED, "a.pkl");
}

Test(torch_pickle, other_bytes_after_the_stop_are_trailing)
{
    write_text("a.pkl", "\x80\2N.\njunk");
    EXPECT_WARNING(check("a.pkl"), CKPT_TRAILING, "a.pkl", .offset = AT(4));
}

Test(torch_pickle, zeros_among_the_opcodes_are_malformed)
{
    copy_sample("torch/good-pickles/2.pkl", "a.pkl");
    zero_range("a.pkl", 2, 16);
    EXPECT_ERROR(check("a.pkl"), CKPT_MALFORMED, "a.pkl", .offset = AT(2));
}

Test(torch_pickle, may_stand_under_a_torch_name)
{
    copy_sample("torch/good-pickles/4.pkl", "model.pt");
    expect_artifact(check("model.pt"), "model.pt", "pickle", CKPT_WELLFORMED);
    copy_sample("torch/good-pickles/0.pkl", "model.ckpt");
    expect_artifact(check("model.ckpt"), "model.ckpt", "pickle", CKPT_WELLFORMED);
}

Test(torch_pickle, survives_sweeps)
{
    ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "nan");
    copy_sample("torch/good-nan/tensor.pkl", "a.pkl");
    expect_damage_survived("a.pkl", "a.pkl");
    copy_sample("torch/good-pickles/4.pkl", "a.pkl");
    expect_damage_survived("a.pkl", "a.pkl");
    expect_failures_survived("a.pkl");
}
