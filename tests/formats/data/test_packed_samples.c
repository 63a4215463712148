/* Every sample of every format gives the same errors from an archive as from its folder. */
#include <ftw.h>
#include <glob.h>

#include "base/list.h"
#include "pack.h"

SUITE(packed_samples);

#define SAMPLES SOURCE_ROOT "/tests/samples/"

/* The sample keeps its name, and its place below a folder, in the archive too. */
#define FOLDER "unpacked"

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* One line for each error and each sound artifact within `prefix`, without it. */
static const char *digest_of(const ckpt_report *report, const char *prefix)
{
    ckpt_strings lines = {0};
    const ckpt_artifact *artifact;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++) {
        const char *path = ckpt_artifact_path(artifact);
        if (!ckpt_text_starts(path, prefix)) {
            REQUIRE(ckpt_artifact_status(artifact) < CKPT_DAMAGED, "%s", path);
            continue;
        }
        path += strlen(prefix);
        (void)CKPT_PUSH(test_arena(), &lines,
                        text_of("%s is %s", path, ckpt_artifact_format(artifact)));
        const ckpt_finding *finding;
        for (size_t k = 0; (finding = ckpt_artifact_finding(artifact, k)); k++) {
            const char *file = ckpt_finding_file(finding), *item = ckpt_finding_item(finding);
            if (ckpt_finding_severity(finding) >= CKPT_TROUBLE)
                (void)CKPT_PUSH(test_arena(), &lines,
                                text_of("%s: %s in %s %s at %" PRIu64, path,
                                        ckpt_code_name(ckpt_finding_code(finding)),
                                        file ? file + strlen(prefix) : "", item ? item : "",
                                        ckpt_finding_offset(finding)));
        }
    }
    CKPT_SORT(&lines, compare_strings);
    const char *digest = "";
    CKPT_EACH (line, &lines)
        digest = text_of("%s%s\n", digest, *line);
    return digest;
}

static void expect_same(const char *folder, const ckpt_report *report, const char *archive,
                        const char *options)
{
    pack_folder_with(folder, archive, options);
    const char *expected = digest_of(report, text_of("%s/", folder));
    const char *found = digest_of(check(archive), text_of("%s!/", archive));
    REQUIRE(ckpt_text_is(found, expected), "%s gives\n%sinstead of\n%s", archive, found, expected);
}

static int forget_time(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)place;
    if (type == FTW_F || type == FTW_D)
        set_mtime(path, 0);
    return 0;
}

/* A check waits to see whether damage in a folder that has just changed is a save under way. */
static int age_folder(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)place;
    if (type == FTW_D)
        set_mtime(path, SAMPLE_TIME);
    return 0;
}

/* Returns whether the folder is damaged. */
static bool expect_same_from_archives(void)
{
    REQUIRE(nftw(FOLDER, age_folder, 8, FTW_PHYS) == 0, "cannot walk the folder");
    const ckpt_report *report = check(FOLDER);
    expect_same(FOLDER, report, "a.tar", "");
    expect_same(FOLDER, report, "a.tar.gz", "compression-level=1");
    /* The times in a zip are of no known zone, so its members have none. */
    copy_path(FOLDER, "timeless");
    REQUIRE(nftw("timeless", forget_time, 8, FTW_PHYS) == 0, "cannot walk the copy");
    expect_same("timeless", check("timeless"), "a.zip", "compression-level=1");
    remove_path("timeless");
    return ckpt_report_exit_status(report) == 1;
}

static const char *largest_file;
static off_t largest_size;

static int note_size(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)place;
    if (type == FTW_F && status->st_size > largest_size) {
        largest_file = text_of("%s", path);
        largest_size = status->st_size;
    }
    return 0;
}

/* Returns how many kinds of damage were found. */
static size_t compare_sample(const char *sample)
{
    copy_sample(sample, text_of(FOLDER "/%s", ckpt_path_name(sample)));
    expect_same_from_archives();
    largest_size = 0;
    cr_assert_eq(nftw(FOLDER, note_size, 8, FTW_PHYS), 0);
    size_t found = 0;
    if (largest_size) {
        flip_bit(largest_file, largest_size / 2);
        found += expect_same_from_archives();
        cut_file(largest_file, largest_size / 3);
        found += expect_same_from_archives();
        remove_path(largest_file);
        found += expect_same_from_archives();
    }
    remove_path(FOLDER);
    return found;
}

Test(packed_samples, give_the_same_errors_as_their_folders)
{
    glob_t samples;
    cr_assert_eq(glob(SAMPLES "*/good-*", 0, NULL, &samples), 0);
    size_t found = 0;
    for (size_t i = 0; i < samples.gl_pathc; i++)
        found += compare_sample(samples.gl_pathv[i] + strlen(SAMPLES));
    cr_assert_geq(found, samples.gl_pathc);
    globfree(&samples);
}
