#include <elf.h>
#include <limits.h>

#include "digest/hash.h"
#include "site.h"

SUITE(dist_info);

/* Writes a file into site-packages, and its row, in hex, into a RECORD. */
static void add_file(const char *record, const char *field, const char *path, const char *text,
                     ckpt_hash_kind kind)
{
    uint8_t digest[CKPT_HASH_MAX_SIZE];
    ckpt_hasher *hasher = ckpt_hasher_new(kind, strlen(text));
    cr_assert(ckpt_hasher_update(hasher, ckpt_bytes_of(text)) &&
              ckpt_hasher_finish(hasher, digest));
    ckpt_hasher_free(hasher);
    const char *digits = ckpt_hex_encode(test_arena(), (ckpt_bytes){digest, ckpt_hash_size(kind)});
    write_text(text_of(SITE "/%s", path), text);
    append_bytes(record, ckpt_bytes_of(text_of("%s,sha%zu=%s,%zu\n", field ? field : path,
                                               8 * ckpt_hash_size(kind), digits, strlen(text))));
}

static void install_as_packager(const char *installer)
{
    install_with("pip");
    replace_text(RECORD, "demo-1.0.dist-info/INSTALLER", "../scripts/demo");
    if (installer)
        write_text(INFO "/INSTALLER", installer);
    else
        remove_path(INFO "/INSTALLER");
}

Test(dist_info, an_installation_verifies_with_its_broken_fixtures)
{
    install_with("pip");
    const ckpt_report *report = check("env");
    expect_sound(report, CKPT_VERIFIED);
    const ckpt_artifact *demo = expect_artifact(report, INFO, "dist-info", CKPT_VERIFIED);
    cr_assert_str_eq(ckpt_artifact_written_by(demo), "pip");
    cr_assert_eq(ckpt_report_hashes_matched(report), 14);
    cr_assert(strstr(ckpt_report_advice(report), "-m pip check"));
}

Test(dist_info, sweeps)
{
    install_with("pip");
    expect_cuts_found("env", CORE);
    expect_cuts_found("env", EXTENSION);
    expect_flips_found("env", CORE, 0, file_size(CORE));
    expect_damage_survived("env", RECORD);
    expect_damage_survived("env", EXTENSION);
    expect_failures_survived("env");
}

Test(dist_info, the_next_step_suits_the_installer)
{
    install_with("pip");
    write_text("env/bin/python3.11", "");
    cut_file(CORE, 10);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE, .offset = AT(10),
                 .next = "env/bin/python3.11 -m pip install --force-reinstall --no-deps "
                         "--no-cache-dir demo==1.0");
    write_text(INFO "/direct_url.json", "{\"url\": \"https://example.org/d.git\", \"vcs_info\": "
                                        "{\"vcs\": \"git\", \"commit_id\": \"abc\"}}");
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE,
                 .next = "'demo @ git+https://example.org/d.git@abc'");
    write_text(INFO "/direct_url.json",
               "{\"url\": \"file:///d\", \"dir_info\": {\"editable\": true}}");
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE, .next = "-e file:///d");
    write_text(INFO "/direct_url.json", "{\"url\": \"https://me:word@example.org/d.zip?sig=1\"}");
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE, .next = "'demo @ https://example.org/d.zip'");
    write_text(INFO "/INSTALLER", "debian\n");
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE, .next = "apt-get install --reinstall");
    write_text(INFO "/INSTALLER", "rpm\n");
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE, .next = "dnf reinstall");
}

Test(dist_info, uv_is_told_where_to_install)
{
    install_with("uv");
    expect_sound(check("env"), CKPT_VERIFIED);
    cut_file(CORE, 0);
    move_path(SITE, "target");
    EXPECT_ERROR(check("target"), CKPT_TRUNCATED, "target/demo/core.py",
                 .next = "uv pip install --python python3 --reinstall --no-deps --no-cache "
                         "--upgrade --target target demo==2.0");
}

