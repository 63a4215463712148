#include "seal/signing.h"

SUITE(sealing_with_key);

static void copy_model(void)
{
    copy_sample("hub/good-sharded", "m");
    write_text("m/notes.txt", "nothing else has a checksum of this\n");
}

Test(sealing_with_key, one_command_seals_and_signs)
{
    copy_model();
    make_keys("me", "P-384", "secret");
    const char *output;
    cr_assert_eq(
        run_shell("CKPTCHECK_KEY_PASSWORD=secret ckptcheck seal m --key me.key", &output, NULL), 0);
    cr_assert(strstr(output, "m/ckptcheck.seal, m/model.sig\n"), "%s", output);
    cr_assert_eq(ckpt_options_add_rule(test_options(), CKPT_RULE_KEY, "me.pub"), CKPT_OK);
    expect_sound(check("m"), CKPT_VERIFIED);
    remove_path("m/ckptcheck.seal");
    flip_bit("m/notes.txt", 3);
    EXPECT_ERROR(check("m"), CKPT_CHECKSUM, "m/notes.txt");
}

Test(sealing_with_key, nothing_is_written_if_the_signature_is_refused)
{
    copy_model();
    write_text("m/\xff", "a statement is JSON, which cannot hold this name");
    make_keys("me", "P-256", NULL);
    const char *errors;
    cr_assert_eq(run_command("seal m --key me.key", NULL, &errors), 2, "%s", errors);
    cr_assert(strstr(errors, "UTF-8"), "%s", errors);
    cr_assert_eq(run_shell("ls m | grep -e seal -e sig", NULL, NULL), 1);
}
