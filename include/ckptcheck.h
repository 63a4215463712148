/*
 * libckptcheck: fsck for machine-learning artifacts. See libckptcheck(3).
 *
 * The library prints nothing, never exits and installs no handlers. Any number of checks may run at
 * once. They share one limit on temporary space, and may share options that no longer change.
 * Strings passed in are copied. Strings and objects handed out are borrowed from the object they
 * came from. Every _free function accepts NULL. Enumerations only ever grow at their end.
 */
#ifndef CKPTCHECK_H
#define CKPTCHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CKPT_VERSION "0.2.0"
#define CKPT_API __attribute__((visibility("default")))

/* Why a call could not do its work. Damage is a result, never one of these. */
typedef enum {
    CKPT_OK,
    CKPT_ERROR_MEMORY,
    CKPT_ERROR_ARGUMENT,
    CKPT_ERROR_CANCELLED,
    CKPT_ERROR_OUTPUT,
} ckpt_error;

typedef enum { CKPT_VERIFIED, CKPT_WELLFORMED, CKPT_DAMAGED, CKPT_UNCHECKED } ckpt_status;

typedef enum { CKPT_NOTE, CKPT_WARNING, CKPT_TROUBLE, CKPT_ERROR } ckpt_severity;

typedef enum {
    CKPT_TRUNCATED,
    CKPT_CHECKSUM,
    CKPT_MALFORMED,
    CKPT_MISSING,
    CKPT_PLACEHOLDER,
    CKPT_INCONSISTENT,
    CKPT_UNFINISHED,
    CKPT_NAN,
    CKPT_INF,
    CKPT_ZEROS,
    CKPT_UNGATHERED,
    CKPT_SHRUNK,
    CKPT_MODIFIED,
    CKPT_LEFTOVER,
    CKPT_TRAILING,
    CKPT_UNSUPPORTED,
    CKPT_STALE,
    CKPT_ROTATED,
    CKPT_REMARK,
    CKPT_UNREADABLE,
    CKPT_LIMIT,
    CKPT_CHANGING,
    CKPT_SECRET,
    CKPT_UNRECOGNISED,
    CKPT_OUTLIER,
    CKPT_BLANK,
} ckpt_code;

/* Whether the tensors of a remote artifact were searched for NaN, infinity and runs of zeros. */
typedef enum {
    CKPT_VALUES_UNSTATED, /* it is local, or has no tensors */
    CKPT_VALUES_SCANNED,
    /* When it was sealed or pushed, and the store has those bytes. */
    CKPT_VALUES_SEALED,
    CKPT_VALUES_UNSCANNED,
} ckpt_values;

/* The words that reports use, as constants; NULL past the last value. */
CKPT_API const char *ckpt_version(void);
CKPT_API const char *ckpt_error_text(ckpt_error error);
CKPT_API const char *ckpt_status_name(ckpt_status status);
CKPT_API const char *ckpt_severity_name(ckpt_severity severity);
CKPT_API const char *ckpt_code_name(ckpt_code code);
CKPT_API const char *ckpt_format_name(size_t index);

/* Returns false if the text could not be written. */
typedef bool ckpt_writer(void *context, const char *text, size_t size);

/*
 * Writes text from a file so that it cannot act on a terminal: each byte of a control character, of
 * a mark that reorders a line, or of invalid UTF-8 becomes \xNN. False if the writer failed.
 */
CKPT_API bool ckpt_write_escaped(const char *text, ckpt_writer *write, void *context);

/* Whether a target is a URL, and not a path: it begins with SCHEME:// or rclone:. */
CKPT_API bool ckpt_is_url(const char *target);

/* The target as reports show it, without the secrets that a URL may hold. Returns `text`. */
#define CKPT_TARGET_SIZE 4096
CKPT_API const char *ckpt_spell_target(const char *target, char text[CKPT_TARGET_SIZE]);

/* "1.3 GiB" and "4,700", as reports have them. These return `text`. */
#define CKPT_SPELLING_SIZE 32
CKPT_API const char *ckpt_spell_size(uint64_t size, char text[CKPT_SPELLING_SIZE]);
CKPT_API const char *ckpt_spell_count(uint64_t count, char text[CKPT_SPELLING_SIZE]);

/* Options */

typedef struct ckpt_options ckpt_options;

typedef enum {
    CKPT_FLAG_QUICK,                /* structure and lengths only */
    CKPT_FLAG_STRICT,               /* deny every warning */
    CKPT_FLAG_NO_VALUES,            /* do not look for NaN, infinity and runs of zeros */
    CKPT_FLAG_DIRECT,               /* flush, then read payload past the page cache */
    CKPT_FLAG_LISTINGS,             /* keep each artifact's tensors in the report */
    CKPT_FLAG_DEEP,                 /* read all of a URL, and also check a seal's SHA-256 */
    CKPT_FLAG_INSTANCE_CREDENTIALS, /* a cloud machine may be asked for them */
    CKPT_FLAG_MOSTLY_RECOGNISED,    /* a gate or push is undecided on mostly unknown bytes */
    CKPT_FLAG_STATS,                /* keep statistics of their values too; turns the listings on */
} ckpt_flag_id;

