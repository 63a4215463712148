/*
 * Finds the members of wheels that may mend installed files. An installer moves files about, so a
 * member is chosen by its last name and its size alone; the recorded hash then decides.
 */
#include <errno.h>

#include "repair/sources/download.h"
#include "store/probe.h"
#include "wire/zip.h"

typedef struct member {
    struct member *next_of_name;
    const ckpt_file_source *wheel;
    ckpt_zip_member zip;
    const ckpt_source *unpacked;
    bool is_tried;
} member;

typedef struct {
    const ckpt_source *wheel;
    ckpt_window window;
    int error;
} wheel_input;

static int read_wheel(const ckpt_source *source, uint64_t offset, void *buffer, size_t *size)
{
    wheel_input *input = source->context;
    input->error = ckpt_source_read(input->wheel, offset, buffer, *size);
    return input->error;
}

static ckpt_cursor open_wheel(ckpt_arena *scratch, wheel_input *input, ckpt_fault *fault)
{
    input->window = (ckpt_window){{read_wheel, input, input->wheel->size}, scratch};
    return (ckpt_cursor){.end = input->wheel->size, .fault = fault, .window = &input->window};
}

/* A wheel that is damaged itself just yields less. */
static void index_wheel(ckpt_repair *repair, ckpt_copy *copy, const char *path)
{
    ckpt_arena *arena = &repair->arena;
    ckpt_stat stat;
    if (!ckpt_repair_ok(repair, copy->store->stat(copy->store, path, &stat), path))
        return;
    const ckpt_file_source *wheel = ckpt_file_source_new(arena, copy->store, path, stat.size);
    if (!wheel)
        return;
    ckpt_arena scratch;
    ckpt_arena_init_child(&scratch, arena);
    wheel_input input = {&wheel->source};
    ckpt_fault fault = {0};
    ckpt_cursor archive = open_wheel(&scratch, &input, &fault);
    ckpt_zip_directory directory;
    bool goes_on = ckpt_zip_find_directory(&archive, &directory);
    ckpt_cursor entries = goes_on ? ckpt_zip_entries(&archive, &directory) : archive;
    while (goes_on && ckpt_cursor_left(&entries)) {
        member *found = CKPT_NEW(arena, member);
        ckpt_map_value *slot = NULL;
        if (found && ckpt_zip_take_entry(&entries, arena, &found->zip))
            slot = ckpt_map_put(arena, &copy->packed,
                                ckpt_bytes_of(ckpt_path_name(found->zip.name)), NULL);
        goes_on = slot != NULL;
        if (slot) {
            found->wheel = wheel;
            found->next_of_name = slot->pointer;
            slot->pointer = found;
        }
    }
    ckpt_repair_ok(repair, input.error, path);
    ckpt_arena_release(&scratch);
}

static void index_wheels(ckpt_repair *repair, ckpt_copy *copy)
{
    ckpt_probe probe = {&repair->arena, copy->store};
    copy->is_indexed = true;
    if (copy->stat.kind == CKPT_KIND_FILE && ckpt_text_ends(copy->root, ".whl"))
        index_wheel(repair, copy, copy->root);
    if (copy->stat.kind != CKPT_KIND_FOLDER)
        return;
    ckpt_strings names = ckpt_probe_list(&probe, copy->root);
    CKPT_EACH (name, &names)
        if (ckpt_text_ends(*name, ".whl"))
            index_wheel(repair, copy, ckpt_probe_join(&probe, copy->root, *name));
    if (probe.failure)
        ckpt_repair_fail(repair, "%s", probe.failure);
}

typedef struct {
    ckpt_stash *stash;
    ckpt_decoder *decoder; /* NULL for a stored member */
    int error;
} unpacking;

static bool keep(void *context, ckpt_bytes bytes)
{
    unpacking *work = context;
    work->error = ckpt_stash_append(work->stash, bytes);
    return !work->error;
}

static bool unpack_chunk(void *context, ckpt_bytes bytes)
{
    unpacking *work = context;
    return work->decoder ? ckpt_decoder_feed(work->decoder, bytes, keep, work) : keep(work, bytes);
}

static void unpack(ckpt_repair *repair, member *wanted)
{
    ckpt_arena scratch;
    ckpt_arena_init_child(&scratch, &repair->arena);
    ckpt_zip_member *zip = &wanted->zip;
    wheel_input input = {&wanted->wheel->source};
    ckpt_fault fault = {0};
    ckpt_cursor archive = open_wheel(&scratch, &input, &fault);
    unpacking work = {&repair->stash};
    uint64_t start = repair->stash.source.size;
    if (zip->method == CKPT_ZIP_DEFLATED)
        work.decoder =
            ckpt_decoder_new(&scratch, CKPT_CODEC_DEFLATE, (ckpt_codec_limits){zip->size + 1});
    if (ckpt_zip_locate(&archive, &scratch, input.wheel->size, zip))
        input.error =
            ckpt_source_feed(input.wheel, zip->data_offset, zip->packed_size, unpack_chunk, &work);
    ckpt_decoder_free(work.decoder);
    ckpt_arena_release(&scratch);
    wanted->is_tried = true;
    if (ckpt_repair_ok(repair, input.error, wanted->wheel->path) &&
        ckpt_repair_ok(repair, work.error, ckpt_spool_folder()))
        wanted->unpacked = ckpt_stash_since(&repair->stash, start);
}

void ckpt_search_wheels(ckpt_repair *repair, ckpt_copy *copy, ckpt_damaged_file *damaged)
{
    if (!copy->is_indexed)
        index_wheels(repair, copy);
    const ckpt_diagnosis *diagnosis = &damaged->diagnosis;
    const ckpt_map_value *first =
        ckpt_map_get(&copy->packed, ckpt_bytes_of(ckpt_path_name(damaged->path)));
    for (member *each = first ? first->pointer : NULL; each; each = each->next_of_name) {
        if (diagnosis->sized ? each->zip.size != diagnosis->sized->size
                             : !ckpt_text_ends(damaged->path, each->zip.name))
            continue;
        if (!each->is_tried)
            unpack(repair, each);
        const char *origin =
            ckpt_arena_printf(&repair->arena, "from %s", ckpt_path_name(each->wheel->path));
        if (each->unpacked)
            (void)CKPT_PUSH(&repair->arena, &damaged->search.candidates,
                            (ckpt_mend_candidate){each->unpacked, origin, .mode = each->zip.mode});
    }
}
