/*
 * How a reader says what is wrong. A message is a clause in lower case with no full stop, and
 * names neither the file nor the item: reports put those in front.
 *
 * The engine does the rest for every format. It recognises placeholders, names causes, sums up
 * floods, looks again at live files, and applies --allow and --deny.
 */
#ifndef CKPT_READER_FINDING_H
#define CKPT_READER_FINDING_H

#include "ckptcheck.h"
#include "digest/crc.h"
#include "reader/input.h"

typedef struct {
    ckpt_entry *entry;  /* NULL for the artifact as a whole */
    const char *absent; /* a path below `entry` that does not exist */
    const char *item;   /* the tensor, member, module or record */
    uint64_t offset, length;
} ckpt_place;

static inline ckpt_place ckpt_over(ckpt_entry *file, uint64_t offset, uint64_t length)
{
    return (ckpt_place){.entry = file, .offset = offset, .length = length};
}

static inline ckpt_place ckpt_at(ckpt_entry *file, uint64_t offset)
{
    return ckpt_over(file, offset, CKPT_UNKNOWN);
}

static inline ckpt_place ckpt_in(ckpt_entry *entry)
{
    return ckpt_at(entry, CKPT_UNKNOWN);
}

static inline ckpt_place ckpt_absent(ckpt_entry *folder, const char *path)
{
    ckpt_place place = ckpt_in(folder);
    place.absent = path;
    return place;
}

static inline ckpt_place ckpt_item(ckpt_place place, const char *item)
{
    place.item = item;
    return place;
}

typedef struct ckpt_finding ckpt_finding;

/*
 * Records a finding with the code's usual severity; strings are copied. The result is only for
 * the functions below, which accept the NULL of a finding that was dropped.
 */
ckpt_finding *ckpt_flag(ckpt_job *job, ckpt_code code, ckpt_place place, const char *format, ...)
    CKPT_PRINTF(4, 5);

/*
 * The finding that a parser's fault amounts to; nothing if there is no fault. `item` may be NULL.
 */
ckpt_finding *ckpt_flag_fault(ckpt_job *job, ckpt_entry *file, const ckpt_fault *fault,
                              const char *item);

/* `checksum` for a CRC, not masked, over exactly the place's range. A flipped bit is then named. */
ckpt_finding *ckpt_flag_crc(ckpt_job *job, ckpt_place place, ckpt_crc_kind kind, uint32_t computed,
                            uint32_t stored);

/* The same for a finding with a message of its own, whose range ends where the CRC's bytes do. */
ckpt_finding *ckpt_blame_crc(ckpt_finding *finding, ckpt_crc_kind kind, uint32_t computed,
                             uint32_t stored);

/* For something that the real loader copes with. */
ckpt_finding *ckpt_lower(ckpt_finding *finding, ckpt_severity severity);

/* The next step. Words from files or paths enter a command only through ckpt_shell_quote. */
void ckpt_advise(ckpt_job *job, ckpt_finding *finding, const char *format, ...) CKPT_PRINTF(3, 4);

/* Gives that next step to every error so far about `file` (or any file, for NULL) that has none. */
void ckpt_advise_all(ckpt_job *job, const ckpt_entry *file, const char *format, ...)
    CKPT_PRINTF(3, 4);

/* Errors so far about `file` and what is embedded in it, or about anything for NULL. */
size_t ckpt_error_count(const ckpt_job *job, const ckpt_entry *file);

/*
 * Flags a Git LFS pointer or an error page, and says whether the file is one. Needed only where
 * such text would parse, since the engine tests every file that has an error.
 */
bool ckpt_reject_placeholder(ckpt_job *job, ckpt_entry *file);

#endif