typedef enum {
    CKPT_NUMBER_THREADS,      /* 0 follows CPU affinity and the cgroup's quota */
    CKPT_NUMBER_SETTLE_MS,    /* a faulty save written to within this time is in progress */
    CKPT_NUMBER_MAX_RATE,     /* of payload, in bytes a second; 0 for no limit */
    CKPT_NUMBER_MAX_MEMORY,   /* for one artifact's metadata */
    CKPT_NUMBER_MAX_DEPTH,    /* of archives within archives */
    CKPT_NUMBER_MAX_UNPACKED, /* what one compressed stream may give */
    CKPT_NUMBER_MAX_WINDOW,   /* of a zstd frame */
    CKPT_NUMBER_MAX_SPOOL,    /* temporary space for one archive */
    CKPT_NUMBER_INTERVAL_MS,  /* between two looks of a watch */
    /*
     * A check reads only what has changed, or has not passed within this time; see RECEIPTS in
     * ckptcheck-check(1). With the default, CKPT_NO_NUMBER, a check reads everything, while a push
     * and a named watch take receipts of any age.
     */
    CKPT_NUMBER_OLDER_THAN_MS,
} ckpt_number_id;

typedef enum {
    CKPT_RULE_ONLY,    /* FORMAT */
    CKPT_RULE_EXCLUDE, /* GLOB */
    CKPT_RULE_REQUIRE, /* GLOB */
    CKPT_RULE_ALLOW,   /* CODE or CODE:GLOB */
    CKPT_RULE_DENY,    /* CODE or CODE:GLOB */
    CKPT_RULE_PYTHON,  /* an interpreter whose environment is checked too; "" finds one on PATH */
    CKPT_RULE_KEY,     /* a public key in a PEM file, whose signature the targets must have */
    CKPT_RULE_WATCH_NAME, /* any text: a watch remembers what one of the same names has told */
} ckpt_rule_id;

/*
 * Called about ten times a second during long work, from any thread but never from two at once.
 * `total` may grow. Returning false cancels the call with CKPT_ERROR_CANCELLED.
 */
typedef bool ckpt_progress(void *context, uint64_t done, uint64_t total);

/* What the work is at. Before CKPT_PHASE_CHECKING, `done` and `total` tell nothing of its end. */
typedef enum {
    CKPT_PHASE_LISTING,
    CKPT_PHASE_HEADERS,
    CKPT_PHASE_CHECKING,
    CKPT_PHASE_EARLIER_SAVE, /* which a save is compared with */
    CKPT_PHASE_PARITY,
    CKPT_PHASE_COMPARING,
    CKPT_PHASE_UPLOADING,
    CKPT_PHASE_DOWNLOADING,
} ckpt_phase;

CKPT_API const char *ckpt_phase_name(ckpt_phase phase);

/* Called just before the progress callback, on its thread. */
typedef void ckpt_phase_observer(void *context, ckpt_phase phase);

/* The defaults; NULL if memory is short. */
CKPT_API ckpt_options *ckpt_options_new(void);
CKPT_API void ckpt_options_free(ckpt_options *options);

/* These return CKPT_ERROR_ARGUMENT for an unknown id, format or code. */
CKPT_API ckpt_error ckpt_options_set_flag(ckpt_options *options, ckpt_flag_id id, bool on);
CKPT_API ckpt_error ckpt_options_set_number(ckpt_options *options, ckpt_number_id id,
                                            uint64_t value);
CKPT_API ckpt_error ckpt_options_add_rule(ckpt_options *options, ckpt_rule_id id, const char *rule);
CKPT_API void ckpt_options_set_progress(ckpt_options *options, ckpt_progress *progress,
                                        void *context);
CKPT_API void ckpt_options_set_phase_observer(ckpt_options *options, ckpt_phase_observer *observer,
                                              void *context);

/* Checking */

typedef struct ckpt_report ckpt_report;
typedef struct ckpt_artifact ckpt_artifact;
typedef struct ckpt_finding ckpt_finding;
typedef struct ckpt_listing ckpt_listing;

/*
 * Checks files, checkpoint prefixes, folders and URLs. `options` may be NULL. On CKPT_OK the caller
 * owns `*report`, whatever it says; on CKPT_ERROR_MEMORY, _ARGUMENT or _CANCELLED it is NULL.
 */
CKPT_API ckpt_error ckpt_check(const ckpt_options *options, const char *const *targets,
                               size_t target_count, ckpt_report **report);
CKPT_API void ckpt_report_free(ckpt_report *report);

typedef enum {
    CKPT_USABLE,      /* something was checked, and nothing below applies */
    CKPT_UNUSABLE,    /* something is damaged or denied, or weights are bad, modified or shrunk */
    CKPT_IN_PROGRESS, /* undecided for now: it is being written or deleted */
    CKPT_UNDECIDED,   /* something could not be checked, or nothing was recognised */
} ckpt_usability;

/* The verdict: whether all that a report covers can be used. */
CKPT_API ckpt_usability ckpt_report_usability(const ckpt_report *report);
CKPT_API const char *ckpt_usability_name(ckpt_usability usability);

