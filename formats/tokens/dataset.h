/* A folder of shards that an index.json lists, as MDS and litdata both have it. */
#ifndef CKPT_TOKENS_DATASET_H
#define CKPT_TOKENS_DATASET_H

#include "reader/format.h"

#define CKPT_DATASET_INDEX "index.json"
#define CKPT_DATASET_REMEDY                                                                        \
    "fetch the faulty files again, from the same save as index.json, or write them again"

typedef struct ckpt_dataset ckpt_dataset;

typedef struct {
    const char *list_key;     /* in the index */
    const char *shard_prefix; /* of the names that the writer gives */
    bool (*is_shard_name)(const char *name);
    bool (*shows_index)(ckpt_bytes head);

    /* For a folder whose index does not tell; NULL if the name of a shard is telling enough. */
    bool (*shows_shard)(ckpt_job *job, ckpt_entry *file);

    /* Sees `settings` before any shard. False, after a finding or a disowning, ends it there. */
    bool (*begin)(ckpt_dataset *dataset);

    /* False if the entry lacks something that the loader needs. */
    bool (*describe_shard)(ckpt_dataset *dataset, const ckpt_json *shard);
} ckpt_dataset_kind;

struct ckpt_dataset {
    const ckpt_dataset_kind *kind;
    ckpt_job *job;
    ckpt_entry *folder, *index;
    const ckpt_json *settings; /* the index without its list */
    void *context;             /* the kind's */
    ckpt_arena *arena;         /* released after each shard */
    uint64_t sample_count;     /* which the kind adds to */
    bool is_cache;             /* so any shard may be absent */
    bool has_foreign_shards;   /* they are artifacts of their own, and are not taken */
    bool is_whole;             /* otherwise the user asked for some of its shards only */
    bool is_download;
    ckpt_map seen;      /* files, by their address */
    uint32_t entry_crc; /* of what the index says of the current shard */
    struct ckpt_merged_indexes *merged;
};

/* The first is for a format of folders, and the second for one that gets their files as targets. */
ckpt_bid ckpt_dataset_bid_folder(ckpt_job *job, ckpt_entry *folder, const ckpt_dataset_kind *kind);
ckpt_bid ckpt_dataset_bid_file(ckpt_job *job, ckpt_entry *file, const ckpt_dataset_kind *kind);

/* For the subject of either. */
void ckpt_dataset_describe(ckpt_job *job, const ckpt_subject *subject,
                           const ckpt_dataset_kind *kind);

/* Loaders unpack a shard and delete the packed file, so either will do. NULL needs no check. */
typedef struct {
    ckpt_entry *packed, *plain;
} ckpt_shard_files;

/* Takes one shard's files, or flags their absence. `packed_path` may be NULL. */
ckpt_shard_files ckpt_dataset_find(ckpt_dataset *dataset, const char *packed_path,
                                   const char *plain_path);

/* Whether the file has the size that the index says; it is flagged if not. */
bool ckpt_dataset_check_size(const ckpt_dataset *dataset, ckpt_entry *file, uint64_t size);

#endif
