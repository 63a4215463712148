#include "repair/repairing.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/list.h"
#include "digest/crc.h"
#include "repair/apply/change.h"
#include "support/faulty_disk.h"

repair_outcome run_repair(const char *target, repair_request request)
{
    size_t count = 0;
    while (count < CKPT_COUNT(request.from) && request.from[count])
        count++;
    ckpt_repair *repair;
    REQUIRE(ckpt_repair_plan(test_options(), target, request.from, count, request.flags, &repair) ==
                CKPT_OK,
            "there is no plan");
    repair_outcome outcome = {""};
    const ckpt_repair_step *step;
    for (size_t i = 0; (step = ckpt_repair_step_at(repair, i)); i++) {
        ckpt_action action = ckpt_repair_step_action(step);
        ++*(action >= CKPT_ACTION_HOLD ? &outcome.refusals : &outcome.changes);
        outcome.plan = text_of("%s%s %s: %s\n", outcome.plan, ckpt_action_name(action),
                               ckpt_repair_step_file(step), ckpt_repair_step_message(step));
    }
    if (!request.is_dry)
        REQUIRE(ckpt_repair_apply(repair) == !ckpt_repair_trouble(repair), "it contradicts itself");
    outcome.trouble = ckpt_arena_string(test_arena(), ckpt_repair_trouble(repair));
    ckpt_repair_free(repair);
    return outcome;
}

void expect_mended(repair_outcome outcome, const char *says)
{
    REQUIRE(!outcome.trouble, "%s", outcome.trouble);
    REQUIRE(outcome.changes && !outcome.refusals && strstr(outcome.plan, says),
            "wanted a mend with '%s', but the plan is:\n%s", says, outcome.plan);
}

void expect_refused(repair_outcome outcome, const char *says)
{
    REQUIRE(!outcome.trouble, "%s", outcome.trouble);
    REQUIRE(!outcome.changes && outcome.refusals && strstr(outcome.plan, says),
            "wanted a refusal with '%s', but the plan is:\n%s", says, outcome.plan);
}

static void describe(const char *path, unsigned detail, ckpt_buffer *lines)
{
    struct stat status;
    REQUIRE(lstat(path, &status) == 0, "%s is absent", path);
    char link[PATH_MAX] = "";
    REQUIRE(!S_ISLNK(status.st_mode) || readlink(path, link, sizeof link - 1) > 0, "no link");
    bool is_file = S_ISREG(status.st_mode);
    ckpt_bytes bytes = is_file ? read_file(path) : (ckpt_bytes){0};
    struct timespec time =
        is_file && detail & STATE_WITH_TIMES ? status.st_mtim : (struct timespec){0};
    const char *line =
        text_of("%s %o %u %s %zu %08x %ld.%ld\n", path, status.st_mode, status.st_uid, link,
                bytes.size, ckpt_crc_update(CKPT_CRC32, 0, bytes), time.tv_sec, time.tv_nsec);
    ckpt_buffer_append(test_arena(), lines, ckpt_bytes_of(line));
    struct dirent **children = NULL;
    int count = S_ISDIR(status.st_mode) ? scandir(path, &children, NULL, alphasort) : 0;
    for (int i = 0; i < count; i++) {
        const char *name = children[i]->d_name;
        if (!ckpt_text_is(name, ".") && !ckpt_text_is(name, "..") &&
            (detail & STATE_WITH_RECORDS || !ckpt_text_ends(name, CKPT_UNDO_SUFFIX)))
            describe(text_of("%s/%s", path, name), detail, lines);
        free(children[i]);
    }
    free((void *)children);
}

const char *state_of(const char *path, unsigned detail)
{
    ckpt_buffer lines = {0};
    describe(path, detail, &lines);
    return ckpt_arena_text(test_arena(), ckpt_buffer_bytes(&lines));
}

void expect_state(const char *path, unsigned detail, const char *wanted)
{
    const char *found = state_of(path, detail);
    size_t line = 0;
    for (size_t i = 0; found[i] && found[i] == wanted[i]; i++)
        line = found[i] == '\n' ? i + 1 : line;
    REQUIRE(strcmp(found, wanted) == 0, "found\n%.300s\nin place of\n%.300s", found + line,
            wanted + line);
}

void garble(const char *path, uint64_t offset, uint64_t size)
{
    uint8_t *bytes = (uint8_t *)read_file(path).data + offset;
    for (uint64_t i = 0; i < size; i++)
        bytes[i] ^= UINT8_MAX;
    overwrite(path, offset, (ckpt_bytes){bytes, size});
}

static bool repair_through(const ckpt_disk *disk, unsigned flags)
{
    ckpt_repair *repair;
    if (ckpt_repair_plan(NULL, "t", NULL, 0, flags, &repair) != CKPT_OK)
        abort();
    repair->disk = disk;
    bool is_done = ckpt_repair_apply(repair);
    ckpt_repair_free(repair);
    return is_done;
}

static void repair_in_child(const ckpt_disk *disk, void *flags)
{
    repair_through(disk, *(unsigned *)flags);
}

bool stop_repair_at(uint64_t call, int error, unsigned flags)
{
    if (!error)
        return run_until_killed(call, repair_in_child, &flags);
    faulty_disk disk = {call, error, .persists = error == ENOSPC};
    repair_through(faulty_disk_start(&disk), flags);
    return disk.calls >= call;
}

ckpt_bytes contents_of(const char *folder, const char *name)
{
    const char *path = text_of("%s/%s", folder, name);
    return access(path, F_OK) == 0 ? read_file(path) : (ckpt_bytes){0};
}

void expect_old_or_good(const char *name, const char *good_folder)
{
    ckpt_bytes now = contents_of("t", name);
    ckpt_bytes old = contents_of("start", name), good = contents_of(good_folder, name);
    REQUIRE(now.size >= ckpt_min(old.size, good.size), "%s shrank", name);
    for (size_t at = 0; at < now.size; at++)
        REQUIRE((at < old.size && now.data[at] == old.data[at]) ||
                    (at < good.size && now.data[at] == good.data[at]),
                "byte %zu of %s is wrong", at, name);
}

void do_not_linger(void)
{
    static ckpt_store store;
    store = ckpt_local_store;
    store.is_live = false;
    test_options()->file_system = &store;
}
