/* What the readers of this family share, besides the contents of a pickle. */
#ifndef CKPT_TORCH_TORCH_H
#define CKPT_TORCH_TORCH_H

#include "common/zip_members.h"
#include "torch/contents.h"

/* names.c */

/* Whether the name promises a torch file, and the content shows no other use of that name. */
bool ckpt_torch_is_promised(ckpt_job *job, ckpt_entry *file);

/* Whether it is text that such a name may rightly hold, or else an error page or an LFS pointer. */
bool ckpt_torch_is_other_text(ckpt_job *job, ckpt_entry *file);

/* legacy.c */

bool ckpt_torch_has_legacy_magic(ckpt_bytes head);

/* Takes the three pickles that precede the object's. */
CKPT_MUST_USE bool ckpt_torch_take_legacy_header(ckpt_cursor *cursor, ckpt_arena *arena);

/*
 * Takes a whole legacy save and gives its storages their extents. False after a finding, or if
 * those extents pass the end of the file.
 */
CKPT_MUST_USE bool ckpt_torch_take_legacy(ckpt_job *job, ckpt_entry *file, ckpt_cursor *cursor,
                                          ckpt_torch_contents *contents);

/* zip.c */

/* The folder that holds every member, with its slash, from any member's name. */
const char *ckpt_torch_root_of(ckpt_arena *arena, const char *name);

/* The pickled object of a torch file, in scratch memory; NULL, and no finding, on a fault. */
const ckpt_pickle *ckpt_torch_peek(ckpt_job *job, ckpt_entry *file);

/* A CRC of 0 over any bytes means that the writer computed none. */
static inline ckpt_crc_kind ckpt_torch_crc_kind(const ckpt_zip_member *member)
{
    return member->crc == 0 && member->size ? CKPT_CRC_NONE : CKPT_CRC32;
}

/* ckpt_zip_extent with that rule applied. */
ckpt_extent ckpt_torch_extent(ckpt_zip *zip, const ckpt_zip_member *member);

/* For a member that a sound zip lacks. `item` may be NULL. */
void ckpt_torch_flag_absent(ckpt_job *job, ckpt_entry *file, const char *item, const char *member);

/* cut.c: describes a zip that has no directory, from its pickle and its local headers. */
void ckpt_torch_describe_cut(ckpt_job *job, ckpt_entry *file);

/* export.c: declares the weights of a torch.export archive. */
void ckpt_torch_describe_export(ckpt_job *job, ckpt_zip *zip);

/* dcp.c */

/* By its name: the one of the whole save, or a rank's own. */
bool ckpt_dcp_is_metadata(const ckpt_entry *file);

bool ckpt_dcp_is_folder(ckpt_job *job, ckpt_entry *folder);

/* Returns the dict of what the save holds, by name, or NULL if it has no readable metadata. */
const ckpt_pickle *ckpt_dcp_describe(ckpt_job *job, ckpt_entry *folder);

/* dcp_range.c */

/* What `.metadata` says of one range of a data file. */
typedef struct {
    ckpt_extent extent;  /* over the whole range, with its tensor or its item */
    uint64_t chunk_size; /* of the tensor's elements in it, or CKPT_UNKNOWN */
    bool is_transformed;
    const uint64_t *origin; /* of the chunk in its tensor; NULL if that is not known */
} ckpt_dcp_range;

/* Adds the extents of the zip in a range, or just the range if it holds none. */
void ckpt_dcp_describe_range(ckpt_job *job, const ckpt_dcp_range *range);

#endif