/* The same as a number. 0: usable. 1: unusable. 2: undecided or in progress. */
CKPT_API int ckpt_report_exit_status(const ckpt_report *report);

/* Functions that take an index return NULL past the end. Artifacts are in order of their paths. */
CKPT_API const ckpt_artifact *ckpt_report_artifact(const ckpt_report *report, size_t index);
CKPT_API const char *ckpt_report_unrecognised(const ckpt_report *report, size_t index);

/* Of all unrecognised files together. */
CKPT_API uint64_t ckpt_report_unrecognised_size(const ckpt_report *report);

/* Why a target gave nothing to check, as a sentence that names it. */
CKPT_API const char *ckpt_report_complaint(const ckpt_report *report, size_t index);

/* Where the check could not work as it was asked to, and did the next best thing. */
CKPT_API const char *ckpt_report_notice(const ckpt_report *report, size_t index);

CKPT_API size_t ckpt_report_count(const ckpt_report *report, ckpt_status status);
CKPT_API uint64_t ckpt_report_bytes_read(const ckpt_report *report);

/* The last value, in the enumeration's order, that any artifact has. */
CKPT_API ckpt_values ckpt_report_values(const ckpt_report *report);

/* How many files matched a hash that a record holds of them. */
CKPT_API uint64_t ckpt_report_hashes_matched(const ckpt_report *report);

/* What to try next, now that damage is ruled out; may be NULL. */
CKPT_API const char *ckpt_report_advice(const ckpt_report *report);

/* The JSON Lines of the command. Can fail with CKPT_ERROR_MEMORY and _OUTPUT. */
CKPT_API ckpt_error ckpt_report_write_json(const ckpt_report *report, ckpt_writer *write,
                                           void *context);

/*
 * Paths, names and messages hold bytes from files and may not be UTF-8: escape them for display.
 * A string that does not apply is NULL, and a number CKPT_NO_NUMBER.
 */
#define CKPT_NO_NUMBER UINT64_MAX

/* The path that a loader takes, such as a checkpoint's prefix. */
CKPT_API const char *ckpt_artifact_path(const ckpt_artifact *artifact);
CKPT_API const char *ckpt_artifact_format(const ckpt_artifact *artifact);
CKPT_API ckpt_status ckpt_artifact_status(const ckpt_artifact *artifact);
CKPT_API uint64_t ckpt_artifact_size(const ckpt_artifact *artifact);
CKPT_API const char *ckpt_artifact_written_by(const ckpt_artifact *artifact);
CKPT_API uint64_t ckpt_artifact_step(const ckpt_artifact *artifact);

/* For people: "TensorFlow checkpoint, 412 tensors, 1.3 GiB". */
CKPT_API const char *ckpt_artifact_description(const ckpt_artifact *artifact);

/* What the verdict rests on, or why it is no firmer. NULL for a local artifact that was read. */
CKPT_API const char *ckpt_artifact_reason(const ckpt_artifact *artifact);
CKPT_API ckpt_values ckpt_artifact_values(const ckpt_artifact *artifact);

/* If a receipt spared its payload: when that was read, in seconds since 1970. */
CKPT_API uint64_t ckpt_artifact_last_read(const ckpt_artifact *artifact);

/* Whether a target named this artifact or one of its files, and not just a folder around it. */
CKPT_API bool ckpt_artifact_is_target(const ckpt_artifact *artifact);

/* Its own verdict, and whether that is CKPT_USABLE. */
CKPT_API ckpt_usability ckpt_artifact_usability(const ckpt_artifact *artifact);
CKPT_API bool ckpt_artifact_is_usable(const ckpt_artifact *artifact);

/*
 * Whether it has a say in the report's verdict. An unchecked one has none if it is a cache or a
 * leftover, was deleted meanwhile, or what left it unchecked is allowed.
 */
CKPT_API bool ckpt_artifact_counts(const ckpt_artifact *artifact);

/* The gravest first. */
CKPT_API const ckpt_finding *ckpt_artifact_finding(const ckpt_artifact *artifact, size_t index);

/* Its tensors, or its files if it has none. Only with CKPT_FLAG_LISTINGS. */
CKPT_API const ckpt_listing *ckpt_artifact_listing(const ckpt_artifact *artifact, size_t index);

CKPT_API const char *ckpt_listing_name(const ckpt_listing *listing);
CKPT_API const char *ckpt_listing_type(const ckpt_listing *listing);
CKPT_API const uint64_t *ckpt_listing_shape(const ckpt_listing *listing, size_t *rank);
CKPT_API uint64_t ckpt_listing_size(const ckpt_listing *listing);
CKPT_API ckpt_status ckpt_listing_status(const ckpt_listing *listing);
CKPT_API uint64_t ckpt_listing_nan_count(const ckpt_listing *listing);
CKPT_API uint64_t ckpt_listing_inf_count(const ckpt_listing *listing);

typedef enum { CKPT_MINIMUM, CKPT_MAXIMUM, CKPT_RMS, CKPT_ZERO_SHARE } ckpt_statistic;

/* Of the finite values, with CKPT_FLAG_STATS. NaN if they were not all read, or are quantised. */
CKPT_API double ckpt_listing_statistic(const ckpt_listing *listing, ckpt_statistic which);

