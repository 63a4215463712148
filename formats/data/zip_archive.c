/*
 * Zip archives that no other format explains. Every member's CRC-32 is compared, and the members
 * are checked as if unpacked: stored ones in place. Zips with methods other than deflate go through
 * libarchive. Without the directory at its end, the members of a cut zip are not looked at.
 */
#include <sys/stat.h>

#include "common/zip_members.h"
#include "data/contents.h"
#include "data/unpacking.h"
#include "data/walked.h"
#include "formats.h"

/* A deflated member, which is inflated only if it is read. */
typedef struct {
    ckpt_flow flow;
    const ckpt_zip_member *member;
    ckpt_arena arena;
    ckpt_codec_limits limits;
    ckpt_flow *packed;
    ckpt_decoder *decoder;
    ckpt_decoded_flow decoded;
    uint32_t crc;
} inflated_flow;

typedef struct {
    ckpt_unpacking *unpacking;
    ckpt_zip *zip;
    ckpt_job *job; /* NULL on the second walk */
    ckpt_arena *arena;
    ckpt_packed_visitor *visit;
    void *context;
    ckpt_range_flow range;
    ckpt_fault fault;
} zip_walk;

static ckpt_bytes inflate_next(ckpt_flow *flow)
{
    inflated_flow *own = (inflated_flow *)flow;
    if (!own->decoder) {
        own->decoder = ckpt_decoder_new(&own->arena, CKPT_CODEC_DEFLATE, own->limits);
        if (!own->decoder)
            return (ckpt_bytes){0};
        ckpt_decoded_flow_init(&own->decoded, own->packed, own->decoder);
    }
    ckpt_bytes piece = ckpt_flow_next(&own->decoded.flow);
    own->crc = ckpt_crc_update(CKPT_CRC32, own->crc, piece);
    return own->decoded.flow.position <= own->member->size ? piece : (ckpt_bytes){0};
}

static bool is_proven(const inflated_flow *own)
{
    return own->decoder && own->flow.has_ended && own->flow.fault->kind == CKPT_FAULT_NONE &&
           own->decoded.flow.position == own->member->size && own->crc == own->member->crc &&
           ckpt_decoder_state(own->decoder)->surplus_size == 0;
}

/* Some Windows tools separate folders with backslashes. */
static const char *path_of(ckpt_arena *arena, const char *name)
{
    if (strchr(name, '/') || !strchr(name, '\\'))
        return name;
    char *path = (char *)ckpt_arena_string(arena, name);
    for (char *at = strchr(path, '\\'); at; at = strchr(at, '\\'))
        *at = '/';
    return path;
}

static bool visit_member(zip_walk *walk, const ckpt_zip_member *member)
{
    inflated_flow inflated = {
        .member = member, .limits = walk->unpacking->settings.codec, .packed = &walk->range.flow};
    ckpt_arena_init_child(&inflated.arena, walk->arena);
    ckpt_flow_init(&inflated.flow, inflate_next, &walk->fault);
    walk->fault = (ckpt_fault){0};
    ckpt_range_flow_seek(&walk->range, member->data_offset,
                         member->data_offset + member->packed_size);
    bool is_stored = member->method == CKPT_ZIP_STORED || member->packed_size == 0;
    ckpt_packed packed = {.path = path_of(&inflated.arena, member->name),
                          .size = is_stored ? member->packed_size : member->size,
                          .offset = is_stored ? member->data_offset : CKPT_UNKNOWN,
                          .data = is_stored ? &walk->range.flow : &inflated.flow};
    if (ckpt_text_ends(packed.path, "/")) {
        packed.kind = CKPT_PACKED_FOLDER;
    } else if (S_ISLNK(member->mode)) {
        packed.kind = CKPT_PACKED_SYMLINK;
        packed.link = ckpt_arena_text(&inflated.arena, ckpt_flow_head(packed.data));
    }
    bool goes_on = walk->visit(walk->context, &packed);
    /* The scan reads all others, and says what is wrong with those that failed here. */
    if (walk->job && is_proven(&inflated))
        (void)ckpt_zip_extent(walk->zip, member);
    walk->unpacking->is_abandoned |= walk->job && walk->fault.kind == CKPT_FAULT_LIMIT;
    ckpt_decoder_free(inflated.decoder);
    ckpt_arena_release(&inflated.arena);
    return goes_on;
}

static void walk_members(zip_walk *walk)
{
    if (ckpt_range_flow_init(&walk->range, walk->arena, &walk->unpacking->input.source,
                             &walk->fault))
        CKPT_EACH (member, &walk->zip->members)
            if (ckpt_zip_is_readable(member) && !visit_member(walk, member))
                break;
}

static void rewalk(ckpt_unpacking *unpacking, ckpt_arena *arena, ckpt_packed_visitor *visit,
                   void *context)
{
    walk_members(
        &(zip_walk){unpacking, (ckpt_zip *)unpacking->walker, NULL, arena, visit, context});
}

static bool needs_library(ckpt_job *job, ckpt_entry *file)
{
    enum { BZIP2 = 12, LZMA = 14, ZSTD = 93, XZ = 95, PPMD = 98 };
    ckpt_fault fault = {0};
    ckpt_cursor archive = ckpt_open(job, file, &fault);
    ckpt_zip_directory directory;
    if (!ckpt_zip_find_directory(&archive, &directory))
        return false;
    ckpt_cursor entries = ckpt_zip_entries(&archive, &directory);
    ckpt_zip_member member;
    while (ckpt_cursor_left(&entries) && ckpt_zip_take_entry(&entries, ckpt_scratch(job), &member))
        if (member.method == BZIP2 || member.method == LZMA || member.method == ZSTD ||
            member.method == XZ || member.method == PPMD)
            return true;
    return false;
}

/* A member that is encrypted, say, would look missing to its neighbours. */
static bool has_unsupported_member(const ckpt_zip *zip)
{
    CKPT_EACH (member, &zip->members)
        if (member->data_offset != CKPT_UNKNOWN && !ckpt_zip_is_readable(member))
            return true;
    return false;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    if (ckpt_zip_has_magic(job, file) && needs_library(job, file)) {
        ckpt_describe_walked(job, file, false);
        return;
    }
    ckpt_zip zip;
    ckpt_unpacking unpacking;
    if (!ckpt_zip_open(job, file, CKPT_ZIP_MAY_SHIFT, &zip))
        return;
    ckpt_declare_count(job, zip.members.count);
    if (!has_unsupported_member(&zip)) {
        if (!ckpt_unpacking_open(&unpacking, job, file, rewalk, &zip))
            return;
        walk_members(
            &(zip_walk){&unpacking, &zip, job, ckpt_scratch(job), ckpt_unpacking_add, &unpacking});
        ckpt_unpacking_close(&unpacking);
        ckpt_declare_proven(job, file);
    }
    ckpt_zip_add_rest(job, &zip);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (ckpt_zip_has_magic(job, entry))
        return (ckpt_bid){CKPT_BID_WRAPPER};
    bool is_promised = ckpt_has_zip_name(entry->name) && !ckpt_is_no_archive(job, entry);
    return (ckpt_bid){is_promised ? CKPT_BID_NAME : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_zip_archive = {
    .name = "zip",
    .title = "zip archive",
    .unit = "member",
    .remedy = "fetch or pack the archive again",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
    .names_archive = ckpt_has_zip_name,
};
