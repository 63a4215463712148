/* Nothing that a repair or a salvage writes is open to more users than its bytes were. */
#include <errno.h>
#include <linux/posix_acl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "engine/remote/bucket.h"
#include "repair/repairing.h"
#include "store/local/output.h"

SUITE(repair_permissions);

#define WEIGHTS "t/m.safetensors"
#define CACHE "t/__pycache__/model.cpython-311.pyc"
#define SHARD "ckpt-1.data-00000-of-00001"
#define ACCESS_ACL "system.posix_acl_access"

enum { SOME_USER = 4321, SOME_GROUP = 4322 };

static struct stat status_of(const char *path)
{
    struct stat status;
    REQUIRE(stat(path, &status) == 0, "%s is absent", path);
    return status;
}

static void expect_mode(const char *path, mode_t wanted)
{
    mode_t mode = status_of(path).st_mode & ALLPERMS;
    REQUIRE(mode == wanted, "%s has mode %o, not %o", path, mode, wanted);
}

static void set_mode(const char *path, mode_t mode)
{
    cr_assert_eq(chmod(path, mode), 0);
}

/* The owner may read and write, and the mask lets the rest read. */
static void set_acl(const char *path, const char *name, uint16_t user, uint16_t group,
                    uint16_t other)
{
    const struct {
        uint32_t version;
        struct {
            uint16_t tag, allowed;
            uint32_t id;
        } entries[5];
    } acl = {2,
             {{ACL_USER_OBJ, ACL_READ | ACL_WRITE},
              {ACL_USER, user, SOME_USER},
              {ACL_GROUP_OBJ, group},
              {ACL_MASK, ACL_READ},
              {ACL_OTHER, other}}};
    if (setxattr(path, name, &acl, sizeof acl, 0))
        cr_skip_test("this file system keeps no ACLs");
}

static bool has_acl(const char *path)
{
    return getxattr(path, ACCESS_ACL, NULL, 0) > 0;
}

/* Its second name makes the repair replace it. */
static void place_linked_model(mode_t mode)
{
    copy_sample("hub/good-model.safetensors", WEIGHTS);
    SEAL("t", .parity_percent = 50);
    flip_bit(WEIGHTS, 1600);
    set_mode(WEIGHTS, mode);
    cr_assert_eq(link(WEIGHTS, "elsewhere"), 0);
}

static void place_copy_of_lost_shard(void)
{
    umask(022);
    copy_sample("tensorflow/good-checkpoint", "t");
    copy_path("t", "c");
    remove_path("t/" SHARD);
}

static void expect_shard_from_copy(mode_t mode)
{
    expect_mended(REPAIR("t", .from = {"c"}), "create");
    expect_mode("t/" SHARD, mode);
    remove_path("t/" SHARD);
}

Test(repair_permissions, a_file_from_parity_and_its_folder_are_as_private_as_the_parity)
{
    copy_sample("hub/good-model.safetensors", WEIGHTS);
    write_text("t/docs/labels", "private");
    set_mode("t/docs/labels", 0600);
    SEAL("t", .parity_percent = 50);
    remove_path("t/docs");
    expect_mended(REPAIR("t"), "from parity");
    expect_mode("t/docs/labels", 0600);
    expect_mode("t/docs", 0700);
    expect_mode("t/repair.1.ckptcheck-undo", 0600);
}

Test(repair_permissions, a_file_from_a_copy_is_as_private_as_that_or_its_folder)
{
    place_copy_of_lost_shard();
    set_mode("c/" SHARD, 0644);
    expect_shard_from_copy(0644);
    set_mode("c", 0700);
    expect_shard_from_copy(0600);
    set_mode("c", 0755);
    set_mode("c/" SHARD, 0640);
    expect_shard_from_copy(0640);
    set_acl("c/" SHARD, ACCESS_ACL, ACL_READ, 0, 0); /* the mode's 4 is only the mask */
    expect_shard_from_copy(0600);
    set_acl("c/" SHARD, ACCESS_ACL, 0, ACL_READ, ACL_READ);
    expect_shard_from_copy(0600);
}

Test(repair_permissions, a_file_from_two_copies_is_as_private_as_both)
{
    place_copy_of_lost_shard();
    copy_path("c", "d");
    garble("c/" SHARD, 500, 10);
    garble("d/" SHARD, 600, 10);
    set_mode("c/" SHARD, 0600);
    expect_mended(REPAIR("t", .from = {"c", "d"}), "from d");
    expect_mode("t/" SHARD, 0600);
}

Test(repair_permissions, a_file_from_a_url_obeys_the_umask)
{
    place_copy_of_lost_shard();
    copy_path("c", "bucket/t");
    start_s3("checksum=none");
    umask(077);
    expect_mended(REPAIR("t", .from = {"s3://bucket/t"}), "create");
    expect_mode("t/" SHARD, 0600);
}

Test(repair_permissions, a_lost_index_is_as_private_as_its_data)
{
    place_copy_of_lost_shard();
    copy_path("c/" SHARD, "t/" SHARD);
    set_mode("t/" SHARD, 0600);
    remove_path("t/ckpt-1.index");
    expect_mended(REPAIR("t", .from = {"c"}), "create");
    expect_mode("t/ckpt-1.index", 0600);
}

