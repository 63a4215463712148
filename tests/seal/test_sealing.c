#include <errno.h>
#include <unistd.h>

#include "seal/sealed.h"
#include "support/faulty_disk.h"
#include "support/spy.h"
#include "support/tensors.h"

SUITE(sealing);

Test(sealing, records_every_checksum_however_the_scan_is_cut)
{
    write_model(9001);
    write_text("empty", "");
    ckpt_bytes bytes = read_file(MODEL);
    for (int fast = 0; fast < 2; fast++) {
        SEAL(".", .flags[CKPT_SEAL_FAST] = fast);
        const ckpt_seal *seal = load_seal(CKPT_SEAL_NAME);
        const ckpt_sealed_file *file = ckpt_seal_find(seal, MODEL);
        cr_assert_eq(seal->file_count, 2);
        cr_assert_eq(file->sums.crc32, ckpt_crc_update(CKPT_CRC32, 0, bytes));
        cr_assert_eq(file->sums.crc32c, ckpt_crc32c(0, bytes));
        cr_assert_eq(file->sums.crc64, ckpt_crc64_update(0, bytes));
        cr_assert_eq(file->flags, (fast ? 0 : CKPT_SEALED_SHA256) | CKPT_SEALED_VALUES_SCANNED |
                                      CKPT_SEALED_VALUES_GRADED | CKPT_SEALED_VALUES_CLEAN);
    }
}

Test(sealing, reads_once_and_leaves_the_verdict_alone)
{
    write_matrix(&containers[NPZ], dense_values(1 << 20), 1024, 1024);
    ckpt_sealing *sealing;
    cr_assert_eq(ckpt_write_seal(NULL, NULL, "m.npz", &sealing), CKPT_OK);
    const ckpt_report *report = ckpt_sealing_report(sealing);
    expect_sound(report, CKPT_VERIFIED);
    cr_assert_lt(ckpt_report_bytes_read(report), file_size("m.npz") + file_size("m.npz") / 8);
    cr_assert_str_eq(ckpt_sealing_output(sealing, 0), "m.npz.seal");
    cr_assert_str_eq(ckpt_sealing_file(sealing, 0), "m.npz");
    const char *sum;
    run_shell("sha256sum m.npz", &sum, NULL);
    cr_assert(ckpt_text_starts(sum, ckpt_sealing_sha256(sealing, 0)));
    ckpt_sealing_free(sealing);
}

Test(sealing, notes_that_values_are_not_clean)
{
    overwrite(MODEL, write_model(1), CKPT_LITERAL("\xff\xff\xff\x7f"));
    cr_assert_eq(try_seal(MODEL, (ckpt_seal_options){0}), 1);
    ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "nan");
    SEAL(MODEL, .flags[CKPT_SEAL_FAST] = true);
    cr_assert_eq(load_seal(MODEL ".seal")->files->flags,
                 CKPT_SEALED_VALUES_SCANNED | CKPT_SEALED_VALUES_GRADED | CKPT_SEALED_NAN);
}

Test(sealing, a_prefix_or_an_index_stands_for_its_files)
{
    copy_sample("tensorflow/good-checkpoint", "run");
    SEAL("run/ckpt-1", 0);
    SEAL("run/ckpt-2.index", 0);
    cr_assert_eq(load_seal("run/ckpt-1.seal")->file_count, 2);
    cr_assert(ckpt_seal_find(load_seal("run/ckpt-2.index.seal"), "ckpt-2.data-00000-of-00001"));
    SEAL("run", 0);
    cr_assert_eq(load_seal("run/ckptcheck.seal")->file_count, 5);
}

Test(sealing, refuses_damage_and_what_differs_from_the_old_seal_unless_forced)
{
    uint64_t offset = write_model(4);
    SEAL(MODEL, 0);
    ckpt_bytes old = read_file(MODEL ".seal");
    flip_bit(MODEL, offset);
    cr_assert_eq(try_seal(MODEL, (ckpt_seal_options){0}), 1);
    cr_assert(ckpt_bytes_equal(read_file(MODEL ".seal"), old));
    SEAL(MODEL, .flags[CKPT_SEAL_FORCE] = true);
    expect_sound(check(MODEL), CKPT_VERIFIED);
    cut_file(MODEL, 1000);
    cr_assert_eq(try_seal(MODEL, (ckpt_seal_options){.flags[CKPT_SEAL_FORCE] = true}), 1);
}

static void touch_notes(spy *self, uint64_t offset, size_t size)
{
    (void)self, (void)offset, (void)size;
    set_mtime("run/notes", SAMPLE_TIME + 1);
}

Test(sealing, refuses_a_file_that_changes)
{
    write_noise("run/notes", 100);
    spy watcher = {0};
    spy_on(&watcher, test_options());
    watcher.before_read = touch_notes;
    cr_assert_eq(try_seal("run", (ckpt_seal_options){0}), 2);
    cr_assert_eq(count_matches("run/*"), 1);
}

Test(sealing, sums_suit_sha256sum_and_are_shared_by_neighbours)
{
    write_noise("run/back\\slash", 10);
    write_noise("run/in/new\nline", 10);
    write_noise("run/-", 10);
    write_noise("a", 10);
    write_noise("b", 10);
    const char *output;
    cr_assert_eq(run_shell("set -e; for t in run a b a; do ckptcheck seal -q --sums $t; done;"
                           "sha256sum -c SHA256SUMS; ckptcheck -q .;"
                           "cd run; sha256sum -c SHA256SUMS | grep -c OK",
                           &output, NULL),
                 0);
    cr_assert_str_eq(output, "a: OK\nb: OK\n3\n");
}

