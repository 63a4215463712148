/* Zip archives for the readers of formats that are zips: members as findings, extents and files. */
#ifndef CKPT_COMMON_ZIP_MEMBERS_H
#define CKPT_COMMON_ZIP_MEMBERS_H

#include "reader/format.h"
#include "wire/zip.h"

/* For bids. These flag nothing, and read no more than the head unless the file starts as a zip. */

/* Whether the file starts with a local header, or is an archive without members. */
bool ckpt_zip_has_magic(ckpt_job *job, ckpt_entry *file);

/* The name in the first local header, from the head alone; NULL if there is none. */
const char *ckpt_zip_first_name(ckpt_job *job, ckpt_entry *file);

/* The names in the directory. For a cut zip, those that its local headers lead to. */
ckpt_strings ckpt_zip_names(ckpt_job *job, ckpt_entry *file);

/* For descriptions. All memory is scratch memory. */

typedef enum {
    /* The loader skips bytes before the archive, as Python's zipfile does: they only warn. */
    CKPT_ZIP_MAY_SHIFT = 1 << 0,
    /* Flag nothing for a zip without an end record: the caller can tell more about the cut. */
    CKPT_ZIP_OWN_CUT = 1 << 1,
} ckpt_zip_option;

typedef struct {
    ckpt_entry *file;
    CKPT_LIST(ckpt_zip_member) members; /* in the directory's order, folder entries too */
    bool is_cut;                        /* there is no end record */
    ckpt_map by_name;
    bool *has_extent; /* for each member */
} ckpt_zip;

/*
 * Reads the directory and holds each member against its local header. Flags cuts, shifted offsets,
 * trailing bytes, overlaps, encryption and unknown methods. False if there is no usable directory.
 */
CKPT_MUST_USE bool ckpt_zip_open(ckpt_job *job, ckpt_entry *file, unsigned options, ckpt_zip *zip);

/* The usual finding for a zip without an end record. It names the member at the cut if it can. */
ckpt_finding *ckpt_zip_flag_cut(ckpt_job *job, ckpt_entry *file);

/* The last member of that name, or NULL. */
const ckpt_zip_member *ckpt_zip_find(const ckpt_zip *zip, const char *name);

/* False for NULL, and for a member whose data cannot be had, which ckpt_zip_open has flagged. */
static inline bool ckpt_zip_is_readable(const ckpt_zip_member *member)
{
    return member && member->data_offset != CKPT_UNKNOWN && !(member->flags & CKPT_ZIP_ENCRYPTED) &&
           (member->method == CKPT_ZIP_STORED || member->method == CKPT_ZIP_DEFLATED);
}

/*
 * The member's extent with its CRC-32, codec and name as `item`, to complete and pass to
 * ckpt_add_extent. That ignores it if the member is not readable.
 */
ckpt_extent ckpt_zip_extent(ckpt_zip *zip, const ckpt_zip_member *member);

/* Adds the extent of every member that ckpt_zip_extent was not asked for. */
void ckpt_zip_add_rest(ckpt_job *job, ckpt_zip *zip);

/*
 * The member as a file of its own; a deflated one is held in memory. NULL if it is not readable.
 * This does not check its CRC, so it still needs its extent.
 */
ckpt_entry *ckpt_zip_entry(ckpt_job *job, const ckpt_zip *zip, const ckpt_zip_member *member);

/* Up to `size` first bytes of the member; fewer if it is shorter or broken. It flags nothing. */
ckpt_bytes ckpt_zip_head(ckpt_job *job, const ckpt_zip *zip, const ckpt_zip_member *member,
                         size_t size);

#endif
