#include <limits.h>

#include "support/support.h"

SUITE(pyc);

static const char *const tags[] = {
    "cpython-27",  "cpython-36",  "cpython-37",  "cpython-38",  "cpython-39",
    "cpython-310", "cpython-311", "cpython-312", "cpython-313", "cpython-314",
    "cpython-315", "pypy37",      "pypy38",      "pypy39",
};

enum { HEADER_SIZE = 16, FLAGS_OFFSET = 4, WITHIN_BODY = 200 };

static const char *place_as(const char *kind, const char *tag, const char *path)
{
    copy_sample(text_of("python/good-bytecode/%s.%s.pyc", kind, tag), path);
    return path;
}

/* `kind` is "model" for a cache that is stamped with the time, "checked" or "unchecked". */
static const char *place_cache(const char *kind, const char *tag)
{
    copy_sample("python/good-bytecode/model.py", "model.py");
    bool is_old = ckpt_text_is(tag, "cpython-27");
    return place_as(kind, tag, is_old ? "model.pyc" : text_of("__pycache__/model.%s.pyc", tag));
}

static const char *place_cut_cache(const char *kind, const char *tag)
{
    const char *cache = place_cache(kind, tag);
    cut_file(cache, WITHIN_BODY);
    return cache;
}

Test(pyc, every_version_is_well_formed)
{
    for (size_t i = 0; i < CKPT_COUNT(tags); i++) {
        place_cache("model", tags[i]);
        place_as("model", tags[i], text_of("alone%zu.pyc", i));
    }
    const ckpt_report *report = check(".");
    expect_sound(report, CKPT_WELLFORMED);
    cr_assert_eq(ckpt_report_count(report, CKPT_WELLFORMED), 2 * CKPT_COUNT(tags));
    cr_assert_str_eq(
        ckpt_artifact_written_by(expect_artifact(report, "model.pyc", "pyc", CKPT_WELLFORMED)),
        "CPython 2.7");
}

Test(pyc, a_cut_cache_of_every_version_is_damage)
{
    for (size_t i = 0; i < CKPT_COUNT(tags); i++) {
        const char *cache = place_cut_cache("model", tags[i]);
        EXPECT_ERROR(check(cache), CKPT_TRUNCATED, cache, .item = "model", .says = "import raises",
                     .next = text_of("rm %s", cache));
    }
}

Test(pyc, sweeps)
{
    expect_cuts_found("old.pyc", place_as("model", "cpython-27", "old.pyc"));
    expect_cuts_found("new.pyc", place_as("model", "cpython-315", "new.pyc"));
    expect_damage_survived("new.pyc", "new.pyc");
    expect_failures_survived(place_cache("unchecked", "cpython-311"));
}

Test(pyc, the_finding_gives_the_dotted_module)
{
    copy_sample("python/good-bytecode/model.py", "site-packages/google/nets/__init__.py");
    const char *cache = "site-packages/google/nets/__pycache__/__init__.cpython-39.opt-2.pyc";
    cut_file(place_as("model", "cpython-39", cache), HEADER_SIZE + 2);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, cache, .item = "google.nets",
                 .says = "EOFError: marshal data too short");

    write_text("app/__init__.py", "");
    cut_file(place_as("model", "cpython-39", "app/secret.pyc"), HEADER_SIZE);
    EXPECT_ERROR(check("app"), CKPT_TRUNCATED, "app/secret.pyc", .item = "app.secret",
                 .offset = AT(HEADER_SIZE), .says = "EOF read where object expected");
}

Test(pyc, a_cut_cache_of_a_changed_source_is_compiled_again)
{
    const char *cache = place_cut_cache("model", "cpython-312");
    set_mtime("model.py", SAMPLE_TIME - 1);
    EXPECT_NOTE(check("."), CKPT_STALE, cache);
    set_mtime("model.py", SAMPLE_TIME + (INT64_C(1) << 32));
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, cache);
    append_bytes("model.py", CKPT_LITERAL("\n"));
    EXPECT_NOTE(check("."), CKPT_STALE, cache);
}

Test(pyc, python_2_compares_only_the_time)
{
    const char *cache = place_cut_cache("model", "cpython-27");
    append_bytes("model.py", CKPT_LITERAL("\n"));
    move_path(cache, "model.pyo");
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, "model.pyo");
    set_mtime("model.py", SAMPLE_TIME + 1);
    EXPECT_NOTE(check("."), CKPT_STALE, "model.pyo");
}

Test(pyc, a_checked_hash_decides_and_the_time_does_not)
{
    const char *hashed[] = {"cpython-310", "cpython-311", "pypy39"};
    for (size_t i = 0; i < CKPT_COUNT(hashed); i++) {
        const char *cache = place_cut_cache("checked", hashed[i]);
        set_mtime("model.py", SAMPLE_TIME + 1);
        EXPECT_ERROR(check(cache), CKPT_TRUNCATED, cache);
        replace_text("model.py", "0.5", "0.6");
        EXPECT_NOTE(check(cache), CKPT_STALE, cache);
    }
}

Test(pyc, an_unchecked_hash_is_trusted_whatever_the_source_holds)
{
    const char *cache = place_cache("unchecked", "cpython-311");
    expect_sound(check("."), CKPT_WELLFORMED);
    replace_text("model.py", "0.5", "0.6");
    EXPECT_WARNING(check("."), CKPT_MODIFIED, cache, .says = "old code");
    cut_file(cache, WITHIN_BODY);
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, cache);
}

