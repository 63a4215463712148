/*
 * Ollama's store of models (server/ and manifest/ in https://github.com/ollama/ollama).
 *
 *     manifests/HOST/NAMESPACE/NAME/TAG   {"config": DESCRIPTOR, "layers": [DESCRIPTOR]}
 *     blobs/sha256-HEX                    named by its hash
 *     blobs/sha256-HEX-partial[-N]        a pull in progress; the first has its full length
 *
 * Ollama trusts any blob that exists, so a damaged one has to be deleted before a pull mends it.
 */
#include "sums/ollama.h"

#define BLOB_PREFIX CKPT_OLLAMA_BLOB_PREFIX

enum { HOST, NAMESPACE, NAME, TAG, DIGEST_DIGITS = 64 };

typedef struct {
    ckpt_job *job;
    ckpt_entry *blobs;
    ckpt_map referenced; /* by the address of the entry */
    bool has_manifests;
} survey;

static bool is_store(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *blobs = ckpt_child(job, folder, "blobs");
    return ckpt_is_folder(blobs) && (ckpt_child(job, folder, "manifests/registry.ollama.ai") ||
                                     ckpt_children_from(job, blobs, BLOB_PREFIX).count);
}

ckpt_entry *ckpt_ollama_store_of(ckpt_job *job, const ckpt_entry *manifest)
{
    const ckpt_entry *entry = manifest;
    for (unsigned level = HOST; level <= TAG; level++, entry = entry->parent)
        if (!entry->parent || entry->name[0] == '.')
            return NULL;
    return ckpt_text_is(entry->name, "manifests") && is_store(job, entry->parent) ? entry->parent
                                                                                  : NULL;
}

const char *ckpt_ollama_model_name(ckpt_arena *arena, const ckpt_entry *manifest)
{
    const ckpt_entry *name = manifest->parent, *space = name->parent, *host = space->parent;
    if (!ckpt_text_is(host->name, "registry.ollama.ai"))
        return ckpt_arena_printf(arena, "%s/%s/%s:%s", host->name, space->name, name->name,
                                 manifest->name);
    if (!ckpt_text_is(space->name, "library"))
        return ckpt_arena_printf(arena, "%s/%s:%s", space->name, name->name, manifest->name);
    return ckpt_arena_printf(arena, "%s:%s", name->name, manifest->name);
}

ckpt_ollama_layers ckpt_ollama_layers_of(ckpt_job *job, const ckpt_json *manifest)
{
    ckpt_ollama_layers layers = {0};
    const ckpt_json *config = ckpt_json_member(manifest, "config");
    if (config && !ckpt_text_is(ckpt_json_string_at(config, "digest"), ""))
        (void)CKPT_PUSH(ckpt_scratch(job), &layers, config);
    CKPT_JSON_EACH (layer, ckpt_json_member(manifest, "layers"))
        (void)CKPT_PUSH(ckpt_scratch(job), &layers, layer);
    return layers;
}

ckpt_entry *ckpt_ollama_blob(ckpt_job *job, ckpt_entry *store, const ckpt_descriptor *descriptor)
{
    ckpt_entry *blob = ckpt_childf(job, store, "blobs/" BLOB_PREFIX "%s", descriptor->digits);
    if (!blob) /* as early versions named it */
        blob = ckpt_childf(job, store, "blobs/sha256:%s", descriptor->digits);
    return ckpt_is_file(blob) ? blob : NULL;
}

/* A faulty manifest is for its model to report. */
static void visit_manifest(survey *s, ckpt_entry *manifest)
{
    ckpt_job *job = s->job;
    s->has_manifests = true;
    const char *model = ckpt_ollama_model_name(ckpt_lasting(job), manifest);
    ckpt_ollama_layers layers = ckpt_ollama_layers_of(job, ckpt_peek_json(job, manifest));
    CKPT_EACH (layer, &layers) {
        ckpt_descriptor descriptor;
        ckpt_entry *blob = ckpt_descriptor_parse(*layer, &descriptor)
                               ? ckpt_ollama_blob(job, s->blobs->parent, &descriptor)
                               : NULL;
        bool added;
        if (blob &&
            ckpt_map_put_number(ckpt_scratch(job), &s->referenced, (uintptr_t)blob, &added) &&
            added)
            ckpt_expect_digest(job, blob, &descriptor.digest, descriptor.size, model);
    }
}

