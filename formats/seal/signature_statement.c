/* The in-toto statement within a signature. Even one that verifies is not taken on trust. */
#include "seal/seal.h"
#include "seal/signature_bundle.h"

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    ckpt_statement *statement;
    const char *hash_name;
    ckpt_buffer digests; /* in the order listed */
} parser;

static bool refuse(const parser *self, const char *item, const char *reason)
{
    ckpt_flag(self->job, CKPT_MALFORMED, ckpt_item(ckpt_in(self->file), item), "%s", reason);
    return false;
}

/* NULL unless it is a string without a NUL. */
static const char *text_of(const ckpt_json *value)
{
    const char *text = ckpt_json_string(value);
    return text && strlen(text) == value->text.size ? text : NULL;
}

/* The reference tool appends the size of the shards. */
static bool names_hash(const char *text, const char *name)
{
    return text && ckpt_text_starts(text, name) &&
           (!text[strlen(name)] || ckpt_text_starts(text + strlen(name), "-sharded-"));
}

static bool choose_hash(parser *self, const char *type)
{
    static const struct {
        const char *name;
        ckpt_hash_kind kind;
    } hashes[] = {{"sha256", CKPT_SHA256}, {"blake2b", CKPT_BLAKE2B}};
    for (size_t i = 0; i < CKPT_COUNT(hashes); i++) {
        if (names_hash(type, hashes[i].name)) {
            self->hash_name = hashes[i].name;
            self->statement->hash_kind = hashes[i].kind;
            return true;
        }
    }
    ckpt_flag(self->job, CKPT_UNSUPPORTED, ckpt_in(self->file),
              "its files are hashed with %.32s, and only sha256 and blake2b can be checked", type);
    return false;
}

static bool read_serialization(parser *self, const ckpt_json *settings)
{
    ckpt_statement *statement = self->statement;
    ckpt_arena *arena = ckpt_lasting(self->job);
    const ckpt_json *links = ckpt_json_member(settings, "allow_symlinks");
    const char *hash_type = text_of(ckpt_json_member(settings, "hash_type"));
    statement->is_sharded = ckpt_json_says(settings, "method", "shards");
    statement->allows_links = ckpt_json_is(links, CKPT_JSON_TRUE);
    if (!statement->is_sharded && !ckpt_json_says(settings, "method", "files"))
        return refuse(self, NULL, "its method is neither files nor shards");
    if (!hash_type || (!statement->allows_links && !ckpt_json_is(links, CKPT_JSON_FALSE)))
        return refuse(self, NULL, "it lacks hash_type or allow_symlinks");
    CKPT_JSON_EACH (path, ckpt_json_member(settings, "ignore_paths"))
        if (text_of(path))
            (void)CKPT_PUSH(arena, &statement->ignored, ckpt_arena_text(arena, path->text));
    return choose_hash(self, hash_type);
}

static bool take_last_number(ckpt_bytes *name, uint64_t *number)
{
    const uint8_t *colon = memrchr(name->data, ':', name->size);
    if (!colon)
        return false;
    ckpt_bytes digits = ckpt_bytes_after(*name, (size_t)(colon - name->data) + 1);
    name->size -= digits.size + 1;
    return ckpt_bytes_decimal(digits, number);
}

