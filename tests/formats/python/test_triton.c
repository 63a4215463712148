#include <glob.h>

#include "repair/repairing.h"

SUITE(triton);

#define GROUP "__grp__fill.json"

static const char *entry;

static void copy_cache(const char *backend)
{
    glob_t found;
    if (entry)
        remove_path("cache");
    copy_sample(text_of("python/good-triton-%s", backend), "cache");
    cr_assert_eq(glob("cache/*", 0, NULL, &found), 0);
    entry = text_of("%s", found.gl_pathv[0]);
    globfree(&found);
}

static const char *in_entry(const char *name)
{
    return text_of("%s/%s", entry, name);
}

static void make_release(const char *release)
{
    replace_text(in_entry("fill.json"), "\"3.9.0\"", text_of("\"%s\"", release));
}

Test(triton, every_cut_of_the_code_or_the_metadata_shows)
{
    copy_cache("hip");
    expect_artifact(check("cache"), entry, "triton-cache", CKPT_WELLFORMED);
    expect_cuts_found("cache", in_entry("fill.hsaco"));
    copy_cache("cuda");
    expect_sound(check("cache"), CKPT_WELLFORMED);
    expect_cuts_found("cache", in_entry("fill.cubin"));
    cut_file(in_entry("fill.json"), 0);
    EXPECT_ERROR(check("cache"), CKPT_TRUNCATED, in_entry("fill.json"), .next = "rm -r");
    copy_cache("cuda");
    zero_range(in_entry("fill.cubin"), 2048, file_size(in_entry("fill.cubin")) - 2048);
    EXPECT_ERROR(check("cache"), CKPT_MALFORMED, in_entry("fill.cubin"), .says = "zeros");
}

Test(triton, the_text_of_a_stage_need_only_be_text)
{
    copy_cache("cuda");
    cut_file(in_entry("fill.ptx"), 100);
    expect_sound(check("cache"), CKPT_WELLFORMED);
    overwrite(in_entry("fill.ptx"), 50, CKPT_LITERAL("\xff"));
    EXPECT_ERROR(check("cache"), CKPT_MALFORMED, in_entry("fill.ptx"), .offset = AT(50));
}

Test(triton, what_its_release_compiles_again_is_only_stale)
{
    copy_cache("cuda");
    remove_path(in_entry("fill.cubin"));
    EXPECT_NOTE(check("cache"), CKPT_STALE, in_entry(GROUP));
    make_release("3.7.0");
    EXPECT_ERROR(check("cache"), CKPT_MISSING, in_entry(GROUP), "fill.cubin");

    copy_cache("cuda");
    cut_file(in_entry(GROUP), 10);
    EXPECT_NOTE(check("cache"), CKPT_STALE, in_entry(GROUP));
    make_release("3.6.0");
    EXPECT_ERROR(check("cache"), CKPT_TRUNCATED, in_entry(GROUP));

    remove_path(in_entry(GROUP));
    cut_file(in_entry("fill.cubin"), 10);
    write_text(in_entry("tmp.pid_7_0/fill.json"), "{");
    expect_sound(check("cache"), CKPT_WELLFORMED);
}

Test(triton, timings_and_launchers_are_entries_too)
{
    const char *folder = "cache/0123456789abcdef0123456789abcdef";
    const char *timings = text_of("%s/fill.autotune.json", folder);
    const char *launcher = text_of("%s/__triton_launcher.so", folder);
    write_text(timings, "{\"key\": [1], \"configs_timings\": [[{}, [Infinity]]]}");
    expect_artifact(check("cache"), folder, "triton-cache", CKPT_WELLFORMED);
    cut_file(timings, 20);
    write_text(launcher, "");
    EXPECT_ERROR(check("cache"), CKPT_TRUNCATED, timings);
    EXPECT_ERROR(check("cache"), CKPT_TRUNCATED, launcher);
    move_path(folder, "cache/mine");
    expect_unrecognised(check("cache"));
}

Test(triton, repair_removes_the_broken_file_with_its_group_and_can_be_undone)
{
    copy_cache("cuda");
    cut_file(in_entry("fill.cubin"), 1000);
    const char *before = state_of("cache", STATE_OF_CONTENTS);
    expect_mended(REPAIR("cache"), "Triton writes again");
    const char *after = state_of("cache", STATE_OF_CONTENTS);
    cr_assert(!strstr(after, "fill.cubin") && !strstr(after, GROUP), "%s", after);
    expect_sound(check("cache"), CKPT_WELLFORMED);
    REPAIR("cache", .flags = CKPT_REPAIR_UNDO);
    expect_state("cache", STATE_OF_CONTENTS, before);
}

Test(triton, repair_follows_no_link_out_of_the_cache)
{
    copy_cache("cuda");
    write_text("notes", "no code at all");
    remove_path(in_entry("fill.cubin"));
    make_link("../../notes", in_entry("fill.cubin"));
    expect_refused(REPAIR("cache"), "leads out");
    cr_assert(ckpt_bytes_is(read_file("notes"), "no code at all"));
}

Test(triton, survives_sweeps)
{
    copy_cache("cuda");
    expect_damage_survived("cache", in_entry(GROUP));
    expect_failures_survived("cache");
}
