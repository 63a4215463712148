/*
 * A SavedModel of TensorFlow 1 or 2 (tensorflow/python/saved_model/README.md):
 *
 *     saved_model.pb      the graphs; or saved_model.pbtxt, or the chunked saved_model.cpb
 *     variables/          a bundle with the prefix "variables", if a graph has a saver
 *     assets/             the files that the graphs name
 *     assets.extra/       anything
 *     fingerprint.pb      since 2.12; it holds a hash of the bundle's index
 *     keras_metadata.pb   from Keras
 *
 * The graphs and the assets have no checksum, so a changed constant or asset cannot be seen, nor
 * can a cut exactly between two graphs. A chunked graph is not read.
 */
#include "formats.h"
#include "tensorflow/farmhash.h"
#include "tensorflow/graph.h"
#include "tensorflow/names.h"
#include "wire/protobuf.h"

#define BINARY_GRAPH "saved_model.pb"
#define TEXT_GRAPH "saved_model.pbtxt"
#define CHUNKED_GRAPH "saved_model.cpb"
#define FINGERPRINT "fingerprint.pb"
#define KERAS_METADATA "keras_metadata.pb"
#define VARIABLES_INDEX "variables/variables.index"

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    const char *name = entry->name;
    bool is_graph = ckpt_text_is(name, BINARY_GRAPH) || ckpt_text_is(name, TEXT_GRAPH) ||
                    ckpt_text_is(name, CHUNKED_GRAPH);
    /* These are written after the graph, so they show that there was one. */
    bool follows_graph = ckpt_text_is(name, FINGERPRINT) || ckpt_text_is(name, KERAS_METADATA);
    if (is_graph || (follows_graph && (ckpt_child(job, entry->parent, BINARY_GRAPH) ||
                                       ckpt_child(job, entry->parent, "variables"))))
        return (ckpt_bid){CKPT_BID_FINAL, "."};
    return (ckpt_bid){CKPT_BID_NONE};
}

static ckpt_entry *file_in(ckpt_job *job, ckpt_entry *folder, const char *path)
{
    ckpt_entry *entry = ckpt_child(job, folder, path);
    return ckpt_is_folder(entry) ? NULL : entry;
}

/* Frozen graphs are often renamed in the hope that a server will take them. */
static bool is_bare_graph(ckpt_job *job, ckpt_entry *file, bool is_text)
{
    ckpt_bytes head = ckpt_head(job, file);
    return is_text ? ckpt_bytes_starts(head, CKPT_LITERAL("node"))
                   : ckpt_tf_opens_fields(head, "\x0a\x0a");
}

static ckpt_tf_graph read_graph(ckpt_job *job, ckpt_entry *file)
{
    if (ckpt_text_is(file->name, CHUNKED_GRAPH)) {
        ckpt_flag(job, CKPT_UNSUPPORTED, ckpt_in(file), "a graph in chunks is not checked");
        return (ckpt_tf_graph){0};
    }
    bool is_text = ckpt_text_is(file->name, TEXT_GRAPH);
    if (!is_bare_graph(job, file, is_text))
        return ckpt_tf_read_graph(job, file, CKPT_TF_SAVED_MODEL, is_text);
    ckpt_declare_title(job, "TensorFlow GraphDef");
    ckpt_declare_advice(job, "%s is a bare GraphDef: load it with tf.import_graph_def",
                        ckpt_path_of(job, file));
    return ckpt_tf_read_graph(job, file, CKPT_TF_GRAPH, is_text);
}

/* Takes the graph files, and returns the one that the loader prefers. */
static ckpt_entry *take_graphs(ckpt_job *job, ckpt_entry *folder)
{
    static const char *const names[] = {BINARY_GRAPH, TEXT_GRAPH, CHUNKED_GRAPH};
    ckpt_entry *preferred = NULL;
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        ckpt_entry *file = file_in(job, folder, names[i]);
        ckpt_take(job, file, CKPT_ROLE_DATA);
        preferred = preferred ? preferred : file;
    }
    ckpt_entries others = ckpt_children_from(job, folder, "saved_model.pb");
    CKPT_EACH (other, &others) {
        ckpt_bytes name = ckpt_bytes_of((*other)->name);
        if (ckpt_tf_strip_tmp(&name))
            ckpt_tf_take_leftover(job, *other, "it is left from an interrupted export");
    }
    return preferred ? preferred : ckpt_require(job, folder, BINARY_GRAPH, CKPT_ROLE_DATA);
}

static void take_variables(ckpt_job *job, ckpt_entry *folder, bool are_needed)
{
    ckpt_entries files = ckpt_children_from(job, ckpt_child(job, folder, "variables"), "variables");
    bool are_present = false;
    CKPT_EACH (file, &files) {
        if (ckpt_tf_is_temp_folder(job, *file)) {
            ckpt_tf_take_leftover(job, *file, "it is left from an interrupted export");
            continue;
        }
        const ckpt_format *format = ckpt_is_folder(*file) ? NULL : ckpt_include(job, *file);
        are_present |= format == &ckpt_format_tf_bundle || format == &ckpt_format_tf_v1;
    }
    if (are_present || !are_needed)
        return;
    ckpt_entry *index = ckpt_child(job, folder, VARIABLES_INDEX);
    if (!ckpt_is_file(index) || !ckpt_include_as(job, index, &ckpt_format_tf_bundle))
        ckpt_require(job, folder, VARIABLES_INDEX, CKPT_ROLE_INDEX);
}

