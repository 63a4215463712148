/* Reading keys, and what cannot be signed. */
#include "seal/signing.h"

SUITE(signing_keys);

static void expect_error_text(const char *error_text, const char *words)
{
    REQUIRE(error_text && strstr(error_text, words), "wanted \"%s\" in \"%s\"", words,
            error_text ? error_text : "");
}

static const char *error_text_of_private(const char *path, const char *password)
{
    const char *error_text = NULL;
    ckpt_key_free(ckpt_key_read_private(test_arena(), path, password, &error_text));
    return error_text;
}

Test(signing_keys, the_fingerprint_ignores_how_the_file_is_spelled)
{
    make_keys("me", "P-384", NULL);
    ckpt_bytes plain = read_file("me.pub");
    write_text("me.pub", "A preamble\n");
    append_bytes("me.pub", plain);
    convert_to_crlf("me.pub");
    const char *error_text = NULL;
    ckpt_key *key = ckpt_key_read_public(test_arena(), "me.pub", &error_text);
    REQUIRE(key, "%s", error_text);
    cr_assert_str_eq(ckpt_key_fingerprint(key), sha256_of(plain));
    ckpt_key_free(key);
}

Test(signing_keys, an_encrypted_key_needs_its_password)
{
    make_keys("me", "P-256", "open sesame");
    expect_error_text(error_text_of_private("me.key", NULL), "no password");
    expect_error_text(error_text_of_private("me.key", "wrong"), "does not open");
    cr_assert_null(error_text_of_private("me.key", "open sesame"));
}

Test(signing_keys, other_kinds_of_key_are_refused)
{
    make_keys("edwards", "ED25519", NULL);
    make_keys("koblitz", "secp256k1", NULL);
    expect_error_text(error_text_of_private("edwards.key", NULL), "P-256");
    expect_error_text(error_text_of_private("koblitz.key", NULL), "P-256");
    expect_error_text(error_text_of_private("koblitz.pub", NULL), "no private key");
    expect_error_text(error_text_of_private("absent", NULL), "absent: No such file");
    const char *errors;
    cr_assert_eq(run_command("check --key edwards.key .", NULL, &errors), 2);
    expect_error_text(errors, "it is a private key");
}

Test(signing_keys, a_folder_is_signed_whole_or_not_at_all)
{
    make_keys("me", "P-256", NULL);
    make_folder("m");
    expect_error_text(try_signing("m", NULL, ""), "no files");
    write_text("m/a", "a");
    write_text("m/\xff", "b");
    expect_error_text(try_signing("m", NULL, "a"), "when the others were read");
    expect_error_text(try_signing("m", NULL, "a \xff"), "not UTF-8");
    remove_path("m/\xff");
    make_link("nowhere", "m/broken");
    expect_error_text(try_signing("m", NULL, "a"), "m/broken cannot be signed");
}

Test(signing_keys, the_help_of_seal_asks_for_the_private_key_alone)
{
    const char *help;
    cr_assert_eq(run_command("seal --help", &help, NULL), 0);
    cr_assert(strstr(help, "--key KEY.pem") && !strstr(help, "PUB.pem"));
}