static bool read_resource(parser *self, const ckpt_json *listed)
{
    ckpt_statement *statement = self->statement;
    const char *spelled = text_of(ckpt_json_member(listed, "name"));
    const char *digest = text_of(ckpt_json_member(listed, "digest"));
    size_t hash_size = ckpt_hash_size(statement->hash_kind);
    ckpt_resource resource = {.end = CKPT_UNKNOWN};
    if (!spelled || !digest || !ckpt_hex_decode(ckpt_bytes_of(digest), resource.hash, hash_size) ||
        !names_hash(text_of(ckpt_json_member(listed, "algorithm")), self->hash_name))
        return refuse(self, spelled, "a resource lacks its name, or a digest of the stated kind");
    ckpt_bytes name = ckpt_bytes_of(spelled);
    if (statement->is_sharded &&
        (!take_last_number(&name, &resource.end) || !take_last_number(&name, &resource.start) ||
         resource.start >= resource.end || resource.end == CKPT_UNKNOWN))
        return refuse(self, spelled, "a shard's name must be PATH:START:END");
    if (!ckpt_is_plain_path(name) && !ckpt_bytes_is(name, CKPT_WHOLE_MODEL))
        return refuse(self, spelled, "this name is not a plain path within the model");
    resource.name = ckpt_arena_text(ckpt_lasting(self->job), name);
    return ckpt_buffer_append(ckpt_scratch(self->job), &self->digests,
                              (ckpt_bytes){resource.hash, hash_size}) &&
           CKPT_PUSH(ckpt_lasting(self->job), &statement->resources, resource);
}

static bool read_subject(parser *self, const ckpt_json *subjects)
{
    const ckpt_json *subject = ckpt_json_first(subjects);
    const char *name = text_of(ckpt_json_member(subject, "name"));
    const char *digest = text_of(ckpt_json_member(ckpt_json_member(subject, "digest"), "sha256"));
    uint8_t stated[CKPT_SHA256_SIZE];
    uint8_t computed[CKPT_HASH_MAX_SIZE];
    if (!name || !digest || subjects->count != 1 ||
        !ckpt_hex_decode(ckpt_bytes_of(digest), stated, sizeof stated))
        return refuse(self, NULL, "it must have one subject, with a name and a SHA-256");
    self->statement->subject = ckpt_arena_string(ckpt_lasting(self->job), name);
    return (ckpt_hash(CKPT_SHA256, ckpt_buffer_bytes(&self->digests), computed) &&
            memcmp(stated, computed, sizeof stated) == 0) ||
           refuse(self, NULL, "its subject's digest is not that of its resources");
}

static int compare_resources(const void *a, const void *b)
{
    const ckpt_resource *first = a;
    const ckpt_resource *second = b;
    int order = strcmp(first->name, second->name);
    return order ? order : ckpt_order(first->start, second->start);
}

/* Writers disagree on the order, so none is demanded. */
static bool put_in_order(const parser *self)
{
    ckpt_statement *statement = self->statement;
    CKPT_SORT(&statement->resources, compare_resources);
    const ckpt_resource *first = statement->resources.items;
    const ckpt_resource *last = first + statement->resources.count - 1;
    CKPT_EACH (each, &statement->resources) {
        bool continues = each > first && ckpt_text_is(each->name, each[-1].name);
        if (each->start != (continues ? each[-1].end : 0))
            return refuse(self, each->name, "it is listed twice, or only in part");
        if (ckpt_text_is(each->name, CKPT_WHOLE_MODEL) && !ckpt_text_is(first->name, last->name))
            return refuse(self, each->name, "a model that is one file can have no others");
    }
    return true;
}

bool ckpt_read_statement(ckpt_job *job, ckpt_entry *file, ckpt_bytes payload,
                         ckpt_statement *statement)
{
    parser self = {job, file, statement};
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(payload, 0, &fault);
    const ckpt_json *root = ckpt_json_parse(&cursor, ckpt_scratch(job), CKPT_JSON_STRICT);
    if (!ckpt_json_says(root, "_type", CKPT_STATEMENT_TYPE) ||
        !ckpt_json_says(root, "predicateType", CKPT_PREDICATE_TYPE))
        return refuse(&self, NULL, "what it signs is no statement of type " CKPT_PREDICATE_TYPE);
    const ckpt_json *predicate = ckpt_json_member(root, "predicate");
    if (!read_serialization(&self, ckpt_json_member(predicate, "serialization")))
        return false;
    CKPT_JSON_EACH (listed, ckpt_json_member(predicate, "resources"))
        if (!read_resource(&self, listed))
            return false;
    if (statement->resources.count == 0)
        return refuse(&self, NULL, "it lists no files");
    return read_subject(&self, ckpt_json_member(root, "subject")) && put_in_order(&self);
}
