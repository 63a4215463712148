/* File systems that lack much of POSIX, as mounts of buckets do. The kernel fails the calls. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/posix_acl.h>
#include <linux/seccomp.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "engine/options.h"
#include "repair/repairing.h"
#include "store/local/output.h"

SUITE(mounts);

#define WEIGHTS "t/" MODEL
#define CALLS(...) ((const long[]){__VA_ARGS__, 0})
#ifndef SYS_link
#define SYS_link SYS_linkat
#endif

enum { MOST_CALLS = 20, NO_FILTER = 99 };

static const long *const optional_calls =
    CALLS(SYS_fchown, SYS_fchmod, SYS_fsync, SYS_fdatasync, SYS_utimensat, SYS_link, SYS_linkat,
          SYS_flock, SYS_getxattr, SYS_fgetxattr, SYS_listxattr, SYS_fsetxattr, SYS_fremovexattr);

static bool fail_from_now_on(const long *calls, int error)
{
    struct sock_filter rules[2 * MOST_CALLS + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short count = 1;
    for (; *calls; calls++) {
        rules[count++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, (uint32_t)*calls, 0, 1);
        rules[count++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | error);
    }
    rules[count++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, rules}) == 0;
}

static void expect_without(const long *calls, int error, const char *arguments, int wanted)
{
    const char *script = text_of("%s/ckptcheck %s >said 2>&1", BUILD_ROOT, arguments);
    pid_t child = fork();
    if (child == 0) {
        if (fail_from_now_on(calls, error))
            execl("/bin/sh", "sh", "-c", script, (char *)NULL);
        _exit(NO_FILTER);
    }
    int status = 0;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child, "cannot run the command");
    if (WEXITSTATUS(status) == NO_FILTER)
        cr_skip_test("there is no seccomp here");
    REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == wanted, "%s: %s", arguments,
            (const char *)read_file("said").data);
}

static void make_save(void)
{
    write_model(256);
    move_path(MODEL, WEIGHTS);
    write_text("t/labels.txt", "private");
    cr_assert_eq(chmod("t/labels.txt", 0600), 0);
}

static mode_t mode_of(const char *path)
{
    struct stat status;
    REQUIRE(stat(path, &status) == 0, "%s is absent", path);
    return status.st_mode & ALLPERMS;
}

Test(mounts, seal_repair_undo_and_direct_go_on_without_the_optional_calls)
{
    static const int errors[] = {ENOSYS, EOPNOTSUPP};
    for (size_t i = 0; i < CKPT_COUNT(errors); i++) {
        make_save();
        ckpt_bytes good = read_file(WEIGHTS);
        expect_without(optional_calls, errors[i], "--direct t", 0);
        expect_without(optional_calls, errors[i], "seal t", 0);
        expect_without(optional_calls, errors[i], "seal --parity 10% t", 0);
        zero_range(WEIGHTS, 8192, 4096);
        ckpt_bytes bad = read_file(WEIGHTS);
        remove_path("t/labels.txt");
        expect_without(optional_calls, errors[i], "repair t", 0);
        cr_assert(ckpt_bytes_equal(read_file(WEIGHTS), good));
        const char *open_to_others;
        run_shell("find t/labels.txt t/*.parity t/*undo -perm /077", &open_to_others, NULL);
        cr_assert_str_empty(open_to_others);
        expect_without(optional_calls, errors[i], "repair --undo t", 0);
        cr_assert(ckpt_bytes_equal(read_file(WEIGHTS), bad) && access("t/labels.txt", F_OK) != 0);
        remove_path("t");
    }
}

Test(mounts, a_sync_that_really_fails_is_still_trouble)
{
    make_save();
    expect_without(CALLS(SYS_fsync), EIO, "seal t", 2);
    expect_without(CALLS(SYS_fdatasync), EIO, "--direct t", 2);
}

/* Its mode shows r for the group, though only the user 4321 may read. */
static void share_with_one_user(const char *path, const char *name)
{
    const struct {
        uint32_t version;
        struct {
            uint16_t tag, allowed;
            uint32_t id;
        } entries[5];
    } acl = {2,
             {{ACL_USER_OBJ, ACL_READ | ACL_WRITE},
              {ACL_USER, ACL_READ, 4321},
              {ACL_GROUP_OBJ},
              {ACL_MASK, ACL_READ},
              {ACL_OTHER}}};
    if (setxattr(path, name, &acl, sizeof acl, 0))
        cr_skip_test("this file system keeps no ACLs");
}

