/*
 * A configuration of transformers against the tensors beside it. Which tensors a model has is in
 * its code, so only the conventions that the library's models share are used, and a number
 * contradicts the tensors only if no other number of the configuration explains them.
 */
#include "hub/model_parts.h"
#include "wire/json_pull.h"

/* One size of a model: the keys that set it, and patterns of those that may set its like. */
typedef struct {
    const char *keys[5], *related[8];
} model_size;

static const model_size vocabulary = {{"vocab_size"}, {"*vocab*"}};
static const model_size width = {
    {"hidden_size", "n_embd", "d_model", "dim"},
    {"*hidden_size*", "*hidden_dim*", "*embed*_size*", "*emb*_dim*", "*n_embd", "*d_model", "dim"}};
static const model_size depth = {{"num_hidden_layers", "n_layer", "n_layers", "num_layers"},
                                 {"*layer", "*layers", "*layers_*", "*depth*", "*blocks"}};
static const model_size extra_rows = {.related = {"*additional*vocab*", "*extra*vocab*"}};
static const model_size prediction_depth = {.related = {"*nextn*", "*mtp*"}};

typedef struct {
    ckpt_job *job;
    ckpt_entry *folder;
    const ckpt_json *root, *text; /* the language model's part, or all of it */
    ckpt_shard_tensors tensors;
    const ckpt_tensor *embedding; /* of the tokens; NULL if there is none, or two that differ */
} model;

static const ckpt_json *setting_of(const model *m, const model_size *size, uint64_t *number)
{
    for (const char *const *key = size->keys; *key; key++) {
        const ckpt_json *setting = ckpt_json_member(m->text, *key);
        if (ckpt_json_u64(setting, number) && *number)
            return setting;
    }
    return NULL;
}

/* At any level, alone or in a list. The parser bounds the depth. */
static bool is_configured(const ckpt_json *json, const model_size *size, uint64_t wanted,
                          bool is_related)
{
    uint64_t number;
    if (is_related && ckpt_json_u64(json, &number))
        return number == wanted;
    CKPT_JSON_EACH (child, json)
        if (is_configured(
                child, size, wanted,
                json->type == CKPT_JSON_ARRAY
                    ? is_related
                    : ckpt_text_matches_any((const char *)child->key.data, size->related)))
            return true;
    return false;
}

/* Of the tensors that have a dimension of that size. */
static size_t count_with(const model *m, uint64_t wanted)
{
    size_t count = 0;
    for (size_t i = m->tensors.first; i < m->tensors.end; i++) {
        const ckpt_tensor *tensor = ckpt_tensor_at(m->job, i);
        bool has_it = false;
        for (uint32_t axis = 0; axis < tensor->rank; axis++)
            has_it |= tensor->shape[axis] == wanted;
        count += has_it;
    }
    return count;
}

/* A model made of several has rows for its other modalities, and sizes for heads that it lacks. */
static bool is_composite(const model *m)
{
    CKPT_JSON_EACH (part, m->root)
        if (ckpt_json_member(part, "model_type"))
            return true;
    return false;
}

static const ckpt_tensor *find_embedding(const model *m)
{
    static const char *const modules[] = {"embed_tokens",   "word_embeddings", "wte",
                                          "shared",         "embed_in",        "tok_embeddings",
                                          "token_embedding"};
    const ckpt_tensor *found = NULL;
    for (size_t i = m->tensors.first; i < m->tensors.end; i++) {
        const ckpt_tensor *tensor = ckpt_tensor_at(m->job, i);
        /* Quantised rows are packed, so their shape is not the model's. */
        if (tensor->rank != 2 || !ckpt_text_ends(tensor->name, ".weight") || !tensor->dtype ||
            !tensor->dtype->float_kind || tensor->dtype->block_items != 1)
            continue;
        ckpt_bytes module = ckpt_bytes_of(tensor->name);
        module.size -= strlen(".weight");
        const uint8_t *dot = memrchr(module.data, '.', module.size);
        module = ckpt_bytes_after(module, dot ? (size_t)(dot - module.data) + 1 : 0);
        for (size_t k = 0; k < CKPT_COUNT(modules); k++) {
            if (!ckpt_bytes_is(module, modules[k]))
                continue;
            if (found && memcmp(found->shape, tensor->shape, 2 * sizeof *tensor->shape) != 0)
                return NULL;
            found = found ? found : tensor;
        }
    }
    return found;
}

static void flag_setting(const model *m, const ckpt_json *setting, const char *found)
{
    ckpt_entry *file = ckpt_child(m->job, m->folder, "config.json");
    const char *key = (const char *)setting->key.data;
    ckpt_advise(m->job,
                ckpt_flag(m->job, CKPT_INCONSISTENT, ckpt_item(ckpt_at(file, setting->offset), key),
                          "is %s, but %s", (const char *)setting->text.data, found),
                "correct %s, or take config.json from the save that the weights are from", key);
}