Test(dist_info, the_time_tells_an_edit_from_rot)
{
    install_with("pip");
    replace_text(CORE, "42", "43");
    EXPECT_ERROR(check("env"), CKPT_CHECKSUM, CORE);
    set_mtime(CORE, A_DAY_LATER);
    EXPECT_WARNING(check("env"), CKPT_MODIFIED, CORE);
    zero_range(CORE, 5, 9);
    EXPECT_ERROR(check("env"), CKPT_CHECKSUM, CORE, .offset = AT(5), .says = "NUL");
}

Test(dist_info, a_zeroed_library_is_damage_whatever_its_time)
{
    install_with("pip");
    zero_range(EXTENSION, 0, file_size(EXTENSION));
    set_mtime(EXTENSION, A_DAY_LATER);
    EXPECT_ERROR(check("env"), CKPT_CHECKSUM, EXTENSION);
}

Test(dist_info, added_certificates_pass_when_times_are_reset)
{
    install_with("pip");
    append_bytes(SITE "/demo/cacert.pem", CKPT_LITERAL("one more\n"));
    EXPECT_WARNING(check("env"), CKPT_MODIFIED, SITE "/demo/cacert.pem");
}

Test(dist_info, the_libraries_within_pip_may_come_patched_but_not_cut)
{
    const char *patched = SITE "/pip/_vendor/urllib3/ssl_.py";
    install_with("pip");
    add_file(RECORD, NULL, "pip/_vendor/urllib3/ssl_.py", "STRICT = 1\n", CKPT_SHA256);
    replace_text(patched, "1", "0");
    EXPECT_NOTE(check("env"), CKPT_MODIFIED, patched);
    cut_file(patched, 4);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, patched);
}

Test(dist_info, a_stripped_library_passes_until_it_is_cut)
{
    install_with("pip");
    copy_sample("python/good-stripped.so", EXTENSION);
    EXPECT_WARNING(check("env"), CKPT_MODIFIED, EXTENSION, .says = "stripped");
    cut_file(EXTENSION, file_size(EXTENSION) - 1);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, EXTENSION);
}

Test(dist_info, a_cut_is_found_where_segments_follow_the_sections)
{
    install_as_packager(NULL);
    overwrite(EXTENSION, offsetof(Elf64_Ehdr, e_shnum), CKPT_LITERAL("\0\0"));
    cut_file(EXTENSION, 500);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, EXTENSION, .says = "SIGBUS");
}

Test(dist_info, a_packager_may_patch_and_drop_anything_but_code)
{
    install_as_packager(NULL);
    replace_text(CORE, "42", "43");
    remove_path(SITE "/demo/cacert.pem");
    EXPECT_NOTE(check("env"), CKPT_MODIFIED, CORE);
    EXPECT_NOTE(check("env"), CKPT_MISSING, SITE "/demo/cacert.pem");
    set_mtime(CORE, SAMPLE_TIME + 3600);
    EXPECT_WARNING(check("env"), CKPT_MODIFIED, CORE);
    remove_path(CORE);
    EXPECT_ERROR(check("env"), CKPT_MISSING, CORE);
}

Test(dist_info, a_record_from_a_conda_build_shows_only_plain_cuts)
{
    install_with("conda");
    remove_path("env/conda-meta");
    expect_sound(check("env"), CKPT_WELLFORMED);
    cut_file(CORE, 5);
    cut_file(EXTENSION, 900);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE, .next = "conda install");
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, EXTENSION);
}

Test(dist_info, an_absent_file_or_a_dangling_link_is_missing)
{
    install_with("pip");
    remove_path(SITE "/demo/a, b.txt");
    remove_path(CORE);
    make_link("nowhere", CORE);
    EXPECT_ERROR(check("env"), CKPT_MISSING, SITE "/demo/a, b.txt");
    EXPECT_ERROR(check("env"), CKPT_MISSING, CORE);
}