Test(pyc, the_check_flag_alone_means_a_time_stamp)
{
    const char *cache = place_cut_cache("model", "cpython-38");
    overwrite(cache, FLAGS_OFFSET, CKPT_LITERAL("\2"));
    EXPECT_ERROR(check("."), CKPT_TRUNCATED, cache);
}

static void expect_damage_only_without_source(const char *cache, ckpt_code code)
{
    EXPECT_NOTE(check(cache), CKPT_STALE, cache);
    move_path(cache, "alone.pyc");
    EXPECT_ERROR(check("alone.pyc"), code, "alone.pyc");
}

Test(pyc, a_bad_header_is_damage_only_without_a_source)
{
    const char *cache = place_cache("model", "cpython-313");
    cut_file(cache, 0);
    expect_damage_only_without_source(cache, CKPT_TRUNCATED);
    cut_file(place_cache("model", "cpython-313"), HEADER_SIZE - 1);
    expect_damage_only_without_source(cache, CKPT_TRUNCATED);
    zero_range(place_cache("model", "cpython-313"), 0, WITHIN_BODY);
    expect_damage_only_without_source(cache, CKPT_MALFORMED);
    overwrite(place_cache("model", "cpython-313"), FLAGS_OFFSET, CKPT_LITERAL("\4"));
    expect_damage_only_without_source(cache, CKPT_MALFORMED);
    write_lfs_pointer(place_cache("model", "cpython-313"));
    expect_damage_only_without_source(cache, CKPT_PLACEHOLDER);
}

Test(pyc, files_that_import_never_unmarshals_are_harmless)
{
    const char *ignored[] = {
        "__pycache__/gone.cpython-39.pyc",
        "__pycache__/model.cpython-310.pyc",
        "__pycache__/model.cpython-39.pyc.140230",
        "__pycache__/model.cpython-39-pytest-8.1.0.pyc",
        "__pycache__/model.cpython-39-pytest-8.1.0.pyc.77",
        "__pycache__/model.pyc",
        "model.pyc",
    };
    place_cache("model", "cpython-39");
    for (size_t i = 0; i < CKPT_COUNT(ignored); i++)
        cut_file(place_as("model", "cpython-39", ignored[i]), WITHIN_BODY);
    write_text("__pycache__/model.step-2.py39.nbi", "numba's index");
    expect_sound(check("."), CKPT_WELLFORMED);
}

Test(pyc, other_releases_are_unchecked_and_never_damaged)
{
    const char *cache = place_cut_cache("model", "cpython-311");
    overwrite(cache, 0, CKPT_LITERAL("\x7f\x0d")); /* 3455, an alpha */
    copy_path(cache, "alone.pyc");
    copy_path(cache, "__pycache__/model.cpython-399.pyc");
    const ckpt_report *report = check(".");
    cr_assert_eq(ckpt_report_count(report, CKPT_UNCHECKED), 3);
    EXPECT_WARNING(report, CKPT_UNSUPPORTED, "alone.pyc", .says = "3455");
}

Test(pyc, zeros_in_the_body_are_found)
{
    const char *cache = place_cache("model", "cpython-312");
    zero_range(cache, HEADER_SIZE, file_size(cache) - HEADER_SIZE);
    EXPECT_ERROR(check("."), CKPT_MALFORMED, cache, .offset = AT(HEADER_SIZE),
                 .says = "unknown type code");

    enum { BYTECODE_OFFSET = HEADER_SIZE + 1 + 5 * 4 + 5 };
    zero_range(place_cache("model", "cpython-312"), BYTECODE_OFFSET, 8);
    EXPECT_ERROR(check("."), CKPT_MALFORMED, cache, .offset = AT(BYTECODE_OFFSET),
                 .says = "instructions");
}

Test(pyc, what_python_accepts_is_only_a_warning)
{
    const char *cache = place_cache("model", "cpython-39");
    uint64_t size = file_size(cache);
    append_bytes(cache, read_file(cache));
    EXPECT_WARNING(check("."), CKPT_TRAILING, cache, .offset = AT(size));
    overwrite(cache, offset_of(cache, CKPT_LITERAL("LIMITS")), CKPT_LITERAL("\xcc"));
    EXPECT_WARNING(check("."), CKPT_MALFORMED, cache, .says = "ASCII");
}

Test(pyc, pypy_refuses_other_things_than_cpython)
{
    const char *cache = place_cache("model", "pypy39");
    overwrite(cache, HEADER_SIZE + 1 + 4, CKPT_LITERAL("\7")); /* posonlyargcount */
    expect_sound(check("."), CKPT_WELLFORMED);
    uint64_t name = offset_of(cache, CKPT_LITERAL("model.py"));
    overwrite(cache, name, CKPT_LITERAL("\xcc"));
    EXPECT_ERROR(check("."), CKPT_MALFORMED, cache, .offset = AT(name));
    zero_range(cache, name, 1);
    EXPECT_ERROR(check("."), CKPT_MALFORMED, cache);
}

Test(pyc, a_folder_of_caches_leads_to_their_sources)
{
    char here[PATH_MAX];
    cr_assert(realpath(".", here));
    copy_sample("python/good-bytecode/model.py", "src/model.py");
    const char *cache = text_of("caches%s/src/model.cpython-311.pyc", here);
    cut_file(place_as("model", "cpython-311", cache), WITHIN_BODY);
    EXPECT_ERROR(check("caches"), CKPT_TRUNCATED, cache, .item = "model", .next = "rm ");
    set_mtime("src/model.py", SAMPLE_TIME + 1);
    EXPECT_NOTE(check("caches"), CKPT_STALE, cache);
}