Test(sealing, the_command_refuses_what_makes_no_sense)
{
    static const char *const misuses[] = {"",
                                          "--parity 0 a",
                                          "--parity 101% a",
                                          "--parity 2.5% a",
                                          "--quick a",
                                          "--fast --sums a",
                                          "--key absent a",
                                          "absent",
                                          "hollow",
                                          "-"};
    write_noise("a", 10);
    make_folder("hollow");
    for (size_t i = 0; i < CKPT_COUNT(misuses); i++)
        cr_assert_eq(run_command(text_of("seal %s", misuses[i]), NULL, NULL), 2, "%s", misuses[i]);
    cr_assert_eq(count_matches("*.seal*"), 0);
}

static mode_t mode_of_new_parity(void)
{
    struct stat status;
    SEAL("run", .parity_percent = 5);
    cr_assert_eq(stat(text_of("run/%s", load_seal("run/ckptcheck.seal")->parity.path), &status), 0);
    return status.st_mode & 0777;
}

Test(sealing, parity_is_as_private_as_its_files_and_goes_with_its_seal)
{
    write_noise("run/a", 10);
    write_noise("run/b", 10);
    cr_assert_eq(chmod("run/a", 0640) | chmod("run/b", 0644), 0);
    cr_assert_eq(mode_of_new_parity(), 0640);
    if (geteuid() == 0) {
        cr_assert_eq(chmod("run/b", 0640) | chown("run/b", 0, getegid() + 1), 0);
        cr_assert_eq(mode_of_new_parity(), 0600);
    }
    SEAL("run", .flags[CKPT_SEAL_NO_PARITY] = true);
    cr_assert_eq(count_matches("run/*"), 3);
}

Test(sealing, parity_is_as_private_as_the_folders_of_its_files)
{
    write_noise("run/inner/a", 10);
    write_noise("beside/b", 10);
    make_link("../beside/b", "run/b");
    ckpt_options_add_rule(test_options(), CKPT_RULE_ALLOW, "secret:run/b");
    cr_assert_eq(chmod("run/inner/a", 0644) | chmod("beside/b", 0644), 0);
    cr_assert_eq(chmod("run", 0700) | chmod("run/inner", 0755) | chmod("beside", 0755), 0);
    cr_assert_eq(mode_of_new_parity(), 0644);
    cr_assert_eq(chmod("run/inner", 0750), 0);
    cr_assert_eq(mode_of_new_parity(), 0640);
    cr_assert_eq(chmod("beside", 0700), 0);
    cr_assert_eq(mode_of_new_parity(), 0600);
}

/* A run that is sealed with other parity, and has a file more since. */
static void prepare_run(void)
{
    make_folder("run");
    remove_path("run");
    write_noise("run/a", 3000);
    SEAL("run", .parity_percent = 10, .flags[CKPT_SEAL_SUMS] = true);
    write_noise("run/b", 1000);
}

static ckpt_seal_options renewal(const ckpt_disk *disk)
{
    return (ckpt_seal_options){.flags[CKPT_SEAL_SUMS] = true, .parity_percent = 30, .disk = disk};
}

static void expect_no_worse_and_finish(void)
{
    const char *parity = text_of("run/%s", load_seal("run/ckptcheck.seal")->parity.path);
    cr_assert_eq(count_matches(parity), 1);
    expect_sound(check("run"), CKPT_VERIFIED);
    cr_assert_eq(try_seal("run", renewal(NULL)), 0);
    cr_assert_eq(load_seal("run/ckptcheck.seal")->file_count, 2);
    cr_assert_eq(count_matches("run/*"), 5);
}

Test(sealing, survives_a_failure_of_every_write_call)
{
    for (uint64_t round = 2;; round++) {
        prepare_run();
        faulty_disk faulty = {round / 2, round % 2 ? EIO : ENOSPC, .persists = round % 2};
        int status = try_seal("run", renewal(faulty_disk_start(&faulty)));
        if (faulty.calls < faulty.failing_call)
            break;
        cr_assert_eq(status, 2, "call %" PRIu64, faulty.failing_call);
        cr_assert(faulty.persists || count_matches("run/*" CKPT_OUTPUT_SUFFIX) == 0);
        expect_no_worse_and_finish();
    }
}

static void renew_in_child(const ckpt_disk *disk, void *context)
{
    (void)context;
    (void)try_seal("run", renewal(disk));
}

Test(sealing, survives_a_kill_at_every_write_call)
{
    prepare_run();
    for (uint64_t call = 1; run_until_killed(call, renew_in_child, NULL); call++) {
        expect_no_worse_and_finish();
        prepare_run();
    }
    cr_assert_eq(load_seal("run/ckptcheck.seal")->parity_percent, 30);
}

static void fail_each(bool allocations)
{
    spy faulty = {0};
    spy_on(&faulty, test_options());
    uint64_t *failing = allocations ? &faulty.failing_allocation : &faulty.failing_call;
    _Atomic uint64_t *made = allocations ? &faulty.allocations : &faulty.calls;
    for (uint64_t number = 1;; number++) {
        prepare_run();
        *made = 0;
        *failing = number;
        int status = try_seal("run", renewal(NULL));
        *failing = 0;
        if (*made < number)
            break;
        cr_assert_neq(status, 1);
        cr_assert(status || load_seal("run/ckptcheck.seal")->file_count == 2);
        expect_no_worse_and_finish();
    }
}

Test(sealing, survives_a_failure_of_every_read_call)
{
    fail_each(false);
}

Test(sealing, survives_a_failure_of_every_allocation)
{
    fail_each(true);
}
