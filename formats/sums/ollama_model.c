/*
 * One model in Ollama's store (manifest/ in https://github.com/ollama/ollama): a manifest and the
 * blobs that it names, of which the weights are a GGUF file.
 *
 *     {"config": DESCRIPTOR, "layers": [DESCRIPTOR]}
 *
 * The hashes come from the store's record. A manifest has no checksum itself, so a layer dropped
 * from it goes unseen.
 */
#include "sums/ollama.h"

static void include_layer(ckpt_job *job, ckpt_entry *manifest, ckpt_entry *store,
                          const ckpt_json *layer)
{
    ckpt_descriptor descriptor;
    if (!ckpt_descriptor_parse(layer, &descriptor)) {
        ckpt_flag(job, CKPT_MALFORMED, ckpt_at(manifest, layer->offset),
                  "a layer has no SHA-256 for its digest");
        return;
    }
    const char *type = ckpt_json_string_at(layer, "mediaType");
    ckpt_entry *blob = ckpt_ollama_blob(job, store, &descriptor);
    if (!blob) {
        const char *path = ckpt_arena_printf(
            ckpt_scratch(job), "blobs/" CKPT_OLLAMA_BLOB_PREFIX "%s", descriptor.digits);
        ckpt_flag(job, CKPT_MISSING, ckpt_absent(store, path), "the model needs it as its %s",
                  type ? type : "layer");
    } else if (!ckpt_is_marked(blob, CKPT_MARK_EXCLUDED) && !ckpt_include(job, blob)) {
        ckpt_take(job, blob, CKPT_ROLE_DATA);
    }
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *manifest = subject->entry, *store = ckpt_ollama_store_of(job, manifest);
    const char *name = ckpt_ollama_model_name(ckpt_scratch(job), manifest);
    ckpt_declare_title(job, "Ollama model %s", name);
    ckpt_take(job, manifest, CKPT_ROLE_INDEX);
    const ckpt_json *root = ckpt_load_json(job, manifest);
    if (root && (!ckpt_json_member(root, "config") || !ckpt_json_member(root, "layers")))
        ckpt_flag(job, CKPT_MALFORMED, ckpt_in(manifest), "it lacks its config or its layers");
    ckpt_ollama_layers layers = ckpt_ollama_layers_of(job, root);
    CKPT_EACH (layer, &layers)
        include_layer(job, manifest, store, *layer);
    /* Advice about a blob that is there has to wait for its hash. */
    const ckpt_entry *const mended_by_pull[] = {manifest, ckpt_child(job, store, "blobs")};
    for (size_t i = 0; i < CKPT_COUNT(mended_by_pull); i++)
        ckpt_advise_all(job, mended_by_pull[i], "ollama pull %s",
                        ckpt_shell_quote(ckpt_scratch(job), name));
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    return (ckpt_bid){ckpt_ollama_store_of(job, entry) ? CKPT_BID_FINAL : CKPT_BID_NONE};
}

const ckpt_format ckpt_format_ollama_model = {
    .name = "ollama-model",
    .title = "Ollama model",
    .stage = CKPT_STAGE_INDEX,
    .bid = bid,
    .describe = describe,
};
