/* Sealing again keeps what the old seal had. */
#include <errno.h>

#include "seal/sealed.h"
#include "seal/signing.h"
#include "support/faulty_disk.h"

SUITE(seal_renewal);

#define SEAL_PATH "run/ckptcheck.seal"
#define PARITY "run/*.parity"

static void seal_run(unsigned percent, bool sums)
{
    write_noise("run/a", 60000);
    SEAL("run", .parity_percent = percent, .flags[CKPT_SEAL_SUMS] = sums);
    write_noise("run/b", 1000);
}

static mode_t mode_of(const char *path)
{
    struct stat status;
    cr_assert_eq(stat(path, &status), 0, "%s", path);
    return status.st_mode & ACCESSPERMS;
}

static const char *parity_path(void)
{
    return text_of("run/%s", load_seal(SEAL_PATH)->parity.path);
}

Test(seal_renewal, parity_stays_until_it_is_dropped_on_purpose)
{
    seal_run(10, false);
    SEAL("run", 0);
    cr_assert_eq(load_seal(SEAL_PATH)->parity_percent, 10);
    SEAL("run", .flags[CKPT_SEAL_FORCE] = true);
    ckpt_bytes right = read_file("run/b");
    flip_bit("run/b", 7);
    cr_assert_eq(run_command("repair --force --no-undo run", NULL, NULL), 0);
    cr_assert(ckpt_bytes_equal(read_file("run/b"), right));
    cr_assert_eq(run_command("seal --no-parity --parity 5% run", NULL, NULL), 2);
    cr_assert_eq(run_command("seal --no-parity run", NULL, NULL), 0);
    cr_assert_eq(count_matches(PARITY), 0);
}

Test(seal_renewal, the_parity_of_a_broken_seal_tells_its_share)
{
    seal_run(20, false);
    flip_bit(SEAL_PATH, 50);
    SEAL("run", .flags[CKPT_SEAL_FORCE] = true);
    cr_assert_eq(load_seal(SEAL_PATH)->parity_percent, 20);
}

Test(seal_renewal, a_seal_of_a_newer_release_takes_force)
{
    seal_run(0, false);
    overwrite(SEAL_PATH, 8, CKPT_LITERAL("\2"));
    ckpt_bytes covered = ckpt_bytes_first(read_file(SEAL_PATH), file_size(SEAL_PATH) - 16);
    uint8_t crc[8];
    ckpt_store_le(crc, ckpt_crc64_update(0, covered), sizeof crc);
    overwrite(SEAL_PATH, covered.size, (ckpt_bytes){crc, sizeof crc});
    cr_assert_eq(try_seal("run", (ckpt_seal_options){0}), 2);
    cr_assert(ckpt_bytes_starts(read_file(SEAL_PATH), covered));
    SEAL("run", .flags[CKPT_SEAL_FORCE] = true);
}

Test(seal_renewal, its_own_list_of_sums_is_renewed_and_another_is_not)
{
    seal_run(0, true);
    SEAL("run", 0);
    cr_assert(ckpt_bytes_contain(read_file("run/SHA256SUMS"), "  b\n"));
    write_noise("other/a", 100);
    cr_assert_eq(run_shell("cd other; sha256sum a >SHA256SUMS", NULL, NULL), 0);
    SEAL("other", 0);
    write_noise("other/b", 100);
    SEAL("other", 0);
    cr_assert(!ckpt_bytes_contain(read_file("other/SHA256SUMS"), "  b\n"));
}

Test(seal_renewal, a_line_in_any_spelling_is_replaced_but_only_on_request)
{
    static const char *const spellings[] = {"sha256sum --tag a b", "sha256sum -b ./a b",
                                            "sha256sum a b | sed 's/  / /'",
                                            "sha256sum a b | sed 's/$/\\r/'"};
    write_noise("b", 100);
    for (size_t i = 0; i < CKPT_COUNT(spellings); i++) {
        write_noise("a", 100);
        cr_assert_eq(run_shell(text_of("rm -f a.seal; %s >SHA256SUMS", spellings[i]), NULL, NULL),
                     0);
        ckpt_bytes list = read_file("SHA256SUMS");
        SEAL("a", 0);
        SEAL("a", 0);
        cr_assert(ckpt_bytes_equal(read_file("SHA256SUMS"), list), "%s", spellings[i]);
        write_noise("a", 100);
        SEAL("a", .flags[CKPT_SEAL_SUMS] = true, .flags[CKPT_SEAL_FORCE] = true);
        expect_sound(check("."), CKPT_VERIFIED);
        flip_bit("b", 5);
        EXPECT_ERROR(check("."), CKPT_CHECKSUM, "b");
    }
}

Test(seal_renewal, no_line_is_added_to_a_list_in_utf16)
{
    ckpt_bytes list = CKPT_LITERAL("\xff\xfe#\0\n\0");
    write_noise("a", 100);
    write_file("SHA256SUMS", list);
    cr_assert_eq(try_seal("a", (ckpt_seal_options){.flags[CKPT_SEAL_SUMS] = true}), 2);
    cr_assert(ckpt_bytes_equal(read_file("SHA256SUMS"), list));
    cr_assert_eq(count_matches("a.seal"), 0);
    SEAL("a", 0);
}