/* How many lie from 4^(bin - 12) to four times that. The outer bins are open, and 0 is in none. */
#define CKPT_MAGNITUDE_BINS 16
CKPT_API uint64_t ckpt_listing_magnitude_count(const ckpt_listing *listing, size_t bin);

CKPT_API ckpt_code ckpt_finding_code(const ckpt_finding *finding);
CKPT_API ckpt_severity ckpt_finding_severity(const ckpt_finding *finding);
CKPT_API bool ckpt_finding_is_denied(const ckpt_finding *finding);
CKPT_API const char *ckpt_finding_file(const ckpt_finding *finding);
CKPT_API const char *ckpt_finding_item(const ckpt_finding *finding);
CKPT_API uint64_t ckpt_finding_offset(const ckpt_finding *finding);
CKPT_API uint64_t ckpt_finding_length(const ckpt_finding *finding);
CKPT_API const char *ckpt_finding_cause(const ckpt_finding *finding);
CKPT_API const char *ckpt_finding_message(const ckpt_finding *finding);
CKPT_API const char *ckpt_finding_next(const ckpt_finding *finding);

/* Whether it makes its artifact unusable. */
CKPT_API bool ckpt_finding_rules_out_use(const ckpt_finding *finding);

/* The code to allow, if it stands against use although it is no damage or trouble; else NULL. */
CKPT_API const char *ckpt_finding_allowance(const ckpt_finding *finding);

/* A check that is split among processes */

#define CKPT_MOST_PARTS 65536

/*
 * Reads share `index`, from 0, of `count`. The report has no artifacts and so no verdict: its JSON
 * is for ckpt_merge, and its exit status is 0 unless it has a complaint. Otherwise as ckpt_check,
 * but CKPT_ERROR_ARGUMENT also for standard input and CKPT_FLAG_LISTINGS.
 */
CKPT_API ckpt_error ckpt_check_part(const ckpt_options *options, const char *const *targets,
                                    size_t target_count, size_t index, size_t count,
                                    ckpt_report **report);

/*
 * The report of a single run, from texts that hold the JSON of all its parts, in any order. If they
 * do not, it has only complaints. `options` may be NULL, the parts' own, or add rules that allow
 * and deny. It may read local targets again, to explain damage. Fails as ckpt_check does.
 */
CKPT_API ckpt_error ckpt_merge(const ckpt_options *options, const char *const *texts,
                               const size_t *sizes, size_t count, ckpt_report **report);

/* The saves of a training run */

typedef struct ckpt_saves ckpt_saves;

/*
 * Finds the saves in a run's folder, reading no payload. `options` may be NULL, and must otherwise
 * outlive `*saves`, which the caller owns on CKPT_OK. Fails as ckpt_check does.
 */
CKPT_API ckpt_error ckpt_saves_find(const ckpt_options *options, const char *folder,
                                    ckpt_saves **saves);
CKPT_API void ckpt_saves_free(ckpt_saves *saves);

/*
 * The path that a loader takes, the newest first. Weights beside the run's numbered saves, such as
 * "best.pt", are left out. Older saves are opened as they are asked for, so call this from one
 * thread at a time. If that fails, the last path is the folder's, and its check is undecided.
 */
CKPT_API const char *ckpt_saves_path(const ckpt_saves *saves, size_t index);

/*
 * Why no save is listed: the folder cannot be read, holds several runs, has only traces of a save,
 * or lies on a disk that is not mounted. With no saves and no doubt, the run has never saved.
 * After ckpt_saves_choose, also why that stopped at saves that are shrunk alike.
 */
CKPT_API const char *ckpt_saves_doubt(const ckpt_saves *saves);

/* Checks one save in full, and against its series; one at a time. Otherwise as ckpt_check. */
CKPT_API ckpt_error ckpt_saves_check(const ckpt_saves *saves, size_t index, ckpt_report **report);

/*
 * Gets each save once it is complete, or has stayed incomplete for CKPT_NUMBER_SETTLE_MS. `report`
 * lasts for the call, and is NULL for a save that was deleted before its turn came. With a NULL
 * `path` it tells why the folder cannot be read for now. Returning false ends the watch.
 */
typedef bool ckpt_watcher(void *context, const char *path, const ckpt_report *report);

/*
 * Checks the saves, the newest first, and tells the watcher of each, until one is usable or
 * undecided. `*outcome` is that; failing one, unusable if any save is, and otherwise undecided.
 * Fails as ckpt_check does, and with CKPT_ERROR_CANCELLED if the watcher returns false.
 */
CKPT_API ckpt_error ckpt_saves_choose(const ckpt_saves *saves, ckpt_watcher *watcher, void *context,
                                      ckpt_usability *outcome);

/* As ckpt_saves_check, for a save under any name, and the one before it, which may be NULL. */
CKPT_API ckpt_error ckpt_check_save(const ckpt_options *options, const char *path,
                                    const char *previous, ckpt_report **report);

