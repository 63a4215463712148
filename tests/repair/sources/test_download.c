/* tests/interop/test_download.py has the real git-lfs and pip. */
#include <sys/stat.h>
#include <unistd.h>

#include "formats/python/site.h"
#include "repair/repairing.h"
#include "support/mock.h"

SUITE(repair_download);

#define DOWNLOAD(...) REPAIR(__VA_ARGS__, .flags = CKPT_REPAIR_DOWNLOAD)
#define SAMPLE_COMMIT "c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0"
#define REPOSITORY "hub/models--org--name"
#define BLOB REPOSITORY "/blobs/39e460a0aa62ca2e9dc2c3e11c3077279c071d1aae056dc0bc639200aa8dbc7c"
#define SHARED "blobs/ab/abababababababababababababababababababababababababababababababab"

static mock *hub;
static const char *commit, *snapshot;

static void serve(const char *sample)
{
    copy_sample(sample, "repo");
    hub = mock_start("hub", "");
    setenv("HF_ENDPOINT", hub->url, true);
    commit = mock_ask(hub, "commit");
    snapshot = text_of(REPOSITORY "/snapshots/%s", commit);
}

static void serve_and_cache(void)
{
    serve("hub/good-local-dir");
    copy_sample("hub/good-cache/models--acme--tiny", REPOSITORY);
    move_path(REPOSITORY "/snapshots/" SAMPLE_COMMIT, snapshot);
    move_path(REPOSITORY "/trees/" SAMPLE_COMMIT ".json",
              text_of(REPOSITORY "/trees/%s.json", commit));
}

static void serve_and_download(void)
{
    serve("hub/good-local-dir");
    copy_sample("hub/good-local-dir", "m");
    replace_text("m/.cache/huggingface/download/model.safetensors.metadata", SAMPLE_COMMIT, commit);
}

/* The ref in the user's cache is what names the folder's repository. */
static void serve_and_download_with_ref(void)
{
    serve_and_download();
    write_text("home/" REPOSITORY "/refs/main", commit);
    setenv("HF_HOME", "home", true);
}

static void flip_last_weight(const char *path)
{
    flip_bit(path, file_size(path) - 4);
}

Test(repair_download, a_blob_is_mended_from_any_level_and_only_on_request)
{
    serve_and_cache();
    const char *sound = state_of("hub", STATE_OF_CONTENTS);
    flip_last_weight(BLOB);
    const char *damaged = state_of("hub", STATE_OF_CONTENTS);
    EXPECT_ERROR(check("hub"), CKPT_CHECKSUM, text_of("%s/model.safetensors", snapshot),
                 .next = text_of("ckptcheck repair --download %s || hf download", snapshot));
    expect_refused(REPAIR("hub", .flags = 0), "--from");
    cr_assert_eq(mock_count(hub, ""), 0);
    expect_mended(DOWNLOAD("hub", .is_dry = true), "from hf://org/name@");
    expect_state("hub", STATE_OF_CONTENTS, damaged);

    const char *targets[] = {"hub", snapshot, text_of("%s/model.safetensors", snapshot), (BLOB)};
    for (size_t i = 0; i < CKPT_COUNT(targets); i++) {
        expect_mended(DOWNLOAD(targets[i]), "from hf://org/name@");
        expect_state("hub", STATE_OF_CONTENTS, sound);
        cr_assert_eq(REPAIR(targets[i], .flags = CKPT_REPAIR_UNDO).changes, 1);
        expect_state("hub", STATE_OF_CONTENTS, damaged);
    }
    cr_assert_eq(mock_count(hub, "config"), 0);
}

Test(repair_download, shared_and_missing_blobs_come_back)
{
    serve_and_cache();
    move_path(BLOB, "hub/" SHARED);
    make_link("../../" SHARED, BLOB);
    write_text("hub/blobs/.huggingface-shared-blobs", "1\n");
    write_text("hub/" SHARED ".refs", text_of("%s\n", strchr(BLOB, '/') + 1));
    const char *sound = state_of("hub", STATE_OF_CONTENTS);
    const char *targets[] = {"hub/blobs", REPOSITORY, snapshot};
    for (size_t i = 0; i < CKPT_COUNT(targets); i++) {
        cut_file("hub/" SHARED, 2000);
        expect_mended(DOWNLOAD(targets[i]), "hf://");
        expect_state("hub", STATE_OF_CONTENTS, sound);
    }

    remove_path("hub/" SHARED);
    run_shell(text_of("rm \"$(realpath %s/docs/usage.md)\"", snapshot), NULL, NULL);
    cr_assert_eq(DOWNLOAD("hub").changes, 2);
    expect_state("hub", STATE_OF_CONTENTS, sound);
}

