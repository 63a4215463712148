#include "site.h"

SUITE(conda_meta);

#define META "env/conda-meta/demo-1.0-h0_0.json"
#define RELOCATED SITE "/demo/old.py"

static void replace_all(const char *path, const char *old, const char *replacement)
{
    while (ckpt_bytes_contain(read_file(path), old))
        replace_text(path, old, replacement);
}

Test(conda_meta, a_relocated_package_verifies_although_its_record_disagrees)
{
    install_with("conda");
    const ckpt_report *report = check("env");
    expect_sound(report, CKPT_VERIFIED);
    expect_artifact(report, META, "conda-meta", CKPT_VERIFIED);
    cr_assert_eq(ckpt_report_count(report, CKPT_VERIFIED), 1);
    cr_assert(strstr(ckpt_report_advice(report), "pip check"));
}

Test(conda_meta, sweeps)
{
    install_with("conda");
    expect_cuts_found("env", RELOCATED);
    expect_cuts_found("env", "env/lib/libdemo.so.1");
    expect_damage_survived("env", META);
    expect_failures_survived("env");
}

Test(conda_meta, the_next_step_names_the_tool_and_the_build_but_no_token)
{
    install_with("conda");
    cut_file(CORE, 7);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE, .next = "micromamba install --prefix /");
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE, .next = "-c file:///tmp/demo demo=1.0=h0_0");
    remove_path("env/conda-meta/history");
    replace_text(META, "file:///tmp/demo", "https://example.org/t/secret/main");
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE, .next = "conda install");
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE, .next = "--no-deps demo=1.0=h0_0");
}

Test(conda_meta, is_found_from_site_packages_and_judges_only_that)
{
    install_with("conda");
    write_text(INFO "/INSTALLER", "pip\n");
    replace_text(META, "\"size_in_bytes\": 6\n", "\"size_in_bytes\": 4\n");
    set_mtime(INFO "/INSTALLER", A_DAY_LATER);
    remove_path("env/lib/libdemo.so.1");
    EXPECT_WARNING(check(SITE), CKPT_MODIFIED, INFO "/INSTALLER");
    flip_bit(CORE, 3);
    EXPECT_ERROR(check(SITE), CKPT_CHECKSUM, CORE, .next = "demo=1.0=h0_0");
    EXPECT_ERROR(check("env"), CKPT_MISSING, "env/lib/libdemo.so.1");
}

Test(conda_meta, a_link_may_dangle_but_must_exist)
{
    install_with("conda");
    remove_path("env/lib/libdemo.so");
    EXPECT_ERROR(check("env"), CKPT_MISSING, "env/lib/libdemo.so");
    make_link("nowhere", "env/lib/libdemo.so");
    expect_sound(check("env"), CKPT_VERIFIED);
}

Test(conda_meta, a_damaged_record_is_a_finding)
{
    install_with("conda");
    replace_text(META, "\"sha256_in_prefix\": \"", "\"sha256_in_prefix\": \"?");
    EXPECT_ERROR(check("env"), CKPT_MALFORMED, META);
    cut_file(META, 2000);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, META, .next = "demo=1.0=h0_0");
    write_text(META, "[]");
    EXPECT_ERROR(check("env"), CKPT_MALFORMED, META);
}

Test(conda_meta, files_without_a_hash_are_only_looked_for)
{
    install_with("conda");
    replace_all(META, "sha256_in_prefix", "another_key");
    EXPECT_NOTE(check("env"), CKPT_MALFORMED, SITE "/demo/tests/broken.whl");
    replace_text(META, "paths_data", "another_key");
    remove_path(CORE);
    EXPECT_ERROR(check("env"), CKPT_MISSING, CORE);
}

Test(conda_meta, noarch_rows_are_placed_and_no_row_leads_outside)
{
    install_with("conda");
    replace_all(META, "\"_path\": \"lib/python3.11/", "\"_path\": \"");
    replace_text(META, "\"_path\": \"lib/libdemo.so.1", "\"_path\": \"../outside");
    write_text("outside", "other bytes");
    expect_sound(check("."), CKPT_VERIFIED);
    cut_file(CORE, 1);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE);
}

Test(conda_meta, pip_may_remove_upgrade_or_reinstall_a_package)
{
    install_with("conda");
    remove_path(SITE "/demo");
    remove_path(INFO);
    EXPECT_NOTE(check("env"), CKPT_STALE, META);
    install_with("uv");
    EXPECT_NOTE(check("env"), CKPT_STALE, META);
    remove_path(SITE);
    install_with("pip");
    EXPECT_NOTE(check("env"), CKPT_STALE, META);
    cut_file(CORE, 1);
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE, .next = "pip install");
}

Test(conda_meta, lost_metadata_alone_is_no_removal)
{
    install_with("conda");
    remove_path(INFO);
    EXPECT_ERROR(check("env"), CKPT_MISSING, INFO "/METADATA");
}