/* What a save that was written in place means for the seal that it had. */
typedef enum {
    CKPT_SEAL_STANDS,          /* or there is none, or the save is not usable */
    CKPT_SEAL_OUTDATED,        /* remove it, or seal again with CKPT_SEAL_FORCE */
    CKPT_SEAL_PARTLY_OUTDATED, /* seal again, for the files that the save left alone */
} ckpt_seal_fate;

/*
 * Checks the save at `path` as if it lay at `final_path`, against the save before that. If the two
 * are the same, a seal that the save has outdated is disregarded. Otherwise as ckpt_check.
 */
CKPT_API ckpt_error ckpt_check_save_as(const ckpt_options *options, const char *path,
                                       const char *final_path, ckpt_seal_fate *fate,
                                       ckpt_report **report);

/* The path of the save against which that one is `shrunk`; NULL if it is not. */
CKPT_API const char *ckpt_report_fuller_save(const ckpt_report *report);

/* Whether, by their names, a save is `older` written again, or a later step of its series. */
CKPT_API bool ckpt_name_supersedes(const char *name, const char *older);

typedef struct ckpt_old_seal ckpt_old_seal;

/*
 * Finds what sealing left for the save at `path`, which may be gone. `options` may be NULL. On
 * CKPT_OK the caller owns `*old`, even if it has no files; otherwise this is CKPT_ERROR_MEMORY.
 */
CKPT_API ckpt_error ckpt_old_seal_find(const ckpt_options *options, const char *path,
                                       ckpt_old_seal **old);
CKPT_API void ckpt_old_seal_free(ckpt_old_seal *old);

/*
 * The seal, parity, signature and list of sums, in the order in which to remove them. One with a
 * remainder has lines about other files too, and is to be replaced by that text.
 */
CKPT_API const char *ckpt_old_seal_file(const ckpt_old_seal *old, size_t index);
CKPT_API const char *ckpt_old_seal_remainder(const ckpt_old_seal *old, size_t index);

/* What it was written with: the percentage of parity, and CKPT_SEAL_SUMS. */
CKPT_API unsigned ckpt_old_seal_parity(const ckpt_old_seal *old);
CKPT_API bool ckpt_old_seal_has_sums(const ckpt_old_seal *old);

/*
 * Watches a folder until the watcher or the progress callback, which is also called while nothing
 * happens, ends it: CKPT_OK or CKPT_ERROR_CANCELLED. The watcher runs on the calling thread.
 * CKPT_ERROR_ARGUMENT, after telling the watcher, if the folder cannot be read at the start.
 */
CKPT_API ckpt_error ckpt_watch(const ckpt_options *options, const char *folder,
                               ckpt_watcher *watcher, void *context);

/*
 * Whether a watch of the same CKPT_RULE_WATCH_NAME has told this verdict of the save as it is, to a
 * watcher that returned true.
 */
CKPT_API bool ckpt_report_is_repeat(const ckpt_report *report);

/* Sealing */

typedef struct ckpt_seal_options ckpt_seal_options;
typedef struct ckpt_sealing ckpt_sealing;

typedef enum {
    CKPT_SEAL_FAST,      /* record no SHA-256 */
    CKPT_SEAL_SUMS,      /* also write SHA256SUMS */
    CKPT_SEAL_FORCE,     /* do not hold the files against the seal that is being replaced */
    CKPT_SEAL_NO_PARITY, /* drop the parity that that seal has */
} ckpt_seal_flag_id;

/* No flag or key, and the parity of the seal that is replaced, as for 0 percent; NULL if memory is
 * short. */
CKPT_API ckpt_seal_options *ckpt_seal_options_new(void);
CKPT_API void ckpt_seal_options_free(ckpt_seal_options *options);

/* These return CKPT_ERROR_ARGUMENT for an unknown id, or more than 100 percent. */
CKPT_API ckpt_error ckpt_seal_options_set_flag(ckpt_seal_options *options, ckpt_seal_flag_id id,
                                               bool on);
CKPT_API ckpt_error ckpt_seal_options_set_parity(ckpt_seal_options *options, unsigned percent);

/* Signs with the private key in a PEM file. `password` may be NULL. Can fail with _MEMORY. */
CKPT_API ckpt_error ckpt_seal_options_set_key(ckpt_seal_options *options, const char *path,
                                              const char *password);

/*
 * Checks a local file, prefix or folder and, unless it is unusable, seals it. Either options may be
 * NULL. On CKPT_OK the caller owns `*sealing`, whether or not a seal was written; otherwise it is
 * NULL. CKPT_ERROR_ARGUMENT for CKPT_FLAG_QUICK, for CKPT_SEAL_FAST with sums or a key, and for
 * CKPT_SEAL_NO_PARITY with parity.
 */
CKPT_API ckpt_error ckpt_write_seal(const ckpt_options *options,
                                    const ckpt_seal_options *seal_options, const char *target,
                                    ckpt_sealing **sealing);
CKPT_API void ckpt_sealing_free(ckpt_sealing *sealing);

/* 0: sealed. 1: refused, because it is unusable. 2: it could not be checked or written. */
CKPT_API int ckpt_sealing_exit_status(const ckpt_sealing *sealing);

/* Why the status is not 0, as a sentence; otherwise NULL. */
CKPT_API const char *ckpt_sealing_failure(const ckpt_sealing *sealing);

