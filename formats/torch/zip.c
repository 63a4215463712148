/*
 * The zip that torch.save writes since PyTorch 1.6, and its relatives: TorchScript, .ptl, .pt2 and
 * torch.package. https://github.com/pytorch/pytorch/blob/main/caffe2/serialize/inline_container.h
 *
 *     ROOT/data.pkl  ROOT/data/KEY...  ROOT/version          and in TorchScript also
 *     ROOT/constants.pkl  ROOT/constants/KEY...  ROOT/code/...
 *
 * Each member has a CRC-32, which torch.load never tests. An interrupted save still closes its
 * zip, so only the pickle shows that storages are absent. In a save made without CRCs, changed
 * values cannot be detected.
 */
#include "formats.h"
#include "hooks.h"
#include "torch/torch.h"

typedef struct {
    ckpt_job *job;
    ckpt_zip zip;
    const char *root;
    bool is_script;
    bool has_crcs;
    bool big_endian;
} archive;

const char *ckpt_torch_root_of(ckpt_arena *arena, const char *name)
{
    const char *slash = strchr(name, '/');
    size_t size = slash ? (size_t)(slash - name) + 1 : 0;
    return ckpt_arena_text(arena, ckpt_bytes_first(ckpt_bytes_of(name), size));
}

static const ckpt_zip_member *find(const archive *a, const char *name)
{
    return ckpt_zip_find(&a->zip, ckpt_arena_printf(ckpt_scratch(a->job), "%s%s", a->root, name));
}

/* Only PyTorch's writer pads its local headers with an extra field named "FB". */
static bool has_torch_padding(ckpt_job *job, ckpt_entry *file)
{
    enum { HEADER_SIZE = 30, ZIP64_FIELD_SIZE = 20 };
    const char *name = ckpt_zip_first_name(job, file);
    if (!name)
        return false;
    ckpt_bytes head = ckpt_head(job, file);
    ckpt_bytes extra = ckpt_bytes_first(ckpt_bytes_after(head, HEADER_SIZE + strlen(name)),
                                        ckpt_load_u16le(head.data + HEADER_SIZE - 2));
    if (ckpt_bytes_starts(extra, CKPT_LITERAL("\1\0")))
        extra = ckpt_bytes_after(extra, ZIP64_FIELD_SIZE);
    return ckpt_bytes_starts(extra, CKPT_LITERAL("FB"));
}

/* A save that was unpacked and zipped again by another tool. */
static bool has_torch_members(ckpt_job *job, ckpt_entry *file, bool is_promised)
{
    ckpt_strings names = ckpt_zip_names(job, file);
    const char *root = names.count ? ckpt_torch_root_of(ckpt_scratch(job), names.items[0]) : "";
    bool has_object = false, has_version = is_promised;
    CKPT_EACH (name, &names) {
        const char *rest = *root && ckpt_text_starts(*name, root) ? *name + strlen(root) : "";
        has_object |= ckpt_text_is(rest, "data.pkl") || ckpt_text_is(rest, "archive_format");
        has_version |= ckpt_text_is(rest, "version") || ckpt_text_is(rest, ".data/version");
    }
    return has_object && has_version;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *file)
{
    /* A .distcp file is many such zips in a row, which only its metadata can tell apart. */
    if (ckpt_text_ends(file->name, ".distcp"))
        return (ckpt_bid){CKPT_BID_NONE};
    if (has_torch_padding(job, file))
        return (ckpt_bid){CKPT_BID_MAGIC};
    bool is_promised = ckpt_torch_is_promised(job, file);
    if (!ckpt_zip_has_magic(job, file))
        return (ckpt_bid){is_promised ? CKPT_BID_NAME : CKPT_BID_NONE};
    if (has_torch_members(job, file, is_promised))
        return (ckpt_bid){CKPT_BID_MAGIC};
    if (!is_promised)
        return (ckpt_bid){CKPT_BID_NONE};
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    ckpt_zip_directory directory;
    return (ckpt_bid){ckpt_zip_find_directory(&cursor, &directory) ? CKPT_BID_NAME
                                                                   : CKPT_BID_LIKELY};
}

const ckpt_pickle *ckpt_torch_peek(ckpt_job *job, ckpt_entry *file)
{
    if (!ckpt_is_file(file))
        return NULL;
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    ckpt_arena *arena = ckpt_scratch(job);
    ckpt_zip_member first;
    bool is_at_object = ckpt_zip_has_magic(job, file)
                            ? ckpt_zip_take_header(&cursor, arena, &first) &&
                                  ckpt_text_ends(first.name, "/data.pkl")
                            : ckpt_torch_take_legacy_header(&cursor, arena);
    return is_at_object ? ckpt_torch_unpickle(job, &cursor, arena) : NULL;
}