Test(dist_info, a_slimmed_image_passes_with_the_suggested_pattern)
{
    install_with("pip");
    remove_path(SITE "/demo/tests");
    EXPECT_ERROR(check("env"), CKPT_MISSING, SITE "/demo/tests/test_core.py",
                 .next = "--allow 'missing:*/tests/*'");
    cr_assert_not(ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "missing:*/tests/*"));
    cr_assert_eq(ckpt_report_exit_status(check("env")), 0);
    remove_path(CORE);
    EXPECT_ERROR(check("env"), CKPT_MISSING, CORE);
}

Test(dist_info, a_file_of_two_owners_may_match_either)
{
    install_with("pip");
    const char *other = SITE "/other-1.dist-info/RECORD";
    write_text(SITE "/other-1.dist-info/METADATA", "Name: other\nVersion: 1\n");
    write_text(other, "other-1.dist-info/RECORD,,\n");
    add_file(other, NULL, "demo/core.py", "pass\n", CKPT_SHA256);
    add_file(other, NULL, "demo/old.py", "pass\n", CKPT_SHA512);
    cr_assert_eq(ckpt_report_exit_status(check("env")), 0);
    cut_file(CORE, 2);
    cut_file(SITE "/demo/old.py", 2);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, SITE "/demo/old.py");
}

Test(dist_info, an_older_version_is_a_leftover_and_its_files_are_not_missed)
{
    install_with("pip");
    remove_path(SITE "/demo");
    install_with("uv");
    move_path(INFO, SITE "/Demo-1.0.dist-info");
    set_mtime(SITE "/Demo-1.0.dist-info", A_DAY_LATER);
    make_folder(SITE "/demo-0.9-py3.11.egg-info");
    make_folder(SITE "/demo.egg-info");
    EXPECT_WARNING(check("env"), CKPT_LEFTOVER, SITE "/Demo-1.0.dist-info", .says = "demo-2.0");
    EXPECT_WARNING(check("env"), CKPT_LEFTOVER, SITE "/demo-0.9-py3.11.egg-info");
    cut_file(CORE, 3);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE, .next = "demo==2.0");
}

Test(dist_info, rows_come_in_every_dialect)
{
    install_with("pip");
    add_file(RECORD, "\"demo/\"\"a\"\"\nb\"", "demo/\"a\"\nb", "1", CKPT_SHA256);
    add_file(RECORD, NULL, "demo/bare,comma", "2", CKPT_SHA384);
    add_file(RECORD, "./demo//c", "demo/c", "3", CKPT_SHA512);
    append_bytes(RECORD, CKPT_LITERAL("demo/unhashed,,"));
    replace_text(RECORD, ",62\r", ",999\r"); /* the hash settles it */
    expect_sound(check("env"), CKPT_VERIFIED);
    cr_assert_eq(ckpt_report_hashes_matched(check("env")), 17);
    append_bytes(RECORD, CKPT_LITERAL("\ndemo/d,blake2b=AAAA,1\n"));
    EXPECT_WARNING(check("env"), CKPT_UNSUPPORTED, RECORD);
}

Test(dist_info, rows_never_lead_outside)
{
    install_with("pip");
    add_file(RECORD, NULL, "demo/../../outside.py", "whole\n", CKPT_SHA256);
    add_file(RECORD, "/absent.py", "unlisted.py", "", CKPT_SHA256);
    cut_file("env/lib/python3.11/outside.py", 1);
    expect_sound(check("env"), CKPT_VERIFIED);
}

Test(dist_info, a_cache_is_judged_as_bytecode_and_a_sourceless_file_by_its_hash)
{
    install_with("pip");
    add_file(RECORD, NULL, "demo/__pycache__/core.cpython-311.pyc", "as built", CKPT_SHA256);
    add_file(RECORD, NULL, "demo/fixture.pyc", "broken on purpose", CKPT_SHA256);
    remove_path(SITE "/demo/__pycache__");
    expect_sound(check("env"), CKPT_VERIFIED);
    remove_path(SITE "/demo/fixture.pyc");
    EXPECT_ERROR(check("env"), CKPT_MISSING, SITE "/demo/fixture.pyc");
}