static void flag_embedding(const model *m, const ckpt_json *setting, uint64_t count,
                           const char *noun)
{
    flag_setting(m, setting,
                 ckpt_arena_printf(ckpt_scratch(m->job), "%s has %s, so from_pretrained refuses it",
                                   m->embedding->name, ckpt_count_text(count, noun).text));
}

/* The ids of added tokens stand near the start of a file that may have millions of others. */
static const ckpt_json *added_tokens_of(ckpt_job *job, ckpt_entry *file)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    ckpt_json_reader reader = ckpt_json_begin(&cursor, CKPT_JSON_STRICT);
    ckpt_json_token key, value;
    if (!ckpt_json_next(&reader, &value) || value.type != CKPT_JSON_OBJECT)
        return NULL;
    while (ckpt_json_next(&reader, &key)) {
        bool is_wanted = ckpt_json_token_is(&key, "added_tokens");
        if (!ckpt_json_next(&reader, &value))
            break;
        if (is_wanted)
            return ckpt_json_subtree(&reader, &value, ckpt_scratch(job));
        ckpt_json_skip(&reader, &value);
    }
    return NULL;
}

/* Of a special token that was added to the vocabulary; 0 if it was not. */
static uint64_t added_id(const ckpt_json *settings, const ckpt_json *added, const char *role)
{
    const ckpt_json *token = ckpt_json_member(settings, role);
    const char *text = ckpt_json_string(token->first ? ckpt_json_member(token, "content") : token);
    uint64_t id;
    CKPT_JSON_EACH (entry, added)
        if (text && ckpt_text_is(ckpt_json_string_at(entry, "content"), text) &&
            (ckpt_json_u64(ckpt_json_member(entry, "id"), &id) ||
             ckpt_bytes_decimal(entry->key, &id)))
            return id;
    return 0;
}

/*
 * Every sequence ends with the end token, and a model that knows its pad token cannot be built
 * without that row. One that only the tokenizer knows harms none but padded batches.
 */
static void check_special_tokens(const model *m, uint64_t rows)
{
    static const char *const roles[] = {"eos_token", "pad_token"};
    ckpt_job *job = m->job;
    const ckpt_json *settings = ckpt_model_json(job, m->folder, "tokenizer_config.json");
    const ckpt_json *added = ckpt_json_member(settings, "added_tokens_decoder");
    ckpt_entry *tokenizer = ckpt_child(job, m->folder, "tokenizer.json");
    if (settings && !added && ckpt_is_file(tokenizer))
        added = added_tokens_of(job, tokenizer);
    for (size_t i = 0; i < CKPT_COUNT(roles); i++) {
        uint64_t id =
            ckpt_json_member(settings, roles[i]) ? added_id(settings, added, roles[i]) : 0;
        if (!id || id < rows)
            continue;
        ckpt_entry *file = ckpt_child(job, m->folder, "tokenizer_config.json");
        ckpt_finding *finding =
            ckpt_flag(job, CKPT_INCONSISTENT, ckpt_item(ckpt_in(file), roles[i]),
                      "has the id %" PRIu64 ", but the model's vocab_size is %" PRIu64
                      ", so a batch that holds it raises IndexError",
                      id, rows);
        ckpt_advise(job, finding,
                    "call model.resize_token_embeddings(len(tokenizer)) and save it again, or "
                    "choose a token that the model has");
        uint64_t pad_id;
        if (ckpt_text_is(roles[i], "pad_token") &&
            !(ckpt_json_u64(ckpt_json_member(m->text, "pad_token_id"), &pad_id) && pad_id == id))
            ckpt_lower(finding, CKPT_WARNING);
    }
}

/* Some models give the embedding further rows, and then an output layer has the right count. */
static void check_vocabulary(const model *m)
{
    uint64_t size;
    const ckpt_json *setting = m->embedding ? setting_of(m, &vocabulary, &size) : NULL;
    if (!setting)
        return;
    uint64_t rows = m->embedding->shape[0];
    if (rows == size)
        check_special_tokens(m, rows);
    else if (!count_with(m, size) && (!is_composite(m) || count_with(m, rows) > 1) &&
             !is_configured(m->root, &vocabulary, rows, false) &&
             !is_configured(m->root, &extra_rows, rows - size, false))
        flag_embedding(m, setting, rows, "row");
}

/* The number in "PREFIX.layers.N.REST", if it is the name's first, and PREFIX.layers. */
static bool parse_layer(const char *name, ckpt_bytes *stack, uint64_t *number)
{
    static const char *const words[] = {"layers", "layer", "h", "blocks", "block"};
    ckpt_bytes before = {0};
    for (ckpt_bytes rest = ckpt_bytes_of(name); rest.size;) {
        ckpt_bytes word = ckpt_bytes_split(&rest, '.');
        if (!ckpt_bytes_decimal(word, number)) {
            before = word;
            continue;
        }
        *stack = ckpt_bytes_first(ckpt_bytes_of(name), (size_t)((const char *)word.data - name));
        for (size_t i = 0; i < CKPT_COUNT(words); i++)
            if (ckpt_bytes_is(before, words[i]))
                return *number < UINT32_MAX;
        break;
    }
    return false;
}