Test(repair_download, a_shard_without_a_hash_on_disk_is_proven_by_the_commit)
{
    serve("hub/good-sharded");
    copy_path("repo", snapshot);
    const char *shard = text_of("%s/model-00002-of-00003.safetensors", snapshot);
    remove_path(shard);
    mock_ask(hub, "set lfs 0");
    mock_fault(hub, "match=00002-of times=all header=x-linked-etag:" SAMPLE_COMMIT);
    mock_fault(hub, "match=/tree/ times=all status=403");
    expect_refused(DOWNLOAD("hub"), "fails the checksum");
    mock_reset(hub);
    expect_mended(DOWNLOAD("hub"), "create");
    cr_assert(
        ckpt_bytes_equal(read_file(shard), read_file("repo/model-00002-of-00003.safetensors")));
}

Test(repair_download, a_local_folder_finds_its_repository_in_the_cache_or_its_config)
{
    serve_and_download();
    flip_last_weight("m/model.safetensors");
    expect_refused(DOWNLOAD("m"), text_of("--from hf://ORG/NAME@%s", commit));

    remove_path("m/.cache/huggingface/download/config.json.metadata");
    replace_text("m/config.json", "{", "{\"_name_or_path\": \"org/name@main/../x?y\",");
    expect_refused(DOWNLOAD("m"), "--from hf://ORG/NAME");
    cr_assert_eq(mock_count(hub, ""), 0);
    replace_text("m/config.json", "@main/../x?y", "");
    expect_mended(DOWNLOAD("m", .is_dry = true), "hf://org/name@");

    replace_text("m/config.json", "org/name", "its/base");
    write_text("home/hub/models--another--one/refs/main", SAMPLE_COMMIT);
    write_text("home/" REPOSITORY "/refs/main", commit);
    setenv("HOME", ".", true);
    setenv("HF_HOME", "~/home", true);
    expect_mended(DOWNLOAD("m"), "hf://org/name@");
    expect_sound(check("m/model.safetensors"), CKPT_VERIFIED);
}

Test(repair_download, a_file_that_was_cut_later_is_completed_but_a_broken_edit_is_kept)
{
    serve_and_download_with_ref();
    const char *model = "m/model.safetensors";
    const uint64_t size = file_size(model), cuts[] = {size - 100, 20, 0};
    for (size_t i = 0; i < CKPT_COUNT(cuts); i++) {
        cut_file(model, cuts[i]);
        set_mtime(model, INT32_MAX);
        expect_mended(DOWNLOAD("m"), "hf://org/name@");
        cr_assert(ckpt_bytes_equal(read_file(model), read_file("repo/model.safetensors")));
    }
    cut_file(model, size - 100);
    flip_last_weight(model);
    set_mtime(model, INT32_MAX);
    expect_refused(DOWNLOAD("m"), "also changed later");
}

Test(repair_download, an_origin_changes_no_file_outside_the_target_unless_forced)
{
    serve_and_download_with_ref();
    write_text("home/notes", "");
    remove_path("m/model.safetensors");
    make_link("../home/notes", "m/model.safetensors");
    expect_refused(DOWNLOAD("m"), "hold m/model.safetensors: it leads out of its folder");
    cr_assert_eq(file_size("home/notes"), 0);
    expect_mended(REPAIR("m", .flags = CKPT_REPAIR_DOWNLOAD | CKPT_REPAIR_FORCE), "hf://org/name@");
}