static bool feed_while_zero(ckpt_stream *stream, ckpt_bytes bytes)
{
    (void)stream;
    return ckpt_bytes_all_zero(bytes);
}

static void flag_hole(ckpt_stream *stream)
{
    const ckpt_extent *extent = stream->extent;
    ckpt_place place = ckpt_over(extent->file, extent->offset, extent->size);
    ckpt_flag(stream->job, CKPT_ZEROS, ckpt_item(place, extent->tensor->name),
              "is all zeros and has no CRC: it was saved under skip_data() and may never have "
              "been filled in");
}

static const ckpt_consumer hole_finder = {.feed = feed_while_zero, .end = flag_hole};

void ckpt_torch_flag_absent(ckpt_job *job, ckpt_entry *file, const char *item, const char *member)
{
    ckpt_finding *finding = ckpt_flag(
        job, CKPT_MISSING, ckpt_item(ckpt_in(file), item),
        "the zip is closed but has no member %s, as when an exception interrupts a save", member);
    ckpt_advise(job, finding,
                "use an earlier save: the file was written like this, so no copy has more");
}

ckpt_extent ckpt_torch_extent(ckpt_zip *zip, const ckpt_zip_member *member)
{
    ckpt_extent extent = ckpt_zip_extent(zip, member);
    extent.crc_kind = ckpt_torch_crc_kind(member);
    return extent;
}

static void locate_storage(archive *a, const char *folder, ckpt_torch_storage *storage)
{
    const char *name = ckpt_arena_printf(ckpt_scratch(a->job), "%s/%s", folder, storage->key);
    const ckpt_zip_member *member = find(a, name);
    /* TorchScript's loader does not look for the record of an empty storage. */
    if (!member && !(a->is_script && storage->count == 0))
        ckpt_torch_flag_absent(a->job, a->zip.file, storage->name, name);
    if (!member || !ckpt_zip_is_readable(member))
        return;
    ckpt_extent *extent = &storage->extent;
    *extent = ckpt_torch_extent(&a->zip, member);
    if (extent->crc_kind == CKPT_CRC_NONE && a->has_crcs)
        extent->consumer = &hole_finder;
    if (!storage->dtype || storage->size == member->size)
        return;
    extent->is_opaque = true;
    ckpt_flag(a->job, CKPT_MALFORMED,
              ckpt_item(ckpt_over(extent->file, extent->offset, extent->size), storage->name),
              "its storage needs %" PRIu64 " bytes, but the member %s has %" PRIu64, storage->size,
              name, member->size);
}

static bool read_pickle(const archive *a, const ckpt_zip_member *member,
                        ckpt_torch_contents *contents)
{
    if (!member || !ckpt_zip_is_readable(member))
        return false;
    ckpt_entry *file = a->zip.file;
    bool is_stored = member->method == CKPT_ZIP_STORED;
    if (!is_stored && !(file = ckpt_zip_entry(a->job, &a->zip, member)))
        return false;
    ckpt_announce(a->job, file, is_stored ? member->data_offset : 0, member->size);
    ckpt_fault fault = {0};
    ckpt_cursor whole = ckpt_open(a->job, file, &fault), pickle;
    if (ckpt_cursor_seek(&whole, is_stored ? member->data_offset : 0) &&
        ckpt_cursor_sub(&whole, member->size, &pickle) &&
        ckpt_torch_read_contents(a->job, &pickle, contents))
        return true;
    ckpt_flag_fault(a->job, file, &fault, member->name);
    return false;
}

/* Describes STEM.pkl with the storages in STEM/, and returns its object. */
static const ckpt_pickle *describe_object(archive *a, const char *stem)
{
    const char *name = ckpt_arena_printf(ckpt_scratch(a->job), "%s.pkl", stem);
    const ckpt_zip_member *member = find(a, name);
    ckpt_torch_contents contents = {ckpt_scratch(a->job), .big_endian = a->big_endian};
    if (!member)
        ckpt_torch_flag_absent(a->job, a->zip.file, NULL, name);
    if (!read_pickle(a, member, &contents))
        return NULL;
    CKPT_EACH (storage, &contents.storages)
        locate_storage(a, stem, *storage);
    CKPT_EACH (view, &contents.views)
        if (strcmp(stem, "data") != 0)
            view->tensor.name = ckpt_arena_printf(contents.arena, "%s.%s", stem, view->tensor.name);
    ckpt_torch_declare_tensors(a->job, a->zip.file, &contents);
    return contents.root;
}

