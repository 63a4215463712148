/* Telling the folders of the Hugging Face cache, and of a download into a local folder. */
#ifndef CKPT_COMMON_HUB_FOLDERS_H
#define CKPT_COMMON_HUB_FOLDERS_H

#include "reader/format.h"

typedef struct {
    const char *prefix; /* of its folder in a cache */
    const char *option; /* that `hf download` needs for it */
} ckpt_hub_repository_kind;

/* By the folder's name; NULL if that tells nothing. */
const ckpt_hub_repository_kind *ckpt_hub_kind_of(const ckpt_entry *folder);

/* Whether this is one repository's folder in a cache, such as models--ORG--NAME. */
bool ckpt_hub_is_repository(ckpt_job *job, ckpt_entry *folder);

/* The folder of records that a download into `folder` leaves there, or NULL. */
ckpt_entry *ckpt_hub_local_records(ckpt_job *job, ckpt_entry *folder);

/* Where a folder lies in a download. */
typedef struct {
    ckpt_entry *root;    /* the snapshot, or the local folder */
    const char *path;    /* from there */
    ckpt_entry *records; /* of this folder's files; NULL in a snapshot */
} ckpt_hub_location;

bool ckpt_hub_locate(ckpt_job *job, ckpt_entry *folder, ckpt_hub_location *found);

/* Whether the folder's files came from the Hub, where fetching only some of them is usual. */
bool ckpt_hub_is_download(ckpt_job *job, ckpt_entry *folder);

#endif