/* Of the check, as things were before sealing. It is empty if the check never began. */
CKPT_API const ckpt_report *ckpt_sealing_report(const ckpt_sealing *sealing);

/* The paths that were written, the seal first. NULL past the end. */
CKPT_API const char *ckpt_sealing_output(const ckpt_sealing *sealing, size_t index);

/* The sealed files, as paths below the seal's folder, and their SHA-256 in hex or NULL. */
CKPT_API const char *ckpt_sealing_file(const ckpt_sealing *sealing, size_t index);
CKPT_API const char *ckpt_sealing_sha256(const ckpt_sealing *sealing, size_t index);

/* Of all those files together. */
CKPT_API uint64_t ckpt_sealing_size(const ckpt_sealing *sealing);

/* Uploading and downloading */

/* The files of a target on their way to a destination, and what became of each. */
typedef struct ckpt_transfer ckpt_transfer;
typedef struct ckpt_transfer_file ckpt_transfer_file;

typedef enum {
    CKPT_PUSH_FORCE = 1 << 0, /* replace objects that differ */
    /*
     * The same for a target that is one save, after copying the save that is there to a leftover's
     * name. Objects of that save which the target lacks are then removed. Only for ckpt_push.
     */
    CKPT_PUSH_KEEP = 1 << 1,
    /* Write nothing; files that would be sent stay pending. Only for ckpt_push. */
    CKPT_PUSH_DRY_RUN = 1 << 2,
} ckpt_push_flag;

typedef enum {
    CKPT_OUTCOME_PENDING,     /* it was neither sent nor compared */
    CKPT_OUTCOME_UPLOADED,    /* and confirmed */
    CKPT_OUTCOME_IDENTICAL,   /* it was there already */
    CKPT_OUTCOME_UNCONFIRMED, /* it is there with the right size, but the store has no checksum */
    CKPT_OUTCOME_LEFT,        /* it stays behind on purpose */
    CKPT_OUTCOME_MISSING,
    CKPT_OUTCOME_DIFFERENT,
    CKPT_OUTCOME_CHANGED, /* at its source, since the check */
    CKPT_OUTCOME_FAILED,
    CKPT_OUTCOME_DOWNLOADED,
    CKPT_OUTCOME_MENDED, /* a damaged copy was there */
} ckpt_transfer_outcome;

/* NULL past the last value. */
CKPT_API const char *ckpt_outcome_name(ckpt_transfer_outcome outcome);

/*
 * Checks a local target and, if it passes the gate, sends it to s3://, gs:// or a folder.
 * CKPT_FLAG_DEEP reads it back. `options` may be NULL. On CKPT_OK the caller owns `*transfer`,
 * whatever it says; otherwise this fails as ckpt_check does. CKPT_FLAG_QUICK is _ARGUMENT.
 */
CKPT_API ckpt_error ckpt_push(const ckpt_options *options, const char *target, const char *url,
                              unsigned flags, ckpt_transfer **transfer);

/*
 * Tests whether a push could write to `url`, and stores nothing. The exit status is 1 for a wrong
 * URL, settings or credentials, and 2 if the store does not answer. Otherwise as ckpt_push.
 */
CKPT_API ckpt_error ckpt_push_try(const ckpt_options *options, const char *url,
                                  ckpt_transfer **transfer);

typedef enum {
    CKPT_PULL_FORCE = 1 << 0,      /* set aside sound files that differ */
    CKPT_PULL_LATEST = 1 << 1,     /* the source is a run; bring only its newest usable save */
    CKPT_PULL_ALLOW_NONE = 1 << 2, /* with that: succeed without a path if it has never saved */
} ckpt_pull_flag;

/*
 * Copies a URL or a path into a local folder, checks it on the way, and gives the files their names
 * only if it is usable. It waits for other pulls into that folder. Otherwise as ckpt_push.
 */
CKPT_API ckpt_error ckpt_pull(const ckpt_options *options, const char *source, const char *folder,
                              unsigned flags, ckpt_transfer **transfer);

/* After a pull: the local path that a loader takes. NULL if nothing was brought. */
CKPT_API const char *ckpt_transfer_path(const ckpt_transfer *transfer);

/* The report and the path of each newer save that is not usable, the newest first; then NULL. */
CKPT_API const ckpt_report *ckpt_transfer_passed_over(const ckpt_transfer *transfer, size_t index,
                                                      const char **path);

/*
 * The gate alone, before an uploader of the caller's; that may run if the exit status is 0.
 * `destination` is a URL, a path or NULL. `options` outlives `*transfer`. Otherwise as ckpt_push.
 */
CKPT_API ckpt_error ckpt_gate(const ckpt_options *options, const char *target,
                              const char *destination, ckpt_transfer **transfer);

/*
 * After that uploader, once: fails the transfer if the target has changed, or if the destination
 * lacks its bytes. After CKPT_ERROR_MEMORY or _CANCELLED the transfer can only be freed.
 */
CKPT_API ckpt_error ckpt_gate_confirm(ckpt_transfer *transfer);

/*
 * Checks a local `original`, and holds the names, sizes and checksums of its files against `copy`,
 * a URL or a path. That is one more artifact of the report. Otherwise as ckpt_push.
 */