Test(repair_permissions, a_replaced_file_keeps_its_acl_and_attributes)
{
    place_linked_model(0600);
    set_acl(WEIGHTS, ACCESS_ACL, ACL_READ, 0, 0);
    cr_assert_eq(setxattr(WEIGHTS, "user.tag", "keep", 4, 0), 0);
    expect_mended(REPAIR("t"), "from parity");
    cr_assert_neq(status_of(WEIGHTS).st_ino, status_of("elsewhere").st_ino);
    char old[64] = "", new[64] = "";
    cr_assert_eq(getxattr(WEIGHTS, ACCESS_ACL, new, sizeof new),
                 getxattr("elsewhere", ACCESS_ACL, old, sizeof old));
    cr_assert_arr_eq(old, new, sizeof old);
    cr_assert_eq(getxattr(WEIGHTS, "user.tag", new, sizeof new), 4);
}

Test(repair_permissions, a_default_acl_does_not_open_a_replaced_file)
{
    place_linked_model(0640);
    set_acl("t", "system.posix_acl_default", ACL_READ, ACL_READ, ACL_READ);
    expect_mended(REPAIR("t"), "from parity");
    expect_mode(WEIGHTS, 0640);
    cr_assert_not(has_acl(WEIGHTS));
    expect_mode("t/repair.1.ckptcheck-undo", 0600);
}

Test(repair_permissions, a_chmod_after_the_plan_is_not_taken_back)
{
    place_linked_model(0644);
    ckpt_repair *repair;
    cr_assert_eq(ckpt_repair_plan(NULL, "t", NULL, 0, 0, &repair), CKPT_OK);
    set_mode(WEIGHTS, 0600);
    cr_assert_not(ckpt_repair_apply(repair));
    ckpt_repair_free(repair);
    expect_mode(WEIGHTS, 0600);
}

static int refuse_chown(void *context, const char *call, size_t *size)
{
    (void)context, (void)size;
    return ckpt_text_is(call, "chown") ? EPERM : 0;
}

Test(repair_permissions, a_group_that_cannot_be_kept_passes_its_rights_to_no_other)
{
    static const mode_t modes[][2] = {{0640, 0600}, {0664, 0644}, {0604, 0600}};
    for (size_t i = 0; i < CKPT_COUNT(modes); i++) {
        const ckpt_disk disk = {refuse_chown};
        ckpt_output output;
        ckpt_access access = {SOME_USER, SOME_GROUP, modes[i][0]};
        cr_assert_eq(ckpt_output_open(&output, &disk, "file", &access), 0);
        expect_mode("file" CKPT_OUTPUT_SUFFIX, 0600);
        cr_assert_eq(ckpt_output_commit(&output), 0);
        expect_mode("file", modes[i][1]);
    }
}

Test(repair_permissions, a_removed_file_comes_back_with_its_owner_and_group)
{
    copy_sample("python/good-bytecode/model.py", "t/model.py");
    copy_sample("python/good-bytecode/model.cpython-311.pyc", CACHE);
    cut_file(CACHE, 200);
    set_mode(CACHE, 0640);
    cr_assert(geteuid() != 0 || chown(CACHE, SOME_USER, SOME_GROUP) == 0);
    struct stat before = status_of(CACHE);
    expect_mended(REPAIR("t"), "remove");
    expect_mended(REPAIR("t", .flags = CKPT_REPAIR_UNDO), "create");
    struct stat after = status_of(CACHE);
    cr_assert(after.st_mode == before.st_mode && after.st_uid == before.st_uid &&
              after.st_gid == before.st_gid);
}

Test(repair_permissions, a_recompiled_cache_is_as_private_as_its_source)
{
    write_text("t/model.py", "password = 'secret'\n");
    cr_assert_eq(run_shell("umask 022; python3 -m compileall -q t", NULL, NULL), 0);
    const char *cache;
    cr_assert_eq(run_shell("printf %s t/__pycache__/*", &cache, NULL), 0);
    cut_file(cache, 40);
    set_mode("t/model.py", 0600);
    expect_mended(REPAIR("t", .flags = CKPT_REPAIR_RECOMPILE), "compiled anew");
    expect_mode(cache, 0600);
}

Test(repair_permissions, a_salvage_is_as_private_as_all_that_it_reads_from)
{
    copy_sample("tensorflow/good-checkpoint", "t");
    flip_bit("t/" SHARD, 500);
    set_mode("t/" SHARD, 0600);
    cr_assert_eq(run_command("repair t/ckpt-1 --salvage out", NULL, NULL), 0);
    expect_mode("out.data-00000-of-00001", 0600);

    copy_sample("hub/good-model.safetensors", WEIGHTS);
    copy_path(WEIGHTS, "c/m.safetensors");
    cut_file(WEIGHTS, file_size(WEIGHTS) - 1);
    set_mode(WEIGHTS, 0644);
    cr_assert_eq(run_command("repair " WEIGHTS " --salvage open", NULL, NULL), 0);
    expect_mode("open", 0644);
    set_mode("c", 0700);
    cr_assert_eq(run_command("repair " WEIGHTS " --salvage whole --from c", NULL, NULL), 0);
    expect_mode("whole", 0600);
}