Test(repair_download, a_failed_download_changes_nothing)
{
    serve_and_cache();
    flip_last_weight(BLOB);
    unsigned detail = STATE_WITH_TIMES | STATE_WITH_RECORDS;
    const char *damaged = state_of("hub", detail);
    const char *faults[] = {"fault times=all drop=1", "cdn fault times=all cut=100"};
    for (size_t i = 0; i < CKPT_COUNT(faults); i++) {
        mock_ask(hub, "%s", faults[i]);
        const char *trouble = DOWNLOAD("hub").trouble;
        cr_assert(trouble && strstr(trouble, "hf://org/name"), "%s", trouble);
        mock_reset(hub);
    }
    mock_ask(hub, "cdn reset");
    flip_bit("repo/model.safetensors", file_size(BLOB) - 4);
    expect_refused(DOWNLOAD("hub"), "fails the checksum too");
    setenv("HF_HUB_OFFLINE", "1", true);
    cr_assert(strstr(DOWNLOAD("hub").trouble, "HF_HUB_OFFLINE"));
    expect_state("hub", detail, damaged);
}

Test(repair_download, a_closed_repository_does_not_stop_the_others)
{
    serve_and_cache();
    flip_last_weight(BLOB);
    copy_path(REPOSITORY, "hub/models--org--private");
    copy_path(REPOSITORY, "hub/models--me@elsewhere--x");
    repair_outcome outcome = DOWNLOAD("hub");
    cr_assert(outcome.changes == 1 && outcome.refusals == 2, "%s", outcome.plan);
    cr_assert(strstr(outcome.plan, "HF_TOKEN"), "%s", outcome.plan);
    cr_assert_eq(mock_count(hub, "elsewhere"), 0);
}

/* A clone without its objects, and a git for which "git lfs smudge" runs `script`. */
static const char *plant_clone(const char *script)
{
    const char *oid;
    char here[PATH_MAX];
    copy_sample("hub/good-model.safetensors", "object");
    cr_assert_eq(run_shell("sha256sum object", &oid, NULL), 0);
    write_text("clone/m.safetensors",
               text_of("version https://git-lfs.github.com/spec/v1\noid sha256:%.64s\nsize %" PRIu64
                       "\n",
                       oid, file_size("object")));
    make_folder("clone/.git");
    write_text("bin/git", "#!/bin/sh\ncase $* in\n*rev-parse*) echo .git;;\n*'lfs smudge') cd "
                          "\"$2\"; . ../smudge;;\nesac\n");
    write_text("smudge", script);
    cr_assert(chmod("bin/git", 0755) == 0 && realpath(".", here));
    setenv("PATH", text_of("%s/bin:%s", here, getenv("PATH")), true);
    return text_of("clone/.git/lfs/objects/%.2s/%.2s/%.64s", oid, oid + 2, oid);
}

Test(repair_download, an_lfs_pointer_gets_the_kept_object_or_else_what_git_lfs_brings)
{
    const char *kept = plant_clone("cat >../asked; cat ../object");
    ckpt_bytes pointer = read_file("clone/m.safetensors");
    copy_path("object", kept);
    expect_mended(DOWNLOAD("clone", .is_dry = true), "from the repository's LFS objects");
    cr_assert_neq(access("asked", F_OK), 0);
    flip_last_weight(kept);
    expect_mended(DOWNLOAD("clone"), "from git lfs");
    cr_assert(ckpt_bytes_equal(read_file("asked"), pointer));
    cr_assert(ckpt_bytes_equal(read_file("clone/m.safetensors"), read_file("object")));
}

Test(repair_download, an_lfs_pointer_stays_if_git_lfs_fails_or_brings_other_bytes)
{
    static const char *const cases[][2] = {
        {"tr a b <../object", "fails the checksum too"},
        {"echo \"git: 'lfs' is not a git command\" >&2; exit 1", "git-lfs, which is not installed"},
        {"cat; echo 'Smudge error: http://me:hush@host/x is gone' >&2; echo bye >&2; exit 2",
         "git lfs failed: Smudge error: URL is gone"},
    };
    plant_clone("");
    const char *before = state_of("clone", STATE_OF_CONTENTS);
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        write_text("smudge", cases[i][0]);
        expect_refused(DOWNLOAD("clone"), cases[i][1]);
        expect_state("clone", STATE_OF_CONTENTS, before);
    }
}

