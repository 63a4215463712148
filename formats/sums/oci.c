/*
 * An OCI image layout, version 1 (image-layout.md in
 * https://github.com/opencontainers/image-spec), as ORAS, skopeo and `docker save` write it.
 *
 *     oci-layout
 *     index.json            {"manifests": [DESCRIPTOR]}
 *     blobs/ALGORITHM/HEX   further indexes, manifests, configs and layers, named by their hash
 *
 * A layout may keep an index of many platforms and the blobs of only one, so a platform that has
 * lost all its layers goes unseen.
 */
#include "sums/listed.h"

enum { MAX_NESTING = 8 };

/* Registries refuse larger manifests. */
#define MANIFEST_MAX_SIZE (4 * CKPT_MIB)

typedef struct {
    ckpt_job *job;
    ckpt_entry *root;
    ckpt_map referenced; /* by the address of the entry */
} layout;

static const char *path_of(const layout *l, const ckpt_descriptor *descriptor)
{
    return ckpt_arena_printf(ckpt_scratch(l->job), "blobs/%s/%s", descriptor->algorithm,
                             descriptor->digits);
}

/* The name that a model's file had when it was pushed, or NULL. */
static const char *title_of(const ckpt_json *json)
{
    const ckpt_json *annotations = ckpt_json_member(json, "annotations");
    return ckpt_json_string_at(annotations, "org.opencontainers.image.title");
}

/* Returns the blob the first time that it is named. */
static ckpt_entry *visit_blob(layout *l, ckpt_entry *parent, const ckpt_json *json, bool is_needed)
{
    ckpt_descriptor descriptor;
    if (!ckpt_descriptor_parse(json, &descriptor)) {
        const char *digest = ckpt_json_string_at(json, "digest");
        bool is_other = digest && strchr(digest, ':') && !ckpt_text_starts(digest, "sha256:");
        ckpt_flag(l->job, is_other ? CKPT_UNSUPPORTED : CKPT_MALFORMED,
                  ckpt_at(parent, json->offset), "a digest is neither a SHA-256 nor a SHA-512");
        return NULL;
    }
    const char *path = path_of(l, &descriptor);
    ckpt_entry *blob = ckpt_child(l->job, l->root, path);
    if (!ckpt_is_file(blob)) {
        if (is_needed && !ckpt_json_member(json, "urls") && !ckpt_json_member(json, "data"))
            ckpt_flag(l->job, CKPT_MISSING, ckpt_item(ckpt_absent(l->root, path), title_of(json)),
                      "%s names it", parent->name);
        return NULL;
    }
    bool added;
    if (!ckpt_map_put_number(ckpt_scratch(l->job), &l->referenced, (uintptr_t)blob, &added) ||
        !added)
        return NULL;
    ckpt_expect_digest(l->job, blob, &descriptor.digest, descriptor.size,
                       ckpt_arena_string(ckpt_lasting(l->job), title_of(json)));
    return blob;
}

static bool has_any(const layout *l, const ckpt_json *descriptors)
{
    CKPT_JSON_EACH (json, descriptors) {
        ckpt_descriptor descriptor;
        if (ckpt_descriptor_parse(json, &descriptor) &&
            ckpt_child(l->job, l->root, path_of(l, &descriptor)))
            return true;
    }
    return false;
}

/* An index or a manifest. One that does not parse will fail its hash. */
static void visit_document(layout *l, ckpt_entry *file, const ckpt_json *root, unsigned depth)
{
    const ckpt_json *layers = ckpt_json_member(root, "layers");
    const ckpt_json *config = ckpt_json_member(root, "config");
    bool is_needed = depth <= 1 || has_any(l, layers);
    if (config)
        visit_blob(l, file, config, is_needed);
    CKPT_JSON_EACH (layer, layers)
        visit_blob(l, file, layer, is_needed);
    CKPT_JSON_EACH (json, ckpt_json_member(root, "manifests")) {
        ckpt_entry *blob = visit_blob(l, file, json, depth == 0);
        if (blob && depth < MAX_NESTING && blob->stat.size <= MANIFEST_MAX_SIZE)
            visit_document(l, blob, ckpt_peek_json(l->job, blob), depth + 1);
        else if (blob)
            ckpt_flag(l->job, CKPT_UNSUPPORTED, ckpt_in(blob),
                      "is too large or too deeply nested for a manifest, so what it names was not "
                      "looked for");
    }
}

/* Returns the number of all blobs in the folder. */
static uint64_t expect_unreferenced(layout *l, const char *folder)
{
    ckpt_entries blobs = ckpt_children(l->job, ckpt_child(l->job, l->root, folder));
    CKPT_EACH (blob, &blobs) {
        ckpt_digest digest;
        if (ckpt_is_file(*blob) && !ckpt_map_get_number(&l->referenced, (uintptr_t)*blob) &&
            ckpt_digest_parse(ckpt_bytes_of((*blob)->name), &digest))
            ckpt_expect_digest(l->job, *blob, &digest, CKPT_UNKNOWN, NULL);
    }
    return blobs.count;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    layout l = {job, subject->entry};
    ckpt_take(job, ckpt_child(job, l.root, "oci-layout"), CKPT_ROLE_MARKER);
    ckpt_entry *index = ckpt_require(job, l.root, "index.json", CKPT_ROLE_INDEX);
    const ckpt_json *root = index ? ckpt_load_json(job, index) : NULL;
    if (root && !ckpt_json_member(root, "manifests"))
        ckpt_flag(job, CKPT_MALFORMED, ckpt_in(index), "it has no list of manifests");
    if (root)
        visit_document(&l, index, root, 0);
    uint64_t count = expect_unreferenced(&l, "blobs/sha256");
    ckpt_declare_count(job, count + expect_unreferenced(&l, "blobs/sha512"));
}

/* The context is the blob's title, or NULL. */
static void judge(ckpt_job *owner, const ckpt_comparison *comparison)
{
    const char *title = comparison->expected->context;
    const ckpt_entry *blob = comparison->expected->file;
    if (comparison->matches)
        ckpt_advise_all(owner, blob,
                        "the blob matches its hash, so it is broken at the origin and pulling it "
                        "again will not help");
    else if (ckpt_flag_mismatch(owner, comparison))
        ckpt_advise_all(owner, blob, "pull %s again, after: rm -- %s", title ? title : "the image",
                        ckpt_shell_quote(ckpt_scratch(owner), ckpt_path_of(owner, blob)));
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_layout = ckpt_is_folder(entry) && ckpt_is_file(ckpt_child(job, entry, "oci-layout"));
    return (ckpt_bid){is_layout ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_oci_layout = {
    .name = "oci-layout",
    .title = "OCI image layout",
    .unit = "blob",
    .remedy = "pull or export the image again",
    .stage = CKPT_STAGE_RECORD,
    .bid = bid,
    .describe = describe,
    .judge = judge,
};
