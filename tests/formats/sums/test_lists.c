#include "support/support.h"

SUITE(sum_lists);

/* The SHA-256 of "abc". */
#define ABC "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
#define ABC_UPPER "BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD"
#define FILE_PATH "d/sub/a b.txt"
#define SUMS "d/SHA256SUMS"

static void expect_checked_by(const char *list, const char *file)
{
    write_text(file, "abc");
    expect_sound(check("d"), CKPT_VERIFIED);
    expect_sound(check(list), CKPT_VERIFIED);
    write_text(file, "abd");
    EXPECT_ERROR(check("d"), CKPT_CHECKSUM, file);
    EXPECT_ERROR(check(list), CKPT_CHECKSUM, file);
}

Test(sum_lists, every_spelling_of_a_line_is_read)
{
    static const char *const spellings[] = {
        ABC "  sub/a b.txt\n",
        ABC " *./sub/a b.txt",
        ABC " sub/a b.txt \n",
        ABC "\tsub/a b.txt\n",
        "\xef\xbb\xbf" ABC_UPPER "  sub\\a b.txt\r\n\r\n",
        "# lines end in CR\r" ABC "  sub/a b.txt\r",
        "SHA256 (sub/a b.txt) = " ABC "\n",
        "SHA2-256(sub/a b.txt)= " ABC "\n",
        "MD5 (sub/a b.txt) = 900150983cd24fb0d6963f7d28e17f72\nSHA256(sub/a b.txt)= " ABC "\n",
        "# made by hand\n" ABC "  /mnt/saves/d/sub/a b.txt\n" ABC "  SHA256SUMS\n",
        "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n" ABC "  sub/a b.txt\n"
        "-----BEGIN PGP SIGNATURE-----\n\niQEzBAEBCAAdFiEE\n=ab12\n-----END PGP SIGNATURE-----\n",
    };
    for (size_t i = 0; i < CKPT_COUNT(spellings); i++) {
        write_text(SUMS, spellings[i]);
        expect_checked_by(SUMS, FILE_PATH);
    }
}

Test(sum_lists, names_may_have_escapes)
{
    write_text(SUMS, "\\" ABC "  a\\nb\\\\c\n");
    expect_checked_by(SUMS, "d/a\nb\\c");
}

Test(sum_lists, a_list_may_be_utf16)
{
    write_file(SUMS, CKPT_LITERAL("\xff\xfe"));
    for (const char *letter = ABC "  \xe9\r\n"; *letter; letter++)
        append_bytes(SUMS, (ckpt_bytes){(const uint8_t[]){(uint8_t)*letter, 0}, 2});
    expect_checked_by(SUMS, "d/\xc3\xa9");
}

Test(sum_lists, a_sidecar_need_not_name_its_file)
{
    static const char *const spellings[] = {
        ABC,
        ABC "  -\n",
        "sha256:" ABC "\n",
        ABC "  ../build/out\n",
        "SHA256 hash of a.txt:\r\n" ABC "\r\nCertUtil: -hashfile command completed.\r\n",
    };
    for (size_t i = 0; i < CKPT_COUNT(spellings); i++) {
        write_text("d/a.txt.sha256", spellings[i]);
        expect_checked_by("d/a.txt.sha256", "d/a.txt");
    }
}

Test(sum_lists, a_match_verifies_the_artifact_and_a_mismatch_is_its_finding)
{
    write_text("d/tokenizer_config.json", "abc");
    write_text(SUMS, ABC "  tokenizer_config.json\n");
    EXPECT_ERROR(check("d"), CKPT_MALFORMED, "d/tokenizer_config.json", .next = "at the origin");
    write_text("d/tokenizer_config.json", "{}");
    expect_artifact(check("d/tokenizer_config.json"), "d/tokenizer_config.json", "model-config",
                    CKPT_DAMAGED);
}

Test(sum_lists, a_listed_file_must_be_there_unless_another_is_the_target)
{
    write_text(SUMS, ABC "  a\n" ABC "  b\n");
    write_text("d/a", "abc");
    EXPECT_ERROR(check("d"), CKPT_MISSING, "d/b", .next = "--allow");
    expect_sound(check("d/a"), CKPT_VERIFIED);
}

Test(sum_lists, a_list_is_found_above_the_target)
{
    write_text(SUMS, ABC "  sub/a b.txt\n" ABC "  other/lost\n");
    write_text(FILE_PATH, "abc");
    expect_sound(check("d/sub"), CKPT_VERIFIED);
    write_text(FILE_PATH, "abd");
    EXPECT_ERROR(check(FILE_PATH), CKPT_CHECKSUM, FILE_PATH);
}

Test(sum_lists, a_name_never_leads_out_of_the_folder)
{
    write_text("secret", "not abc");
    write_text("d/a", "abc");
    write_text(SUMS, ABC "  a\n" ABC "  ../secret\n");
    EXPECT_WARNING(check("d"), CKPT_UNSUPPORTED, SUMS, "../secret");
}

Test(sum_lists, a_damaged_list_is_damage)
{
    write_text("d/a", "abc");
    write_text(SUMS, ABC "  a\nba7816");
    EXPECT_ERROR(check("d"), CKPT_TRUNCATED, SUMS, .says = "line 2");
    write_text(SUMS, ABC "  a\n" ABC "  a\n");
    zero_range(SUMS, 70, 8);
    EXPECT_ERROR(check("d"), CKPT_MALFORMED, SUMS, .says = "line 2");
    write_text(SUMS, "");
    EXPECT_ERROR(check("d"), CKPT_TRUNCATED, SUMS);
    write_error_page(SUMS);
    EXPECT_ERROR(check("d"), CKPT_PLACEHOLDER, SUMS);
}

Test(sum_lists, other_files_with_such_names_are_left_alone)
{
    write_text("d/package.nupkg", "abc");
    write_text("d/package.nupkg.sha512", "3a81oZNherrMQXNJriBBMRLm+k6JqX6iCp7u5ktV05ohkpkqJ0/Bq==");
    write_text("d/unpacked.tar.gz.sha256", ABC "  unpacked.tar.gz\n");
    write_text("d/integrity.json", "{\"status\": \"OK\", \"files\": {\"a\": 1}");
    expect_unrecognised(check("d"));
}

static void write_megatron_manifest(void)
{
    write_text("d/integrity.json",
               "{\n  \"algorithm\": \"sha256\",\n  \"files\": {\n    \"a\": \"" ABC "\"\n  }\n}");
}

Test(sum_lists, the_manifest_of_megatron_is_a_list_too)
{
    write_megatron_manifest();
    EXPECT_ERROR(check("d"), CKPT_MISSING, "d/a");
    expect_checked_by("d/integrity.json", "d/a");
    replace_text("d/integrity.json", "\"a\"", "\"../a\"");
    EXPECT_ERROR(check("d"), CKPT_MALFORMED, "d/integrity.json", "../a");
    cut_file("d/integrity.json", 70);
    EXPECT_ERROR(check("d"), CKPT_TRUNCATED, "d/integrity.json");
}

Test(sum_lists, survive_the_sweeps)
{
    write_text("d/a", "abc");
    write_text(SUMS, ABC "  a\nSHA256 (a) = " ABC "\n");
    write_megatron_manifest();
    expect_damage_survived("d", SUMS);
    expect_damage_survived("d", "d/integrity.json");
    expect_failures_survived("d");
}
