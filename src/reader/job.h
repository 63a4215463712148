/* The inside of a job: one artifact while it is being checked. Readers never include this. */
#ifndef CKPT_READER_JOB_H
#define CKPT_READER_JOB_H

#include "digest/values.h"
#include "reader/cause.h"
#include "reader/format.h"
#include "reader/rehearsal.h"

struct ckpt_finding {
    ckpt_code code;
    ckpt_severity severity;
    bool is_allowed, is_denied;
    bool has_own_next;
    bool is_in_weights; /* of `modified`: its file holds tensors */
    ckpt_cause cause;
    const char *file, *item, *message, *next;
    uint64_t offset, length;

    /* Only while the job lasts. */
    ckpt_job *job;
    ckpt_entry *entry;
    const char *absent;
    ckpt_crc_kind crc_kind; /* of a mismatch over exactly `offset` and `length` */
    uint32_t crc_difference;
    const struct ckpt_slot *slot; /* whose checksum did not match */
};

typedef CKPT_LIST(ckpt_finding *) ckpt_findings;

/* A file or folder of the artifact. */
typedef struct {
    ckpt_entry *entry;
    ckpt_role role;
    bool declared_proven, declared_unproven;
    bool is_incidental; /* it was taken only for lying in a folder to which an inner link leads */
    bool has_embedded_crc;           /* so the CRC32C of a block may be the same in every save */
    bool is_downloaded, is_deferred; /* what ckpt_may_download has answered */
    bool is_covered;                 /* after the scan: checksums matched all of its payload */
} ckpt_member;

/* What a tensor is for, which decides how grave its values are. */
typedef enum {
    CKPT_USE_WEIGHT,
    CKPT_USE_ADAPTER, /* the part of an adapter that is zero until it is trained */
    CKPT_USE_STATE,   /* of an optimizer or the like: it may be all zero */
    CKPT_USE_DATA,    /* any value may be meant */
} ckpt_use;

/* A tensor, and what the scan learns of it. */
typedef struct {
    ckpt_tensor tensor;
    ckpt_bad_values *bad_values; /* NULL if it has none */
    ckpt_value_stats *stats;     /* NULL unless they are asked for */
    uint64_t blank_size;         /* stored bytes, in pieces with only zeros and denormals */
    uint64_t scanned_size;       /* these two are set by ckpt_classify_tensors */
    ckpt_use use;
    bool may_be_data; /* by its format */
    bool has_extents, is_uncovered, is_lost, is_damaged, is_unread, is_flagged;
    struct ckpt_print_state *print; /* see box.c */
} ckpt_tensor_state;

typedef enum {
    CKPT_SLOT_WAITING,
    CKPT_SLOT_READ,    /* all of it arrived; its checksums are yet to be compared */
    CKPT_SLOT_DAMAGED, /* lost, undecodable or mismatched */
    CKPT_SLOT_UNREAD,
} ckpt_slot_state;

/* An extent, where it really lies, and what the scan makes of it. */
typedef struct ckpt_slot {
    ckpt_extent extent;
    uint64_t offset, size; /* in the member; the size is 0 for bytes in `memory` */
    const uint8_t *memory; /* the extent's bytes, if they were unpacked */
    const ckpt_expectation *expected;
    uint8_t *hash;
    uint32_t member, sequence;
    _Atomic uint32_t crc;
    _Atomic uint8_t state; /* ckpt_slot_state */
    bool is_proven;        /* by checksums of its own */
    bool is_covered;       /* by those, or by an extent around it */
    bool is_spared;        /* the scan leaves it waiting */
    bool is_folded;        /* into the CRC of its file; see engine/remote */
} ckpt_slot;

static inline uint64_t ckpt_slot_end(const ckpt_slot *slot)
{
    return slot->offset + slot->size;
}

/* One bid, description or judgement in progress. */
typedef struct ckpt_frame {
    struct ckpt_frame *outer;
    const ckpt_format *format;
    const ckpt_entry *entry;
    ckpt_arena scratch;
    struct ckpt_cached_range {
        const ckpt_entry *file;
        ckpt_bytes bytes;
    } head, tail;
} ckpt_frame;

/* What the jobs of one check share, and how they reach the engine. */
typedef struct ckpt_shared {
    ckpt_settings settings;
    const ckpt_heap *heap;
    bool wants_boxes;
    bool reads_payload;               /* all that nothing proves, and through the page cache */
    _Atomic uint64_t prefetched_size; /* what the jobs hold of that kind */
    _Atomic uint64_t bytes_read;
    enum { CKPT_DOWNLOADS_UNLIMITED, CKPT_DOWNLOADS_LIMITED, CKPT_DOWNLOADS_COUNTED } downloads;
    _Atomic uint64_t download_size; /* of the files that ckpt_may_download was asked about */
    const ckpt_format *const
        *formats; /* all, in the order that settles equal bids; ends with NULL */
    bool (*goes_on)(struct ckpt_shared *shared); /* false once the check is cancelled */
    void (*mount)(ckpt_job *job, ckpt_entry *file, const ckpt_store *store);
} ckpt_shared;

