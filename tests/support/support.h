/*
 * What tests share. Each test runs in a process and an empty folder of its own, copies the samples
 * it needs and damages the copies. Any failure here fails the test, and what is handed out is
 * freed when the test ends.
 */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <criterion/criterion.h>

#include "base/text.h"
#include "ckptcheck.h"

void sandbox_enter(void);
void sandbox_leave(void);
#define SUITE(name) TestSuite(name, .init = sandbox_enter, .fini = sandbox_leave, .timeout = 300)

/* As cr_assert, but the message costs nothing while the condition holds. */
#define REQUIRE(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            cr_assert_fail(__VA_ARGS__);                                                           \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

ckpt_arena *test_arena(void);
const char *text_of(const char *format, ...) CKPT_PRINTF(1, 2);

/* Seeded with a constant, so a failure repeats. */
uint64_t random_below(uint64_t bound);

/* Files. Folders are made on the way. A new file has the time SAMPLE_TIME. */

enum { SAMPLE_TIME = 1700000000 };

/* A file or folder below tests/samples; a folder's contents go into `to`. Links stay links. */
void copy_sample(const char *sample, const char *to);
void copy_path(const char *from, const char *to);
void make_folder(const char *path);
void make_link(const char *text, const char *path);
void move_path(const char *from, const char *to);
void remove_path(const char *path);
ckpt_bytes read_file(const char *path);
void write_file(const char *path, ckpt_bytes content);
void write_text(const char *path, const char *text);
uint64_t file_size(const char *path);
void set_mtime(const char *path, int64_t seconds);

/* Where `wanted` first stands in the file. */
uint64_t offset_of(const char *path, ckpt_bytes wanted);

/* Damage. Like a crash or bit rot, it leaves the mtime alone; so does writing to an old file. */

void cut_file(const char *path, uint64_t size);
void flip_bit(const char *path, uint64_t offset);
void overwrite(const char *path, uint64_t offset, ckpt_bytes bytes);
void zero_range(const char *path, uint64_t offset, uint64_t size);
void append_bytes(const char *path, ckpt_bytes bytes);
void replace_text(const char *path, const char *old, const char *replacement); /* the first */
void convert_to_crlf(const char *path);
void write_lfs_pointer(const char *path);
void write_error_page(const char *path);

/* Checking */

/* The options that `check` uses in this test; change them freely. */
ckpt_options *test_options(void);
const ckpt_report *check(const char *target); /* NULL for just a CKPT_RULE_PYTHON */
const char *json_of(const ckpt_report *report);

/* Runs a shell script with the built command on its PATH. Either pointer may be NULL. */
int run_shell(const char *script, const char **output, const char **errors);

/* Under qemu-user, a program that cannot be started only shows as exit status 127. */
bool failed_starts_are_reported(void);

/* Runs the built command through the shell. Returns the exit status. */
int run_command(const char *arguments, const char **output, const char **errors);

/* The artifact at `path`, which must have that format and status. */
const ckpt_artifact *expect_artifact(const ckpt_report *report, const char *path,
                                     const char *format, ckpt_status status);

/* Exit status 0, no finding above a note, and `status` for every artifact. */
void expect_sound(const ckpt_report *report, ckpt_status status);

/* No artifact at all. */
void expect_unrecognised(const ckpt_report *report);

/* Members that are left out match anything, but a `file` of NULL wants a finding without one. */
typedef struct {
    ckpt_code code;
    const char *file;
    const char *item;
    uint64_t offset; /* AT(n), since 0 stands for "any" */
    const char *cause;
    const char *says; /* part of the message */
    const char *next; /* part of the next step */
} wanted_finding;

#define AT(offset) ((uint64_t)(offset) + 1)

/* EXPECT_ERROR(check("."), CKPT_CHECKSUM, "ckpt.data-00000-of-00001", .item = "head/kernel") */
#define EXPECT_ERROR(report, ...) expect_finding(report, CKPT_ERROR, (wanted_finding){__VA_ARGS__})
#define EXPECT_WARNING(report, ...)                                                                \
    expect_finding(report, CKPT_WARNING, (wanted_finding){__VA_ARGS__})
#define EXPECT_NOTE(report, ...) expect_finding(report, CKPT_NOTE, (wanted_finding){__VA_ARGS__})
#define EXPECT_TROUBLE(report, ...)                                                                \
    expect_finding(report, CKPT_TROUBLE, (wanted_finding){__VA_ARGS__})

/* An error also demands exit status 1, and a warning or a note that there is no damage. */
const ckpt_finding *expect_finding(const ckpt_report *report, ckpt_severity severity,
                                   wanted_finding wanted);

/*
 * Sweeps over one file of a sound target, which they restore. They try every position in a small
 * file; in a larger one, both ends and a seeded sample of the rest, unless SWEEP_ALL is set.
 */

/* Cut short, it is damaged; under 16 bytes it may be unrecognised instead. */
void expect_cuts_found(const char *target, const char *file);

/* With a bit flipped within the range, it is damaged. */
void expect_flips_found(const char *target, const char *file, uint64_t offset, uint64_t size);

/* Cut or with a byte changed, where the format cannot always tell: a verdict, and no crash. */
void expect_damage_survived(const char *target, const char *file);

/* With any one allocation or I/O call failing, it is neither damaged nor passed. */
void expect_failures_survived(const char *target);

#endif