static void expect_list_kept(void)
{
    const char *errors;
    ckpt_bytes list = read_file("run/SHA256SUMS");
    cr_assert_eq(run_command("seal --force --sums run", NULL, &errors), 0);
    cr_assert(strstr(errors, "run/SHA256SUMS is signed"), "%s", errors);
    cr_assert(ckpt_bytes_equal(read_file("run/SHA256SUMS"), list));
    expect_sound(check("run"), CKPT_VERIFIED);
}

Test(seal_renewal, a_list_with_a_signature_beside_it_stays)
{
    seal_run(0, true);
    write_text("run/SHA256SUMS.asc", "a signature");
    expect_list_kept();
}

Test(seal_renewal, a_list_with_a_signature_around_it_stays)
{
    write_noise("run/a", 100);
    write_noise("run/b", 100);
    write_text("run/SHA256SUMS",
               text_of("-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n%s  a\n"
                       "-----BEGIN PGP SIGNATURE-----\n\niHUEARYK\n-----END PGP SIGNATURE-----\n",
                       sha256_of(read_file("run/a"))));
    expect_list_kept();
}

Test(seal_renewal, a_signature_stays_and_is_mentioned_once_it_is_outdated)
{
    const char *errors;
    make_keys("me", "P-256", NULL);
    write_noise("run/a", 100);
    SEAL("run", .key_path = "me.key");
    cr_assert_eq(run_command("seal run && ckptcheck --key me.pub run", NULL, &errors), 0);
    cr_assert_str_eq(errors, "");
    write_noise("run/b", 100);
    cr_assert_eq(run_command("seal run", NULL, &errors), 0);
    cr_assert(strstr(errors, "run/model.sig was kept, but it is of other files"), "%s", errors);
}

/* Stopping anywhere */

typedef struct {
    ckpt_seal_options how;
    mode_t data_mode, seal_mode, parity_mode;
    ckpt_bytes data;
} trial;

static trial begin_trial(void)
{
    static const mode_t modes[] = {0600, 0640, 0644};
    trial made = {.how = {.flags[CKPT_SEAL_FORCE] = random_below(2),
                          .parity_percent = random_below(2) ? 0 : 40},
                  .data_mode = modes[random_below(3)],
                  .seal_mode = modes[random_below(3)]};
    make_folder("run");
    remove_path("run");
    write_noise("run/a", 4000);
    cr_assert_eq(chmod("run/a", made.data_mode), 0);
    SEAL("run", .parity_percent = 30, .flags[CKPT_SEAL_SUMS] = true);
    made.parity_mode = made.data_mode & modes[random_below(3)];
    cr_assert_eq(chmod(SEAL_PATH, made.seal_mode) | chmod("run/SHA256SUMS", made.seal_mode) |
                     chmod(parity_path(), made.parity_mode),
                 0);
    write_noise("run/b", 700);
    made.data = read_file("run/a");
    return made;
}

static void seal_in_child(const ckpt_disk *disk, void *context)
{
    ckpt_seal_options how = ((trial *)context)->how;
    how.disk = disk;
    (void)try_seal("run", how);
}

/* False if the sealing ended before that call. */
static bool stop_at(uint64_t call, trial *tried)
{
    if (random_below(2))
        return run_until_killed(call, seal_in_child, tried);
    faulty_disk faulty = {call, ENOSPC, .persists = random_below(2)};
    seal_in_child(faulty_disk_start(&faulty), tried);
    return faulty.calls >= call;
}

static void expect_nothing_lost(const trial *tried)
{
    const char *wider;
    run_shell(text_of("find run -name '*.parity*' -perm /%o -o "
                      "! -name '*.parity*' ! -name '[ab]' -type f -perm /%o",
                      ~tried->parity_mode & ACCESSPERMS, ~tried->seal_mode & ACCESSPERMS),
              &wider, NULL);
    cr_assert_str_eq(wider, "");
    cr_assert_eq(mode_of("run/a"), tried->data_mode);
    cr_assert(ckpt_bytes_equal(read_file("run/a"), tried->data));
    flip_bit("run/a", random_below(tried->data.size));
    cr_assert_eq(run_command("repair --force --no-undo run", NULL, NULL), 0);
    cr_assert(ckpt_bytes_equal(read_file("run/a"), tried->data));
}

Test(seal_renewal, a_stop_at_any_write_loses_nothing_and_widens_no_mode)
{
    for (uint64_t call = 1;; call++) {
        trial tried = begin_trial();
        if (!stop_at(call, &tried))
            break;
        expect_nothing_lost(&tried);
        if (random_below(2)) { /* a newer save */
            write_noise("run/a", 4000);
            tried.data = read_file("run/a");
            tried.how.flags[CKPT_SEAL_FORCE] = true;
        }
        cr_assert_eq(try_seal("run", tried.how), 0, "after call %" PRIu64, call);
        expect_nothing_lost(&tried);
    }
}