static void visit_manifests(survey *s, ckpt_entry *folder, unsigned level)
{
    ckpt_entries children = ckpt_children(s->job, folder);
    CKPT_EACH (child, &children) {
        if ((*child)->name[0] == '.')
            continue;
        if (level < TAG)
            visit_manifests(s, *child, level + 1);
        else if (ckpt_is_file(*child))
            visit_manifest(s, *child);
    }
}

static void visit_unreferenced(survey *s, ckpt_entry *file)
{
    ckpt_job *job = s->job;
    ckpt_bytes name = ckpt_bytes_after(ckpt_bytes_of(file->name), strlen(BLOB_PREFIX));
    ckpt_bytes digits = ckpt_bytes_first(name, DIGEST_DIGITS);
    ckpt_digest digest;
    if (!ckpt_digest_parse(digits, &digest))
        return;
    if (name.size == DIGEST_DIGITS) {
        /* No model needs it, so no format should call it damaged. */
        if (s->has_manifests && !ckpt_is_marked(file, CKPT_MARK_TARGET))
            ckpt_claim_exclusively(job, file);
        ckpt_expect_digest(job, file, &digest, CKPT_UNKNOWN, NULL);
        return;
    }
    ckpt_take(job, file, CKPT_ROLE_LITTER);
    if (!ckpt_bytes_is(ckpt_bytes_after(name, DIGEST_DIGITS), "-partial") ||
        ckpt_childf(job, s->blobs, BLOB_PREFIX "%.*s", DIGEST_DIGITS, (const char *)digits.data))
        return;
    ckpt_advise(
        job, ckpt_flag(job, CKPT_UNFINISHED, ckpt_in(file), "a pull stopped, or is still running"),
        "repeat the ollama pull, which resumes; or give it up: rm -- %s*",
        ckpt_shell_quote(ckpt_scratch(job), ckpt_path_of(job, file)));
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    survey s = {job, ckpt_child(job, subject->entry, "blobs")};
    if (!s.blobs)
        return;
    visit_manifests(&s, ckpt_child(job, subject->entry, "manifests"), HOST);
    ckpt_entries files = ckpt_children_from(job, s.blobs, BLOB_PREFIX);
    CKPT_EACH (file, &files)
        if (ckpt_is_file(*file) && ckpt_is_wanted(*file) &&
            !ckpt_map_get_number(&s.referenced, (uintptr_t)*file))
            visit_unreferenced(&s, *file);
    ckpt_declare_title(job, "other blobs of an Ollama store");
}

/* The context is the name of a model that needs the blob, or NULL. */
static void judge(ckpt_job *owner, const ckpt_comparison *comparison)
{
    const char *model = comparison->expected->context;
    const ckpt_entry *blob = comparison->expected->file;
    ckpt_finding *finding = ckpt_flag_mismatch(owner, comparison);
    if (comparison->matches) {
        ckpt_advise_all(owner, blob,
                        "the blob matches its hash, so it is broken at the origin and pulling it "
                        "again will not help");
        return;
    }
    if (ckpt_error_count(owner, blob) == 0)
        return;
    const char *path = ckpt_shell_quote(ckpt_scratch(owner), ckpt_path_of(owner, blob));
    if (model)
        ckpt_advise_all(owner, blob, "rm -- %s && ollama pull %s", path,
                        ckpt_shell_quote(ckpt_scratch(owner), model));
    else
        ckpt_advise_all(owner, blob, "no model uses it, but a pull would trust it: rm -- %s", path);
    if (ckpt_is_marked(blob, CKPT_MARK_EXCLUSIVE))
        ckpt_lower(finding, CKPT_WARNING);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    return (ckpt_bid){is_store(job, entry) ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_ollama_store = {
    .name = "ollama-store",
    .title = "Ollama store",
    .stage = CKPT_STAGE_RECORD,
    .bid = bid,
    .describe = describe,
    .judge = judge,
};