CKPT_API ckpt_error ckpt_compare(const ckpt_options *options, const char *copy,
                                 const char *original, ckpt_transfer **transfer);

/* As ckpt_watcher. `transfer` lasts for the call, and is NULL unless the save is usable. */
typedef bool ckpt_push_watcher(void *context, const char *path, const ckpt_report *report,
                               const ckpt_transfer *transfer);

/*
 * As ckpt_watch, and pushes each usable save before the watcher hears of it. One that could not be
 * sent comes again later. A URL that cannot be written to is told as a folder that cannot be read.
 */
CKPT_API ckpt_error ckpt_watch_and_push(const ckpt_options *options, const char *folder,
                                        const char *url, unsigned flags, ckpt_push_watcher *watcher,
                                        void *context);

CKPT_API void ckpt_transfer_free(ckpt_transfer *transfer);

/* 0: done. 1: refused by the gate, or the destination differs. 2: it could not finish. */
CKPT_API int ckpt_transfer_exit_status(const ckpt_transfer *transfer);

/* Why the status is not 0, as a sentence; otherwise NULL. */
CKPT_API const char *ckpt_transfer_failure(const ckpt_transfer *transfer);

/* Of the check. It is empty if that never began. */
CKPT_API const ckpt_report *ckpt_transfer_report(const ckpt_transfer *transfer);

/* The artifact of that report which stands for the copy, once one has been compared; or NULL. */
CKPT_API const ckpt_artifact *ckpt_transfer_copy(const ckpt_transfer *transfer);

/* The JSON Lines of the command: each file, the transfer, then the report. Fails as that does. */
CKPT_API ckpt_error ckpt_transfer_write_json(const ckpt_transfer *transfer, ckpt_writer *write,
                                             void *context);

/* In order of their paths. NULL past the end. The destination and the message may be NULL. */
CKPT_API const ckpt_transfer_file *ckpt_transfer_file_at(const ckpt_transfer *transfer,
                                                         size_t index);
CKPT_API const char *ckpt_transfer_file_path(const ckpt_transfer_file *file);
CKPT_API const char *ckpt_transfer_file_destination(const ckpt_transfer_file *file);
CKPT_API uint64_t ckpt_transfer_file_size(const ckpt_transfer_file *file);
CKPT_API ckpt_transfer_outcome ckpt_transfer_file_outcome(const ckpt_transfer_file *file);
CKPT_API const char *ckpt_transfer_file_message(const ckpt_transfer_file *file);

/* Comparing tensors */

typedef struct ckpt_diff ckpt_diff;
typedef struct ckpt_difference ckpt_difference;

typedef enum { CKPT_SIDE_A, CKPT_SIDE_B } ckpt_side;

typedef enum {
    CKPT_DIFFERENCE_VALUES,
    CKPT_DIFFERENCE_DTYPE,
    CKPT_DIFFERENCE_SHAPE,
    CKPT_DIFFERENCE_RENAMED,    /* the same tensor has another name */
    CKPT_DIFFERENCE_REMOVED,    /* only A has it */
    CKPT_DIFFERENCE_ADDED,      /* only B has it */
    CKPT_DIFFERENCE_UNCOMPARED, /* its elements could not be read on both sides */
} ckpt_difference_kind;

/* NULL past the last value. */
CKPT_API const char *ckpt_difference_name(ckpt_difference_kind kind);

/*
 * Compares the tensors of two targets, of any formats and in any stores. `options` may be NULL. On
 * CKPT_OK the caller owns `*diff`; otherwise this fails as ckpt_check does. CKPT_FLAG_QUICK and a
 * CKPT_RULE_PYTHON are _ARGUMENT.
 */
CKPT_API ckpt_error ckpt_diff_run(const ckpt_options *options, const char *a, const char *b,
                                  ckpt_diff **diff);
CKPT_API void ckpt_diff_free(ckpt_diff *diff);

/*
 * 0: the same. 1: different. 2: trouble, which the failure tells as a sentence; else that is NULL.
 */
CKPT_API int ckpt_diff_exit_status(const ckpt_diff *diff);
CKPT_API const char *ckpt_diff_failure(const ckpt_diff *diff);
CKPT_API uint64_t ckpt_diff_same_count(const ckpt_diff *diff);

/* Of the check of one side, which scanned no values. */
CKPT_API const ckpt_report *ckpt_diff_report(const ckpt_diff *diff, ckpt_side side);

/* The JSON Lines of the command. Fails as ckpt_report_write_json does. */
CKPT_API ckpt_error ckpt_diff_write_json(const ckpt_diff *diff, ckpt_writer *write, void *context);

/* NULL past the end. The tensor and its file are NULL on a side that lacks it. */
CKPT_API const ckpt_difference *ckpt_diff_difference(const ckpt_diff *diff, size_t index);
CKPT_API ckpt_difference_kind ckpt_difference_kind_of(const ckpt_difference *difference);
CKPT_API const ckpt_listing *ckpt_difference_tensor(const ckpt_difference *difference,
                                                    ckpt_side side);
CKPT_API const char *ckpt_difference_file(const ckpt_difference *difference, ckpt_side side);