Test(dist_info, a_record_cut_within_any_row_is_found)
{
    install_with("pip");
    ckpt_bytes whole = read_file(RECORD);
    uint64_t row = offset_of(RECORD, CKPT_LITERAL("demo/core.py"));
    for (uint64_t size = row + 1; whole.data[size] != '\r'; size++) {
        write_file(RECORD, ckpt_bytes_first(whole, size));
        EXPECT_ERROR(check("env"), CKPT_TRUNCATED, RECORD, .offset = AT(row));
    }
    cut_file(RECORD, 0);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, RECORD);
}

Test(dist_info, a_garbled_record_is_malformed_and_its_other_rows_still_count)
{
    install_with("pip");
    zero_range(RECORD, 10, 20);
    cut_file(CORE, 1);
    EXPECT_ERROR(check("env"), CKPT_MALFORMED, RECORD, .offset = AT(0), .next = "pip install");
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE);
}

Test(dist_info, metadata_is_needed_and_record_is_not)
{
    install_as_packager("rpm\n");
    remove_path(RECORD);
    remove_path(SITE "/demo");
    expect_sound(check("env"), CKPT_WELLFORMED);
    cut_file(INFO "/METADATA", 25);
    EXPECT_ERROR(check("env"), CKPT_MALFORMED, INFO "/METADATA");
    remove_path(INFO "/METADATA");
    EXPECT_ERROR(check("env"), CKPT_MISSING, INFO "/METADATA");
}

Test(dist_info, a_package_or_its_record_can_be_the_target)
{
    install_with("pip");
    expect_sound(check(SITE "/demo/tests"), CKPT_VERIFIED);
    cut_file(CORE, 1);
    expect_sound(check(SITE "/demo/tests"), CKPT_VERIFIED);
    EXPECT_ERROR(check(SITE "/demo"), CKPT_TRUNCATED, CORE);
    EXPECT_ERROR(check(CORE), CKPT_TRUNCATED, CORE);
    char core[PATH_MAX]; /* a file outside the target is shown in full */
    cr_assert(realpath(CORE, core));
    EXPECT_ERROR(check(INFO), CKPT_TRUNCATED, core);
    EXPECT_ERROR(check(RECORD), CKPT_TRUNCATED, core);
}

Test(dist_info, a_quick_check_compares_sizes)
{
    install_with("pip");
    cr_assert_not(ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true));
    replace_text(CORE, "42", "43");
    expect_sound(check("env"), CKPT_WELLFORMED);
    cut_file(CORE, 9);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE);
}

Test(dist_info, vendored_and_parked_records_are_left_alone)
{
    install_with("pip");
    copy_path(INFO, SITE "/demo/_vendor/demo-1.0.dist-info");
    copy_path(INFO, SITE "/~emo-0.9.dist-info");
    expect_sound(check("env"), CKPT_VERIFIED);
}

Test(dist_info, damage_in_tests_without_hashes_is_only_a_note)
{
    const char *downgraded[] = {"env/lib/python3.11/test/data/bad.whl", SITE "/egg/tests/bad.whl",
                                SITE "/~emo/bad.whl"};
    install_with("pip");
    for (size_t i = 0; i < CKPT_COUNT(downgraded); i++) {
        write_text(downgraded[i], "");
        EXPECT_NOTE(check("env"), CKPT_TRUNCATED, downgraded[i]);
    }
    write_text(SITE "/demo/tests/bad.whl", "");
    write_text("env/tests/bad.whl", "");
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, SITE "/demo/tests/bad.whl");
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, "env/tests/bad.whl");
}