/* Stands in for the environment's Python, and notes its arguments. */
static void plant_interpreter(void)
{
    copy_sample("python/good-demo.whl", "demo.whl");
    write_text("env/bin/python3.11",
               "#!/bin/sh\nshift 2\necho \"$@\" >>asked\n"
               "for word; do case $word in --dest=*) cp demo.whl \"${word#*=}\";; esac; done\n");
    cr_assert_eq(chmod("env/bin/python3.11", 0755), 0);
}

Test(repair_download, one_wheel_serves_all_files_of_a_package)
{
    install_with("pip");
    plant_interpreter();
    const char *sound = state_of("env", STATE_OF_CONTENTS);
    cut_file(CORE, 10);
    remove_path(SITE "/demo/old.py");
    EXPECT_ERROR(check("env"), CKPT_TRUNCATED, CORE, .next = "repair --download " SITE " || env/");
    expect_refused(REPAIR("env", .flags = 0), "--download");
    cr_assert_neq(access("asked", F_OK), 0);
    cr_assert_eq(DOWNLOAD("env").changes, 2);
    expect_state("env", STATE_OF_CONTENTS, sound);
    const char *asked = (const char *)read_file("asked").data;
    cr_assert(ckpt_text_matches(asked, "download *--only-binary=:all: * -- demo (==1.0)\n"), "%s",
              asked);
    cr_assert_str_eq(strchr(asked, '\n'), "\n");
}

Test(repair_download, a_wheel_that_pip_would_not_choose_is_asked_for_by_its_tag)
{
    install_with("pip");
    plant_interpreter();
    replace_text(INFO "/WHEEL", "py2-none-any", "cp311-abi3-linux_x86_64.linux_i686");
    set_mtime(INFO "/WHEEL", A_DAY_LATER);
    ckpt_bytes core = read_file(CORE);
    cut_file(CORE, 10);
    replace_text("env/bin/python3.11", "for word",
                 "case $* in *$WANTED*) ;; *) echo 'ERROR: No matching' >&2; exit 1;; esac\n"
                 "for word");
    cr_assert_eq(chmod("env/bin/python3.11", 0755), 0);
    setenv("WANTED", "--platform=another", true);
    expect_refused(DOWNLOAD("env"), "core.py: pip download failed: ERROR: No matching");
    setenv("WANTED", "--abi=abi3 --platform=linux_x86_64 --platform=linux_i686 ", true);
    cr_assert_eq(DOWNLOAD("env").changes, 1);
    cr_assert(ckpt_bytes_equal(read_file(CORE), core));
    cr_assert(ckpt_bytes_contain(read_file("asked"), "--implementation=cp --python-version=311"));
}

Test(repair_download, what_came_from_elsewhere_gets_its_own_next_step)
{
    install_with("conda");
    plant_interpreter();
    cut_file(CORE, 10);
    expect_refused(DOWNLOAD("env"), "install --prefix");
    remove_path("env");

    install_with("pip");
    plant_interpreter();
    cut_file(CORE, 10);
    write_text(INFO "/direct_url.json", "{\"url\": \"file:///sources\", \"dir_info\": {}}");
    expect_refused(DOWNLOAD("env"), "'demo @ file:///sources'");
    remove_path(INFO "/direct_url.json");
    write_text(INFO "/INSTALLER", "debian");
    expect_refused(DOWNLOAD("env"), "apt-get install --reinstall");
    cr_assert_neq(access("asked", F_OK), 0);
}

Test(repair_download, a_name_from_a_record_never_becomes_an_address)
{
    install_with("pip");
    plant_interpreter();
    cut_file(CORE, 10);
    move_path(INFO, SITE "/demo-1.0) @ file:x.dist-info");
    cr_assert(strstr(DOWNLOAD("env").plan, "core.py: its record has no name and version"));
    cr_assert_neq(access("asked", F_OK), 0);
}

Test(repair_download, a_file_of_no_known_origin_stays)
{
    copy_sample("hub/good-model.safetensors", "model.safetensors");
    cut_file("model.safetensors", 100);
    expect_refused(DOWNLOAD("model.safetensors"), "nothing says where it came from");
}