/* Repair */

typedef struct ckpt_repair ckpt_repair;
typedef struct ckpt_repair_step ckpt_repair_step;

typedef enum {
    CKPT_REPAIR_FORCE = 1 << 0,     /* also change files that may be a newer save */
    CKPT_REPAIR_RECOMPILE = 1 << 1, /* rebuild broken caches; planning then runs Python */
    CKPT_REPAIR_NO_UNDO = 1 << 2,   /* leave no undo record behind */
    CKPT_REPAIR_UNDO = 1 << 3,      /* put back what earlier repairs of the target replaced */
    CKPT_REPAIR_ROLLBACK = 1 << 4,  /* point a run's pointers at its newest usable save */
    CKPT_REPAIR_DOWNLOAD = 1 << 5,  /* fetch from the origin; planning then may run git and pip */
} ckpt_repair_flag;

typedef enum {
    CKPT_ACTION_MEND,
    CKPT_ACTION_CREATE,
    CKPT_ACTION_REMOVE,
    CKPT_ACTION_HOLD,  /* the file may be a newer save: it takes CKPT_REPAIR_FORCE */
    CKPT_ACTION_LEAVE, /* it cannot be mended */
} ckpt_action;

/* NULL past the last value. */
CKPT_API const char *ckpt_action_name(ckpt_action action);

/*
 * Checks a target and works out how to mend it, changing nothing. `target` may be NULL if the
 * options have a CKPT_RULE_PYTHON. `copies` are other copies of it, or folders of wheels. `options`
 * may be NULL, and must otherwise outlive `*repair`. On CKPT_OK the caller owns `*repair`, which
 * keeps other repairs of the target out until it is freed; otherwise this fails as ckpt_check does.
 */
CKPT_API ckpt_error ckpt_repair_plan(const ckpt_options *options, const char *target,
                                     const char *const *copies, size_t copy_count, unsigned flags,
                                     ckpt_repair **repair);
CKPT_API void ckpt_repair_free(ckpt_repair *repair);

/*
 * Carries the plan out, once. False if it was stopped by trouble: the target is then no worse than
 * it was, and another repair finishes the job. Check the target again to learn what remains.
 */
CKPT_API bool ckpt_repair_apply(ckpt_repair *repair);

/* A sentence that says why there is no plan, or why it was not carried out; otherwise NULL. */
CKPT_API const char *ckpt_repair_trouble(const ckpt_repair *repair);

/* The check that the plan rests on. NULL if there was none, as for CKPT_REPAIR_UNDO. */
CKPT_API const ckpt_report *ckpt_repair_report(const ckpt_repair *repair);

/* The path of the undo record that ckpt_repair_apply left, or NULL. */
CKPT_API const char *ckpt_repair_undo_record(const ckpt_repair *repair);

/* One step for each file, in order of their paths. NULL past the end. */
CKPT_API const ckpt_repair_step *ckpt_repair_step_at(const ckpt_repair *repair, size_t index);
CKPT_API ckpt_action ckpt_repair_step_action(const ckpt_repair_step *step);
CKPT_API const char *ckpt_repair_step_file(const ckpt_repair_step *step);
CKPT_API const char *ckpt_repair_step_message(const ckpt_repair_step *step);

/* The steps as the JSON Lines of the command. Fails as ckpt_report_write_json does. */
CKPT_API ckpt_error ckpt_repair_write_json(const ckpt_repair *repair, ckpt_writer *write,
                                           void *context);

/* Salvage */

typedef struct ckpt_salvage ckpt_salvage;

/*
 * Writes what is intact of the one damaged artifact in `target` to `out`, a new file or prefix,
 * and checks it. With `copies`, folders that hold other copies, it first tries to complete a cut
 * file from them, which nothing can prove right. It changes nothing that exists, and with `dry_run`
 * writes nothing. `options` may be NULL. On CKPT_OK the caller owns `*salvage`, whatever it says;
 * otherwise this fails as ckpt_check does.
 */
CKPT_API ckpt_error ckpt_salvage_run(const ckpt_options *options, const char *target,
                                     const char *out, const char *const *copies, size_t copy_count,
                                     bool dry_run, ckpt_salvage **salvage);
CKPT_API void ckpt_salvage_free(ckpt_salvage *salvage);

/* 0: `out` was written, or would be. 1: nothing can be salvaged. 2: the work could not finish. */
CKPT_API int ckpt_salvage_exit_status(const ckpt_salvage *salvage);

/* One sentence: what was written, kept and lost, and whether it is unproven; or why nothing was. */
CKPT_API const char *ckpt_salvage_summary(const ckpt_salvage *salvage);

/* A tensor, or a stretch of records, that `out` lacks, and why. NULL past the end. */
CKPT_API const char *ckpt_salvage_loss(const ckpt_salvage *salvage, size_t index,
                                       const char **reason);

/* The JSON Lines of the command: each loss, then the outcome. Fails as ckpt_report_write_json. */
CKPT_API ckpt_error ckpt_salvage_write_json(const ckpt_salvage *salvage, ckpt_writer *write,
                                            void *context);

#ifdef __cplusplus
}
#endif

#endif
