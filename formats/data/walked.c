#include "data/walked.h"

#include "data/contents.h"
#include "data/lines.h"
#include "data/nemo.h"
#include "data/unpacking.h"
#include "store/archive/walk.h"

typedef struct {
    ckpt_unpacking unpacking;
    ckpt_walk plan; /* as it was before the walk */
    ckpt_walk walk;
} walker;

static void rewalk(ckpt_unpacking *unpacking, ckpt_arena *arena, ckpt_packed_visitor *visit,
                   void *context)
{
    ckpt_walk walk = ((const walker *)unpacking->walker)->plan;
    walk.arena = arena;
    walk.visit = visit;
    walk.context = context;
    ckpt_walk_run(&walk);
}

/* A pipe has no name to go by, and JSON lines have no magic. */
static const char *name_for_stream(ckpt_bytes head)
{
    return ckpt_lines_begin(head) ? "stream.jsonl" : "stream";
}

static bool visit(void *context, const ckpt_packed *member)
{
    walker *own = context;
    ckpt_packed named = *member;
    own->unpacking.is_single = own->walk.layout == CKPT_LAYOUT_SINGLE;
    if (!named.path)
        named.path = name_for_stream(ckpt_flow_head(member->data));
    else if (own->unpacking.is_single)
        named.path =
            ckpt_unpacked_name(own->unpacking.job, named.path, ckpt_flow_head(member->data));
    return ckpt_unpacking_add(&own->unpacking, &named);
}

static void flag_cut(ckpt_job *job, ckpt_entry *file, const ckpt_walk *walk, const char *what)
{
    const ckpt_fault *fault = &walk->fault;
    const char *detail = fault->reason ? fault->reason : "more data must follow";
    if (walk->faulty_member)
        detail = "this member is not whole, and any later ones are lost";
    ckpt_place place = ckpt_at(file, walk->packed_size);
    ckpt_flag(job, CKPT_TRUNCATED, ckpt_item(place, walk->faulty_member), "%s ends after %s: %s",
              what, ckpt_size_text(walk->packed_size).text, detail);
}

/* A fault of the compression explains any fault in what comes out of it. */
static void flag_faults(ckpt_job *job, ckpt_entry *file, const ckpt_walk *walk)
{
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_fault fault = walk->packing_fault.kind ? walk->packing_fault : walk->fault;
    const char *member = walk->faulty_member;
    if (fault.kind == CKPT_FAULT_CUT) {
        bool is_stream = walk->packing_fault.kind && walk->compression;
        flag_cut(job, file, walk,
                 is_stream
                     ? ckpt_arena_printf(arena, "the %s stream", ckpt_codec_name(walk->compression))
                     : "the archive");
        return;
    }
    if (!walk->packing_fault.kind && fault.reason) {
        if (!member && walk->last_member)
            fault.reason = ckpt_arena_printf(arena, "%s; the last member read is %s", fault.reason,
                                             walk->last_member);
        if (walk->compression)
            fault.reason =
                ckpt_arena_printf(arena, "%s (the offset counts unpacked bytes)", fault.reason);
    }
    ckpt_flag_fault(job, file, &fault, member);
}

/*
 * Writers that send a compressed tar down a pipe pad it with zeros to a whole record. After a
 * single file, zstd and lz4 refuse zeros, which may stand where later frames were.
 */
static bool is_padded(const ckpt_walk *walk)
{
    bool is_strict = walk->compression == CKPT_CODEC_ZSTD || walk->compression == CKPT_CODEC_LZ4;
    return walk->surplus_is_padding && !(is_strict && walk->layout == CKPT_LAYOUT_SINGLE);
}

