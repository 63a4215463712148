/*
 * NumPy's .npy, versions 1.0 to 3.0: a header (see common/numpy_array.c) and the elements, or a
 * pickle if they are objects. Several arrays may follow each other.
 *
 * There is no checksum: changed values cannot be detected.
 */
#include "common/numpy_array.h"
#include "formats.h"
#include "wire/pickle.h"

static ckpt_bid bid(ckpt_job *job, ckpt_entry *file)
{
    if (ckpt_bytes_starts(ckpt_head(job, file), CKPT_LITERAL(CKPT_NPY_MAGIC)))
        return (ckpt_bid){CKPT_BID_MAGIC};
    return (ckpt_bid){ckpt_text_ends(file->name, ".npy") ? CKPT_BID_NAME : CKPT_BID_NONE};
}

static bool skip_pickle(ckpt_job *job, ckpt_cursor *cursor)
{
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, ckpt_scratch(job));
    bool parsed = ckpt_pickle_parse(cursor, &arena, &(ckpt_unpickling){0});
    ckpt_arena_release(&arena);
    return parsed;
}

/* False after a finding, or if the extent passes the end of the file. */
static bool take_array(ckpt_job *job, ckpt_entry *file, ckpt_cursor *cursor, const char *name)
{
    ckpt_npy_header header;
    bool parsed = ckpt_npy_take_header(cursor, &header);
    uint64_t offset = cursor->offset;
    if (!parsed || (header.has_objects && !skip_pickle(job, cursor))) {
        ckpt_flag_fault(job, file, cursor->fault, NULL);
        return false;
    }
    if (header.has_objects)
        header.data_size = cursor->offset - offset;
    ckpt_npy_add_extent(job, &header,
                        (ckpt_extent){.file = file,
                                      .offset = offset,
                                      .size = header.data_size,
                                      .tensor = ckpt_npy_add_tensor(job, &header, name),
                                      .is_opaque = header.has_objects});
    return ckpt_cursor_seek(cursor, offset + header.data_size);
}

/* Whether what is left is the magic, or as much of it as there is room for. */
static bool is_at_magic(ckpt_cursor cursor)
{
    ckpt_fault fault = {0};
    cursor.fault = &fault;
    return ckpt_cursor_expect(&cursor, CKPT_LITERAL(CKPT_NPY_MAGIC), "") ||
           fault.kind == CKPT_FAULT_CUT;
}

/* np.load ignores a surplus, even one that comes from a second copy within the data. */
static void flag_surplus(ckpt_job *job, ckpt_entry *file, ckpt_cursor cursor)
{
    uint64_t end = cursor.offset, surplus = ckpt_cursor_left(&cursor);
    cursor.offset = surplus;
    if (surplus < end && is_at_magic(cursor))
        ckpt_flag(job, CKPT_MALFORMED, ckpt_over(file, 0, surplus),
                  "starts again after %s, as when a download restarts in append mode",
                  ckpt_size_text(surplus).text);
    else
        ckpt_flag(job, CKPT_TRAILING, ckpt_over(file, end, surplus),
                  "has a surplus of %s after the array", ckpt_size_text(surplus).text);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    ckpt_declare_unproven(job, file);
    ckpt_bytes stem = ckpt_bytes_of(file->name);
    stem.size -= ckpt_text_ends(file->name, ".npy") ? strlen(".npy") : 0;
    const char *first_name = ckpt_arena_text(ckpt_scratch(job), stem), *name = first_name;
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    for (size_t count = 1; take_array(job, file, &cursor, name) && ckpt_cursor_left(&cursor) &&
                           !ckpt_interrupted(job);
         count++) {
        if (!is_at_magic(cursor)) {
            flag_surplus(job, file, cursor);
            return;
        }
        name = ckpt_arena_printf(ckpt_scratch(job), "%s.%zu", first_name, count);
    }
}

const ckpt_format ckpt_format_npy = {
    .name = "npy",
    .title = "NumPy array file",
    .unit = "array",
    .stage = CKPT_STAGE_FILE,
    .may_hold_data = true,
    .bid = bid,
    .describe = describe,
};
