#include "data/nemo.h"

#define CONFIG_FILE "model_config.yaml"
#define WEIGHTS_FILE "model_weights.ckpt"
#define CITATION "nemo:"

enum { PREFIX_SIZE = 16, MOST_ABSENCES_NAMED = 8 };

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    const ckpt_store *members;
    bool has_config, has_weights, has_ranks;
    size_t absence_count;
} model;

/* A program may choose other names for the two files, and NeMo 2 has two folders instead. */
static bool note_member(void *context, const char *name, const ckpt_stat *stat)
{
    static const char *const configs[] = {"*.yaml", "context", NULL};
    static const char *const weights[] = {"*weights*", "*.ckpt", "*.safetensors", "*.pt", NULL};
    model *m = context;
    m->has_config |= ckpt_text_matches_any(name, configs);
    m->has_weights |= ckpt_text_matches_any(name, weights);
    m->has_ranks |= stat->kind == CKPT_KIND_FOLDER && ckpt_text_matches(name, "[mt]p_rank_[0-9]*");
    return true;
}

static void flag_absent(model *m, const char *path, const char *why)
{
    if (m->absence_count++ < MOST_ABSENCES_NAMED)
        ckpt_advise(m->job,
                    ckpt_flag(m->job, CKPT_MISSING, ckpt_item(ckpt_in(m->file), path),
                              "the archive lacks this member, %s", why),
                    "save the model again with save_to, or fetch it again");
}

static void require(model *m, const char *path, const char *why)
{
    ckpt_stat stat;
    if (m->members->stat(m->members, path, &stat) != 0)
        flag_absent(m, path, why);
}

/* Empty if there is none, and on failure. */
static ckpt_bytes load_config(const model *m)
{
    const ckpt_store *store = m->members;
    ckpt_arena *arena = ckpt_scratch(m->job);
    ckpt_stat stat;
    ckpt_handle handle;
    size_t size = 0;
    if (store->stat(store, CONFIG_FILE, &stat) != 0 || !ckpt_arena_admits(arena, stat.size) ||
        store->open(store, CONFIG_FILE, CKPT_READ_CACHED, &handle) != 0)
        return CKPT_LITERAL("");
    uint8_t *text = ckpt_arena_alloc(arena, stat.size + 1);
    int error = text ? store->read(store, handle, 0, text, stat.size, &size) : 0;
    store->close(store, handle);
    if (error)
        ckpt_flag(m->job, CKPT_UNREADABLE, ckpt_item(ckpt_in(m->file), CONFIG_FILE),
                  "it cannot be read: %s", ckpt_errno_text(error).text);
    return (ckpt_bytes){text, error ? 0 : size};
}

/* YAML folds a long name that has spaces, so only what is one word is looked for. */
static void require_cited(model *m, ckpt_bytes line)
{
    uint8_t prefix[PREFIX_SIZE];
    size_t at = ckpt_bytes_find(line, CKPT_LITERAL(" " CITATION));
    ckpt_bytes name = ckpt_bytes_trim(ckpt_bytes_after(line, at + strlen(" " CITATION)));
    if (ckpt_hex_decode(ckpt_bytes_first(name, 2 * PREFIX_SIZE), prefix, PREFIX_SIZE) &&
        !ckpt_bytes_contain(name, " ") && !ckpt_bytes_contain(ckpt_bytes_first(line, at), "#"))
        require(m, ckpt_arena_text(ckpt_scratch(m->job), name), "which " CONFIG_FILE " cites");
}

static void read_size(ckpt_bytes line, const char *key, uint64_t *size)
{
    uint64_t number;
    if (ckpt_bytes_is(ckpt_bytes_split(&line, ':'), key) &&
        ckpt_bytes_decimal(ckpt_bytes_trim(line), &number))
        *size = number;
}

/* Each step finds a member or names an absent one, so huge sizes cost nothing. */
static void require_ranks(model *m, uint64_t tensor_size, uint64_t pipeline_size)
{
    for (uint64_t t = 0; t < tensor_size && m->absence_count < MOST_ABSENCES_NAMED; t++) {
        for (uint64_t p = 0; p < pipeline_size && m->absence_count < MOST_ABSENCES_NAMED; p++) {
            char path[128];
            if (pipeline_size == 1)
                snprintf(path, sizeof path, "mp_rank_%02" PRIu64 "/" WEIGHTS_FILE, t);
            else
                snprintf(path, sizeof path,
                         "tp_rank_%02" PRIu64 "_pp_rank_%03" PRIu64 "/" WEIGHTS_FILE, t, p);
            require(m, path, "which holds the weights of one rank");
        }
    }
}

void ckpt_nemo_check(ckpt_job *job, ckpt_entry *file, const ckpt_store *members)
{
    model m = {job, file, members};
    if (!ckpt_text_ends(file->name, ".nemo") || members->list(members, "/", note_member, &m) != 0)
        return;
    /* With neither, it is some other tar under that name. */
    if (!m.has_config && !m.has_weights && !m.has_ranks)
        return;
    uint64_t tensor_size = 1, pipeline_size = 1;
    for (ckpt_bytes rest = load_config(&m); rest.size;) {
        ckpt_bytes line = ckpt_bytes_split(&rest, '\n');
        require_cited(&m, line);
        read_size(line, "tensor_model_parallel_size", &tensor_size);
        read_size(line, "pipeline_model_parallel_size", &pipeline_size);
    }
    ckpt_declare_title(job, "NeMo model");
    if (!m.has_config)
        flag_absent(&m, CONFIG_FILE, "without which NeMo cannot build the model");
    if (!m.has_weights && !m.has_ranks)
        flag_absent(&m, WEIGHTS_FILE, "and has no other weights");
    else if (!m.has_weights && (tensor_size > 1 || pipeline_size > 1))
        require_ranks(&m, tensor_size, ckpt_max(pipeline_size, 1));
}