static void take_asset(ckpt_job *job, ckpt_entry *folder, const char *name)
{
    const char *path = ckpt_path_join(ckpt_scratch(job), "assets", name);
    if (!ckpt_path_stays_inside(name)) {
        ckpt_flag(job, CKPT_REMARK, ckpt_item(ckpt_in(folder), name),
                  "this asset lies outside the export, and is not looked for");
        return;
    }
    ckpt_entry *file = ckpt_child(job, folder, path);
    if (ckpt_is_folder(file))
        return;
    /* A text asset may hold any lines, or none, so only other assets are offered to readers. */
    if (ckpt_is_file(file) && file->stat.size && !ckpt_text_ends(name, ".txt") &&
        ckpt_include(job, file))
        return;
    file = ckpt_require(job, folder, path, CKPT_ROLE_DATA);
    if (file && ckpt_bytes_starts(ckpt_head(job, file), CKPT_LITERAL("version https://")))
        ckpt_reject_placeholder(job, file);
}

static void take_assets(ckpt_job *job, ckpt_entry *folder, const ckpt_strings *names)
{
    ckpt_map seen = {0};
    CKPT_EACH (name, names) {
        bool is_new = false;
        if (ckpt_map_put(ckpt_scratch(job), &seen, ckpt_bytes_of(*name), &is_new) && is_new)
            take_asset(job, folder, *name);
    }
    ckpt_take_tree(job, ckpt_child(job, folder, "assets"), CKPT_ROLE_DATA);
    ckpt_take_tree(job, ckpt_child(job, folder, "assets.extra"), CKPT_ROLE_DATA);
}

typedef struct {
    uint64_t graph_hash, index_hash; /* 0 if not recorded */
} fingerprint;

static fingerprint read_fingerprint(ckpt_job *job, ckpt_entry *file)
{
    enum { GRAPH_HASH = 1, INDEX_HASH = 5 };
    fingerprint found = {0};
    ckpt_fault fault = {0};
    ckpt_cursor message = ckpt_open(job, file, &fault);
    for (ckpt_proto_field field; ckpt_proto_next(&message, &field);) {
        if (ckpt_proto_is(&field, GRAPH_HASH, CKPT_PROTO_VARINT))
            found.graph_hash = field.value;
        else if (ckpt_proto_is(&field, INDEX_HASH, CKPT_PROTO_VARINT))
            found.index_hash = field.value;
    }
    if (fault.kind == CKPT_FAULT_NONE)
        return found;
    /* The loader goes on without a fingerprint that it cannot parse. */
    ckpt_lower(ckpt_flag_fault(job, file, &fault, NULL), CKPT_WARNING);
    return (fingerprint){0};
}

static bool hash_file(ckpt_job *job, ckpt_entry *file, uint64_t *hash)
{
    ckpt_fault fault = {0};
    return ckpt_is_file(file) && ckpt_error_count(job, file) == 0 &&
           ckpt_tf_fingerprint64(ckpt_open(job, file, &fault), hash);
}

static void check_fingerprint(ckpt_job *job, ckpt_entry *file, ckpt_entry *graph)
{
    ckpt_take(job, file, CKPT_ROLE_INDEX);
    fingerprint recorded = read_fingerprint(job, file);
    ckpt_entry *index = ckpt_child(job, file->parent, VARIABLES_INDEX);
    uint64_t hash;
    /* The index holds every tensor's CRC, so its hash pins the weights. */
    if (recorded.index_hash && hash_file(job, index, &hash) && hash != recorded.index_hash) {
        ckpt_finding *finding = ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(index),
                                          "it has the fingerprint %" PRIu64 ", but " FINGERPRINT
                                          " records %" PRIu64 ": the two are of different exports",
                                          hash, recorded.index_hash);
        ckpt_advise(
            job, finding,
            "copy the whole export again; if the variables were replaced on purpose: rm -- %s",
            ckpt_shell_quote(ckpt_scratch(job), ckpt_path_of(job, file)));
    }
    /* This hash is of the graph serialised anew, which need not give the same bytes. */
    if (recorded.graph_hash && !ckpt_settings_of(job)->quick && hash_file(job, graph, &hash) &&
        hash == recorded.graph_hash)
        ckpt_declare_proven(job, graph);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *folder = subject->folder;
    ckpt_declare_save(job, NULL);
    ckpt_entry *graph_file = take_graphs(job, folder);
    ckpt_tf_graph graph = graph_file ? read_graph(job, graph_file) : (ckpt_tf_graph){0};
    take_variables(job, folder, graph.has_saver);
    take_assets(job, folder, &graph.assets);

    ckpt_entry *file = file_in(job, folder, FINGERPRINT);
    if (file)
        check_fingerprint(job, file, graph_file);
    file = file_in(job, folder, KERAS_METADATA);
    ckpt_take(job, file, CKPT_ROLE_INDEX);
    if (file)
        ckpt_tf_read_graph(job, file, CKPT_TF_KERAS_METADATA, false);
}

const ckpt_format ckpt_format_tf_saved_model = {
    .name = "tf-saved-model",
    .title = "TensorFlow SavedModel",
    .stage = CKPT_STAGE_INDEX,
    .bid = bid,
    .describe = describe,
};
