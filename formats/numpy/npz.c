/*
 * NumPy's .npz: a zip of NAME.npy members (see npy.c), stored or deflated, each with a CRC-32.
 *
 * Nothing lists the arrays, so a save that was interrupted between two of them cannot be detected.
 */
#include "common/numpy_array.h"
#include "common/zip_members.h"
#include "formats.h"

static bool holds_only_arrays(ckpt_job *job, ckpt_entry *file)
{
    const char *first = ckpt_zip_first_name(job, file);
    if (!first || !ckpt_text_ends(first, ".npy"))
        return false;
    ckpt_strings names = ckpt_zip_names(job, file);
    CKPT_EACH (name, &names)
        if (!ckpt_text_ends(*name, ".npy"))
            return false;
    return true;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *file)
{
    if (ckpt_text_ends(file->name, ".npz"))
        return (ckpt_bid){ckpt_zip_has_magic(job, file) ? CKPT_BID_LIKELY : CKPT_BID_NAME};
    bool is_ours = !ckpt_text_ends(file->name, ".zip") && holds_only_arrays(job, file);
    return (ckpt_bid){is_ours ? CKPT_BID_MAGIC : CKPT_BID_NONE};
}

/* Empty unless the member is an array. np.load returns any other member as bytes. */
static ckpt_bytes load_header(ckpt_job *job, const ckpt_zip *zip, const ckpt_zip_member *member)
{
    enum { USUAL_SIZE = 128 };
    ckpt_bytes head = ckpt_zip_head(job, zip, member, USUAL_SIZE);
    if (!ckpt_bytes_starts(head, CKPT_LITERAL(CKPT_NPY_MAGIC)))
        return (ckpt_bytes){0};
    uint64_t size = ckpt_npy_header_size(head);
    return size > head.size ? ckpt_zip_head(job, zip, member, size) : head;
}

static void check_size(ckpt_job *job, const ckpt_extent *extent, const ckpt_npy_header *header,
                       const char *name)
{
    uint64_t size = extent->decoded_size - header->header_size;
    if (size != header->data_size)
        ckpt_flag(job, size < header->data_size ? CKPT_TRUNCATED : CKPT_TRAILING,
                  ckpt_item(ckpt_over(extent->file, extent->offset, extent->size), name),
                  "its shape needs %" PRIu64 " bytes, and its member holds %" PRIu64,
                  header->data_size, size);
}

static void describe_member(ckpt_job *job, ckpt_zip *zip, const ckpt_zip_member *member)
{
    ckpt_bytes stem = ckpt_bytes_of(member->name);
    stem.size -= ckpt_text_ends(member->name, ".npy") ? strlen(".npy") : 0;
    const char *name = ckpt_arena_text(ckpt_scratch(job), stem);
    ckpt_bytes head = load_header(job, zip, member);
    if (head.size == 0) {
        if (ckpt_text_ends(member->name, ".npy") && ckpt_zip_is_readable(member))
            ckpt_flag(job, member->size ? CKPT_MALFORMED : CKPT_TRUNCATED,
                      ckpt_item(ckpt_at(zip->file, member->data_offset), name),
                      "expected its member to start with the magic of a NumPy array");
        return;
    }
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(head, 0, &fault);
    ckpt_npy_header header;
    if (!ckpt_npy_take_header(&cursor, &header)) {
        fault.offset = member->data_offset;
        ckpt_flag_fault(job, zip->file, &fault, name);
        return;
    }
    ckpt_extent extent = ckpt_zip_extent(zip, member);
    if (header.has_objects)
        header.data_size = member->size - header.header_size;
    check_size(job, &extent, &header, name);
    extent.tensor = ckpt_npy_add_tensor(job, &header, name);
    extent.item = NULL;
    extent.header_size = (uint32_t)header.header_size;
    extent.is_opaque = header.has_objects || member->size - header.header_size != header.data_size;
    ckpt_npy_add_extent(job, &header, extent);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_zip zip;
    if (!ckpt_zip_open(job, subject->entry, CKPT_ZIP_MAY_SHIFT, &zip))
        return;
    CKPT_EACH (member, &zip.members)
        describe_member(job, &zip, member);
    ckpt_zip_add_rest(job, &zip);
}

const ckpt_format ckpt_format_npz = {
    .name = "npz",
    .title = "NumPy archive",
    .unit = "array",
    .stage = CKPT_STAGE_FILE,
    .may_hold_data = true,
    .bid = bid,
    .describe = describe,
};
