/*
 * HDF5, as Keras and h5py write it:
 * https://support.hdfgroup.org/documentation/hdf5/latest/_f_m_t3.html
 *
 * A superblock (versions 0 to 3) gives the file's length and the root group. Groups lead by links
 * to object headers, and a dataset's header says where its elements lie: in the header, in one run,
 * or in chunks. The parts of the format are read in hdf5/, and Keras's use of it in layout.c.
 *
 * By default nothing in a file has a checksum. Every cut shows, and so does most damage to the
 * structures, but changed elements do not unless their chunks have Fletcher-32 or deflate.
 */
#include "formats.h"
#include "keras/hdf5/superblock.h"
#include "keras/layout.h"

/* A sound file has each structure read once, and each name in it a few times. */
enum { READS_PER_BYTE = 8 };

static bool is_first_part(ckpt_job *job, ckpt_entry *file)
{
    ckpt_fault ignored = {0};
    ckpt_h5_superblock superblock;
    return ckpt_is_file(file) && !ckpt_h5_read_superblock(job, file, &ignored, &superblock) &&
           superblock.has_parts;
}

/* Only the first part has a signature: "NAME-m.h5" of a split file, "NAME0.h5" of a family. */
static bool is_later_part(ckpt_job *job, const ckpt_entry *file)
{
    const char *name = file->name, *suffix = strrchr(name, '.');
    int end = suffix ? (int)(suffix - name) : 0, start = end;
    if (ckpt_text_ends(name, "-r.h5"))
        return is_first_part(job, ckpt_childf(job, file->parent, "%.*sm.h5", end - 1, name));
    while (start > 0 && name[start - 1] >= '0' && name[start - 1] <= '9')
        start--;
    if (start == end)
        return false;
    return is_first_part(job, ckpt_childf(job, file->parent, "%.*s0%s", start, name, suffix)) ||
           is_first_part(job, ckpt_childf(job, file->parent, "%.*s%0*d%s", start, name, end - start,
                                          0, suffix));
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    static const char *const names[] = {"*.h5", "*.hdf5", NULL};
    if (ckpt_bytes_starts(ckpt_head(job, entry), CKPT_H5_SIGNATURE))
        return (ckpt_bid){CKPT_BID_MAGIC};
    /* Under other names, what looks like a user block is rather the header of a tar member. */
    bool is_promised = ckpt_text_matches_any(entry->name, names);
    if ((is_promised || ckpt_text_ends(entry->name, ".keras")) &&
        ckpt_h5_find_superblock(job, entry) != CKPT_UNKNOWN)
        return (ckpt_bid){CKPT_BID_LIKELY};
    return (ckpt_bid){is_promised && !is_later_part(job, entry) ? CKPT_BID_NAME : CKPT_BID_NONE};
}

/* False if the extension says that the file's structures are not where their addresses point. */
static bool is_self_contained(ckpt_h5 *h5, const ckpt_h5_superblock *superblock)
{
    ckpt_h5_header header;
    if (superblock->extension == CKPT_H5_UNDEFINED ||
        !ckpt_h5_read_header(h5, superblock->extension, &header)) {
        ckpt_h5_settle(h5, NULL);
        return true;
    }
    if (!ckpt_h5_find_message(&header, CKPT_H5_DRIVER_INFO) &&
        !ckpt_h5_find_message(&header, CKPT_H5_CACHE_IMAGE))
        return true;
    ckpt_flag(h5->job, CKPT_UNSUPPORTED, ckpt_at(h5->entry, h5->base + superblock->extension),
              "it is spread over several files, or keeps its structures in a cache image");
    return false;
}

/* The library reads the first of two files in a row, which need not be the one that was meant. */
static bool starts_again(ckpt_job *job, ckpt_entry *file, const ckpt_h5_superblock *superblock)
{
    ckpt_bytes next, signature = CKPT_H5_SIGNATURE;
    uint64_t offset = superblock->end + superblock->offset;
    return ckpt_fits(offset, signature.size, file->stat.size) &&
           ckpt_load(job, file, offset, signature.size, &next) && ckpt_bytes_equal(next, signature);
}

static void check_length(ckpt_job *job, ckpt_entry *file, const ckpt_h5_superblock *superblock)
{
    uint64_t size = file->stat.size;
    if (size < superblock->end) /* one finding then gives both the length and the lost datasets */
        ckpt_add_extent(job, &(ckpt_extent){file, size, superblock->end - size});
    else if (superblock->end && size > superblock->end && !superblock->is_open)
        ckpt_flag(job, starts_again(job, file, superblock) ? CKPT_MALFORMED : CKPT_TRAILING,
                  ckpt_over(file, superblock->end, size - superblock->end),
                  "it goes on for %s after the end that its superblock gives",
                  ckpt_size_text(size - superblock->end).text);
}

static void flag_open(ckpt_job *job, ckpt_entry *file, const ckpt_h5_superblock *superblock)
{
    bool is_broken = ckpt_error_count(job, file) || file->stat.size < superblock->end;
    ckpt_finding *finding = ckpt_flag(
        job, CKPT_UNFINISHED, ckpt_at(file, superblock->offset), "its writer has not closed it, %s",
        is_broken ? "and has not written all of its structures" : "so more may have been to come");
    if (is_broken)
        return;
    if (!superblock->is_locked)
        ckpt_lower(finding, CKPT_WARNING);
    else if (!file->is_embedded)
        ckpt_advise(job, finding, "once no program is writing it, unlock it with: h5clear -s %s",
                    ckpt_shell_path(ckpt_scratch(job), ckpt_path_of(job, file)));
}

/* Returns false if the file turns out to hold something other than a model's weights. */
static bool read_contents(ckpt_h5 *h5, const ckpt_h5_superblock *superblock)
{
    ckpt_job *job = h5->job;
    if (!is_self_contained(h5, superblock))
        return false;
    const ckpt_h5_object *root = ckpt_h5_walk(h5, superblock->root);
    if (!root)
        return false;
    ckpt_h5_flag_overlaps(h5);
    check_length(job, h5->entry, superblock);
    if (h5->is_keras) {
        ckpt_keras_declare(job, root);
        if (!ckpt_error_count(job, h5->entry) && h5->entry->stat.size >= h5->end)
            ckpt_keras_check_layout(h5, root);
    }
    if (superblock->is_open)
        flag_open(job, h5->entry, superblock);
    if (h5->hides_payload)
        ckpt_declare_unproven(job, h5->entry);
    return h5->is_keras || !root->is_known;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    ckpt_take(job, file, CKPT_ROLE_DATA);
    ckpt_h5 h5 = {.job = job, .entry = file};
    ckpt_h5_superblock superblock;
    if (!ckpt_h5_read_superblock(job, file, &h5.fault, &superblock)) {
        ckpt_flag_fault(job, file, &h5.fault, NULL);
        check_length(job, file, &superblock);
        ckpt_declare_save(job, NULL);
        return;
    }
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, ckpt_scratch(job));
    h5.arena = &arena;
    h5.source = ckpt_open(job, file, &h5.fault);
    h5.base = h5.object_offset = superblock.offset;
    h5.end = superblock.end;
    h5.allowance = READS_PER_BYTE * file->stat.size;
    if (read_contents(&h5, &superblock))
        ckpt_declare_save(job, NULL);
    ckpt_arena_release(&arena);
}

const ckpt_format ckpt_format_hdf5 = {
    .name = "hdf5",
    .title = "HDF5 file",
    .stage = CKPT_STAGE_FILE,
    .may_hold_data = true,
    .bid = bid,
    .describe = describe,
};