/* The mobile interpreter's bytecode shares the constants, or in early versions has its own. */
static void check_bytecode(const archive *a)
{
    ckpt_torch_contents contents = {ckpt_scratch(a->job)};
    if (!read_pickle(a, find(a, "bytecode.pkl"), &contents))
        return;
    CKPT_EACH (storage, &contents.storages) {
        const char *shared = ckpt_arena_printf(contents.arena, "constants/%s", (*storage)->key);
        const char *own = ckpt_arena_printf(contents.arena, "bytecode/%s", (*storage)->key);
        if ((*storage)->count && !find(a, shared) && !find(a, own))
            ckpt_torch_flag_absent(a->job, a->zip.file, "bytecode.pkl", shared);
    }
}

static bool has_folder(const archive *a, const char *folder)
{
    const char *prefix = ckpt_arena_printf(ckpt_scratch(a->job), "%s%s/", a->root, folder);
    CKPT_EACH (member, &a->zip.members)
        if (ckpt_text_starts(member->name, prefix))
            return true;
    return false;
}

/* Whether it holds only what closing the writer adds, as after an error in pickling. */
static bool is_bare(const archive *a)
{
    static const char *const closing[] = {"*/version", "*/byteorder", "*/.data/version",
                                          "*/.data/serialization_id", NULL};
    CKPT_EACH (member, &a->zip.members)
        if (!ckpt_text_matches_any(member->name, closing))
            return false;
    return true;
}

static void remark_on_deflate(const archive *a)
{
    CKPT_EACH (member, &a->zip.members)
        if (member->method == CKPT_ZIP_DEFLATED && ckpt_text_matches(member->name, "*/data/?*")) {
            ckpt_flag(a->job, CKPT_REMARK, ckpt_in(a->zip.file),
                      "its storages are deflated, so torch.load with mmap=True would return "
                      "garbage; without it the file loads");
            return;
        }
}

static const ckpt_pickle *describe_members(archive *a)
{
    if (find(a, "archive_format")) {
        ckpt_declare_title(a->job, "torch.export archive");
        ckpt_torch_describe_export(a->job, &a->zip);
    } else if (a->is_script) {
        ckpt_declare_title(a->job, "TorchScript archive");
        describe_object(a, "data");
        describe_object(a, "constants");
        check_bytecode(a);
    } else if (find(a, ".data/extern_modules")) {
        ckpt_declare_title(a->job, "torch.package archive");
    } else if (find(a, "data.pkl") || find(a, "data/0") || is_bare(a)) {
        remark_on_deflate(a);
        return describe_object(a, "data");
    }
    return NULL;
}

static const ckpt_pickle *describe_archive(archive *a)
{
    const char *first = a->zip.members.count ? a->zip.members.items[0].name : "";
    a->root = ckpt_torch_root_of(ckpt_scratch(a->job), first);
    /* PyTorch 1.2 and earlier described the model in model.json, without those pickles. */
    a->is_script = (find(a, "constants.pkl") || has_folder(a, "code")) && !find(a, "model.json");
    a->big_endian = ckpt_bytes_is(ckpt_zip_head(a->job, &a->zip, find(a, "byteorder"), 8), "big");
    CKPT_EACH (member, &a->zip.members)
        a->has_crcs |= member->crc != 0;
    if (!a->has_crcs)
        ckpt_flag(a->job, CKPT_REMARK, ckpt_in(a->zip.file),
                  "it was saved without CRCs, so its contents cannot be verified");
    const ckpt_pickle *object = describe_members(a);
    if (!find(a, "version") && !find(a, ".data/version"))
        ckpt_flag(a->job, CKPT_MISSING, ckpt_item(ckpt_in(a->zip.file), "version"),
                  "expected the member %sversion, without which PyTorch refuses the zip", a->root);
    for (size_t i = 0; i < a->zip.members.count; i++)
        if (!a->zip.has_extent[i]) {
            ckpt_extent extent = ckpt_torch_extent(&a->zip, &a->zip.members.items[i]);
            ckpt_add_extent(a->job, &extent);
        }
    return object;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    if (ckpt_torch_is_other_text(job, file) && !ckpt_is_included(job)) {
        if (!ckpt_reject_placeholder(job, file))
            ckpt_disown(job);
        return;
    }
    archive a = {job};
    if (ckpt_zip_open(job, file, CKPT_ZIP_OWN_CUT, &a.zip))
        ckpt_torch_declare_save(job, describe_archive(&a));
    else if (a.zip.is_cut)
        ckpt_torch_describe_cut(job, file);
    else
        ckpt_torch_declare_save(job, NULL);
}

const ckpt_format ckpt_format_torch = {
    .name = "torch",
    .title = "PyTorch file",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
    .salvage = ckpt_salvage_torch,
};