enum { CKPT_OPEN_FILES = 2 };

struct ckpt_job {
    ckpt_shared *shared;
    struct ckpt_survey *survey; /* the engine's */
    unsigned depth;             /* of archives around it */
    const ckpt_format *format;
    ckpt_subject subject;

    ckpt_arena lasting;
    ckpt_frame *frame;
    unsigned include_depth;
    pthread_mutex_t lock; /* during the scan, over `lasting`, the findings and the tensors */
    struct ckpt_open_file {
        const ckpt_entry *file;
        ckpt_handle handle;
    } open[CKPT_OPEN_FILES]; /* the last used first */
    ckpt_pace pace;
    ckpt_prefetched prefetched;
    bool may_rehearse;
    bool has_mount;            /* through which other threads read what it has prefetched */
    ckpt_rehearsal *rehearsal; /* NULL in a real job; in any other, nothing may have an effect */

    CKPT_LIST(ckpt_member) members;
    ckpt_map member_index; /* by address, for all but the first few */
    CKPT_LIST(ckpt_tensor_state *) tensors;
    CKPT_LIST(ckpt_slot) slots;
    CKPT_LIST(const ckpt_expectation *) expectations; /* that this record holds */
    ckpt_findings findings;
    ckpt_map error_counts; /* by an entry's address; 0 for all */

    const char *title, *writer, *advice, *save_name, *load_suffix;
    const char *absent_marker; /* see ckpt_declare_gcs_marker */
    uint64_t count, step;
    bool has_proof;   /* some checksum has matched */
    bool is_outside;  /* a record that lies outside the targets */
    bool is_replayed; /* its scan was done earlier, by the parts of a split check */
    ckpt_save_kind save_kind;
    bool is_scanning, was_interrupted, is_disowned, is_classified;
};

void ckpt_job_init(ckpt_job *job, ckpt_shared *shared);
void ckpt_job_release(ckpt_job *job);
void ckpt_job_close_files(ckpt_job *job);

void ckpt_frame_enter(ckpt_job *job, ckpt_frame *frame);
void ckpt_frame_leave(ckpt_job *job);

/* Records a failed call to the store; 0 stands for a file that has become shorter. */
void ckpt_job_fail(ckpt_job *job, ckpt_entry *entry, int error);

/* Takes over the failure of an arena that is not the job's, from any thread. */
void ckpt_job_inherit_failure(ckpt_job *job, ckpt_arena_state state);

/* NULL if the artifact does not have the entry. Valid until the next member is added. */
ckpt_member *ckpt_job_member(const ckpt_job *job, const ckpt_entry *entry);

/* The same, adding the entry as data if need be. NULL on failure. */
ckpt_member *ckpt_job_admit(ckpt_job *job, ckpt_entry *entry);

/* Adds the extent through which an expectation is checked. */
void ckpt_job_adopt(ckpt_job *job, const ckpt_expectation *expectation);

/* The stored file that holds an entry, however deeply that is embedded. */
static inline ckpt_entry *ckpt_stored_file(ckpt_entry *entry)
{
    while (entry && entry->is_embedded)
        entry = entry->parent;
    return entry;
}

/* The entry that has the bytes, stored or unpacked, with `offset` moved into it. */
static inline ckpt_entry *ckpt_holder(ckpt_entry *entry, uint64_t *offset)
{
    for (; entry->is_embedded && !entry->unpacked; entry = entry->parent)
        *offset += entry->embedded_offset;
    return entry;
}

/* Tensors are handed to readers as constants, and each is the start of its state. */
static inline ckpt_tensor_state *ckpt_tensor_state_of(const ckpt_tensor *tensor)
{
    return (ckpt_tensor_state *)tensor;
}

static inline const char *ckpt_extent_item(const ckpt_extent *extent)
{
    return extent->item || !extent->tensor ? extent->item : extent->tensor->name;
}

static inline ckpt_place ckpt_extent_place(const ckpt_extent *extent)
{
    return ckpt_item(ckpt_over(extent->file, extent->offset, extent->size),
                     ckpt_extent_item(extent));
}

/* The usual severity of a code, and the usual next step after it, which may be NULL. */
ckpt_severity ckpt_code_severity(ckpt_code code);
bool ckpt_code_spoils(ckpt_code code);
const char *ckpt_code_remedy(ckpt_code code);

/* Removes the findings for which `test` holds. */
void ckpt_job_drop_findings(ckpt_job *job, bool (*test)(const ckpt_finding *, const void *),
                            const void *context);

/* One such test: an error about that entry or what is embedded in it; about anything for NULL. */
bool ckpt_finding_is_error_in(const ckpt_finding *finding, const void *file);

/* Flags an entry that ought to be a regular file and is something else. */
void ckpt_flag_not_a_file(ckpt_job *job, ckpt_entry *entry);

#endif