Test(mounts, an_acl_that_cannot_be_copied_or_removed_admits_nobody_new)
{
    make_save();
    SEAL("t");
    share_with_one_user("t/ckptcheck.seal", "system.posix_acl_access");
    expect_without(CALLS(SYS_fsetxattr), EOPNOTSUPP, "seal t", 0);
    cr_assert_eq(mode_of("t/ckptcheck.seal"), 0600);
    cr_assert_eq(chmod("t/ckptcheck.seal", 0640), 0);
    share_with_one_user("t", "system.posix_acl_default");
    expect_without(CALLS(SYS_fremovexattr), ENOSYS, "seal t", 0);
    cr_assert_eq(mode_of("t/ckptcheck.seal"), 0600);
}

/* As a mount does that gives every file one mode. */
static int widen(void *context, const char *call, size_t *size)
{
    (void)context, (void)size;
    return ckpt_text_is(call, "flock") && chmod("t/new" CKPT_OUTPUT_SUFFIX, 0644) ? errno : 0;
}

Test(mounts, private_bytes_are_not_written_where_every_file_is_open)
{
    const ckpt_disk disk = {widen};
    ckpt_access private = ckpt_access_make(0600);
    private.is_narrowed = true;
    ckpt_output output;
    make_folder("t");
    cr_assert_eq(ckpt_output_open(&output, &disk, "t/new", &private), CKPT_TOO_OPEN);
    cr_assert_eq(count_matches("t/*"), 0);
    cr_assert_eq(chmod("t", 0700), 0);
    cr_assert_eq(ckpt_output_open(&output, &disk, "t/new", &private), 0);
    ckpt_output_abort(&output);
}

static int refuse_the_first_write(void *context, const char *call, size_t *size)
{
    (void)call;
    return size && atomic_exchange((atomic_bool *)context, false) ? ESPIPE : 0;
}

Test(mounts, parity_is_the_same_where_a_file_cannot_be_written_out_of_order)
{
    make_save();
    atomic_bool is_first = true;
    SEAL("t", .parity_percent = 10, .disk = &(ckpt_disk){refuse_the_first_write, &is_first});
    cr_assert(!is_first && count_matches("t/*tmp") == 0);
    zero_range(WEIGHTS, 8192, 4096);
    expect_mended(REPAIR("t"), "from parity");
}

static int refuse_the_first_open(void *context, const char *call, size_t *size)
{
    (void)size;
    return ckpt_text_is(call, "open") && atomic_exchange((atomic_bool *)context, false) ? EACCES
                                                                                        : 0;
}

Test(mounts, a_file_that_cannot_be_changed_in_place_is_patched_by_a_copy)
{
    atomic_bool is_first = true;
    write_noise("file", 3 * CKPT_MIB / 2);
    copy_path("file", "wanted");
    overwrite("wanted", CKPT_MIB - 1, CKPT_LITERAL("new"));
    const ckpt_disk disk = {refuse_the_first_open, &is_first};
    cr_assert_eq(ckpt_output_patch(&disk, "file", CKPT_MIB - 1, CKPT_LITERAL("new")), 0);
    cr_assert(!is_first && ckpt_bytes_equal(read_file("file"), read_file("wanted")));
}

static int renumbered(int error, ckpt_stat *stat)
{
    static _Atomic uint64_t next = 1;
    stat->inode = next++;
    return error;
}

static int stat_renumbered(const ckpt_store *store, const char *path, ckpt_stat *stat)
{
    return renumbered(ckpt_local_store.stat(store, path, stat), stat);
}

static int stat_open_renumbered(const ckpt_store *store, ckpt_handle handle, ckpt_stat *stat)
{
    return renumbered(ckpt_local_store.stat_open(store, handle, stat), stat);
}

Test(mounts, a_new_inode_number_alone_is_no_change)
{
    static ckpt_store unstable;
    unstable = ckpt_local_store;
    unstable.stat = stat_renumbered;
    unstable.stat_open = stat_open_renumbered;
    test_options()->file_system = &unstable;
    make_save();
    SEAL("t", .parity_percent = 10);
    expect_sound(check("t"), CKPT_VERIFIED);
    zero_range(WEIGHTS, 8192, 4096);
    const char *damaged = state_of("t", STATE_WITH_TIMES);
    expect_mended(REPAIR("t"), "from parity");
    expect_sound(check("t"), CKPT_VERIFIED);
    expect_mended(REPAIR("t", .flags = CKPT_REPAIR_UNDO), "put back");
    expect_state("t", STATE_WITH_TIMES, damaged);
}