static void flag_ends(ckpt_job *job, ckpt_entry *file, const ckpt_walk *walk)
{
    if (walk->surplus_size && !is_padded(walk)) {
        ckpt_place place =
            ckpt_over(file, walk->packed_size - walk->surplus_size, walk->surplus_size);
        ckpt_flag(job, walk->layout == CKPT_LAYOUT_SINGLE ? CKPT_MALFORMED : CKPT_TRAILING, place,
                  "%s follow the end of the %s stream", ckpt_size_text(walk->surplus_size).text,
                  ckpt_codec_name(walk->compression));
    }
    if (walk->has_short_marker)
        ckpt_lower(ckpt_flag(job, CKPT_TRUNCATED, ckpt_in(file),
                             "the tar ends with one zero block instead of two; no member is lost"),
                   CKPT_WARNING);
    if (walk->has_odd_padding)
        ckpt_flag(job, CKPT_TRAILING, ckpt_in(file),
                  "%s of zeros follow the last member, which is more than the usual padding",
                  ckpt_size_text(walk->size - walk->members_end).text);
}

static void declare(ckpt_job *job, const walker *own)
{
    static const char *const titles[] = {
        [CKPT_LAYOUT_SINGLE] = "stream",     [CKPT_LAYOUT_TAR] = "tar archive",
        [CKPT_LAYOUT_CPIO] = "cpio archive", [CKPT_LAYOUT_7Z] = "7z archive",
        [CKPT_LAYOUT_ZIP] = "zip archive",
    };
    const ckpt_walk *walk = &own->walk;
    const ckpt_samples *samples = &own->unpacking.samples;
    ckpt_entry *file = own->unpacking.file;
    const char *title = titles[walk->layout];
    if (walk->layout == CKPT_LAYOUT_TAR && ckpt_samples_are_dataset(samples)) {
        title = ckpt_arena_printf(ckpt_scratch(job), "WebDataset shard of %s",
                                  ckpt_count_text(samples->sample_count, "sample").text);
        if (samples->repeated)
            ckpt_flag(job, CKPT_INCONSISTENT, ckpt_item(ckpt_in(file), samples->repeated),
                      "stands twice in one sample, which webdataset refuses");
    }
    if (walk->compression)
        ckpt_declare_title(job, "%s in %s", title, ckpt_codec_name(walk->compression));
    else
        ckpt_declare_title(job, "%s", title);
    ckpt_declare_count(job, own->unpacking.file_count);
    if (walk->is_checksummed)
        ckpt_declare_proven(job, file);
}

static bool is_damage(ckpt_fault_kind kind)
{
    return kind <= CKPT_FAULT_CHECKSUM;
}

void ckpt_describe_walked(ckpt_job *job, ckpt_entry *file, bool expects_tar)
{
    walker own = {0};
    ckpt_unpacking *unpacking = &own.unpacking;
    if (!ckpt_unpacking_open(unpacking, job, file, rewalk, &own))
        return;
    bool is_pipe = ckpt_is_pipe(file);
    own.walk = own.plan =
        (ckpt_walk){.arena = ckpt_scratch(job),
                    .source = &unpacking->input.source,
                    .limits = unpacking->settings.codec,
                    .expects_tar = expects_tar,
                    .expects_lz4 = ckpt_text_ends(file->name, ".lz4"),
                    .single_name = is_pipe ? NULL : file->name,
                    .compression = is_pipe ? CKPT_CODEC_NONE : ckpt_zlib_or_none(job, file),
                    .visit = visit,
                    .context = &own};
    const ckpt_walk *walk = &own.walk;
    ckpt_walk_run(&own.walk);
    if (!walk->was_stopped && !unpacking->input.error) {
        flag_faults(job, file, walk);
        flag_ends(job, file, walk);
        declare(job, &own);
        if (walk->layout == CKPT_LAYOUT_TAR && !walk->fault.kind && !walk->packing_fault.kind)
            ckpt_nemo_check(job, file, &unpacking->archive.store);
    }
    /* Members that were never reached would look missing. After damage, they are. */
    unpacking->is_abandoned |= !is_damage(walk->packing_fault.kind) || !is_damage(walk->fault.kind);
    bool is_bare = walk->layout == CKPT_LAYOUT_SINGLE && !walk->compression &&
                   !unpacking->is_abandoned && !unpacking->input.error;
    ckpt_unpacking_close(unpacking);
    if (is_bare && is_pipe)
        ckpt_disown(job);
}