static bool has_layers(const model *m)
{
    ckpt_bytes stack;
    uint64_t number;
    for (size_t i = m->tensors.first; i < m->tensors.end; i++)
        if (parse_layer(ckpt_tensor_at(m->job, i)->name, &stack, &number))
            return true;
    return false;
}

static bool has_norm_of(const model *m, uint64_t size)
{
    static const char *const norms[] = {"*[Nn]orm*", "*ln_*", NULL};
    for (size_t i = m->tensors.first; i < m->tensors.end; i++) {
        const ckpt_tensor *tensor = ckpt_tensor_at(m->job, i);
        if (tensor->rank == 1 && tensor->shape[0] == size &&
            ckpt_text_matches_any(tensor->name, norms))
            return true;
    }
    return false;
}

/* An embedding may be narrower than the layers, whose norms then have the right width. */
static void check_width(const model *m)
{
    uint64_t size;
    const ckpt_json *setting = setting_of(m, &width, &size);
    if (!setting)
        return;
    uint64_t columns = m->embedding ? m->embedding->shape[1] : 0;
    if (columns && has_norm_of(m, columns) && !has_norm_of(m, size) &&
        !is_configured(m->root, &width, columns, false))
        flag_embedding(m, setting, columns, "column");
    else if (!count_with(m, size) && !is_composite(m) && has_layers(m))
        flag_setting(m, setting, "no tensor has that width, so from_pretrained refuses them");
}

/* Where layers are also counted by stages, the total is derived, and need be no stack's. */
static bool has_stages(const model *m)
{
    static const char *const lists[] = {"*block*", "*depth*", NULL};
    static const char *const counts[] = {"*_layers", "*_layer", NULL};
    size_t count = 0;
    CKPT_JSON_EACH (setting, m->text) {
        const char *key = (const char *)setting->key.data;
        if (ckpt_json_is(setting->first, CKPT_JSON_NUMBER) && ckpt_text_matches_any(key, lists))
            return true;
        count += setting->type == CKPT_JSON_NUMBER && ckpt_text_matches_any(key, counts);
    }
    return count > 2;
}

/* The stack of the most bytes is the model's own; the others are heads, adapters and towers. */
static void check_depth(const model *m)
{
    typedef struct {
        ckpt_bytes name;
        uint64_t count, size;
    } stack;
    ckpt_arena *arena = ckpt_scratch(m->job);
    uint64_t count, number;
    const ckpt_json *setting = setting_of(m, &depth, &count);
    ckpt_map by_name = {0};
    CKPT_LIST(stack) stacks = {0};
    for (size_t i = m->tensors.first; setting && i < m->tensors.end; i++) {
        const ckpt_tensor *tensor = ckpt_tensor_at(m->job, i);
        ckpt_bytes name;
        bool is_new;
        if (!parse_layer(tensor->name, &name, &number))
            continue;
        ckpt_map_value *position = ckpt_map_put(arena, &by_name, name, &is_new);
        if (!position || (is_new && !CKPT_PUSH(arena, &stacks, (stack){name})) || !stacks.items)
            return;
        if (is_new)
            position->number = stacks.count - 1;
        stack *own = &stacks.items[position->number];
        own->count = ckpt_max(own->count, number + 1);
        own->size += tensor->size;
    }
    const stack *largest = NULL;
    CKPT_EACH (next, &stacks) {
        if (next->count == count)
            return;
        largest = largest && largest->size >= next->size ? largest : next;
    }
    /* Layers that predict further tokens are counted apart, and follow the others. */
    if (!largest || has_stages(m) || is_configured(m->root, &depth, largest->count, false) ||
        is_configured(m->root, &prediction_depth, largest->count - count, false))
        return;
    flag_setting(m, setting,
                 ckpt_arena_printf(arena, "the weights have %s in %.*s; from_pretrained %s",
                                   ckpt_count_text(largest->count, "layer").text,
                                   (int)largest->name.size - 1, (const char *)largest->name.data,
                                   largest->count < count ? "leaves the others random"
                                                          : "drops the last ones"));
}

void ckpt_model_check_shapes(ckpt_job *job, ckpt_entry *folder, ckpt_shard_tensors tensors)
{
    model m = {job, folder, ckpt_model_json(job, folder, "config.json"), .tensors = tensors};
    /* A model that brings its own code may mean anything by these keys. */
    if (!ckpt_json_string_at(m.root, "model_type") || ckpt_json_member(m.root, "auto_map") ||
        tensors.first == tensors.end)
        return;
    m.text = ckpt_json_member(m.root, "text_config");
    m.text = ckpt_json_is(m.text, CKPT_JSON_OBJECT) ? m.text : m.root;
    m.embedding = find_embedding(&m);
    check_vocabulary(&m);
    check_width(&m);
    check_depth(&m);
}
