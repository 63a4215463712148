#include "tables/arrow_schema.h"

#include "digest/crc.h"

enum { SCHEMA_ENDIANNESS, SCHEMA_FIELDS, SCHEMA_METADATA };
enum { FIELD_NAME, FIELD_TAG = 2, FIELD_TYPE, FIELD_DICTIONARY, FIELD_CHILDREN, FIELD_METADATA };
enum { DICTIONARY_ID, DICTIONARY_INDEX_TYPE };

/* clang-format off */
enum {
    NULL_TYPE = 1, INT, FLOAT, BINARY, UTF8, BOOL, DECIMAL, DATE, TIME, TIMESTAMP, INTERVAL, LIST,
    STRUCT, UNION, FIXED_BINARY, FIXED_LIST, MAP, DURATION, LARGE_BINARY, LARGE_UTF8, LARGE_LIST,
    RUN_END_ENCODED, BINARY_VIEW, UTF8_VIEW, LIST_VIEW, LARGE_LIST_VIEW, TYPE_COUNT
};
/* clang-format on */

enum { DEEPEST = 128, LONGEST_NAME = 200, ANY = -1 };

static const struct {
    const char *layout;
    uint8_t bits; /* 0 if the type's own table says */
    int8_t child_count;
} types[TYPE_COUNT] = {
    [NULL_TYPE] = {""},
    [INT] = {"vf"},
    [FLOAT] = {"vf"},
    [BINARY] = {"vob", 32},
    [UTF8] = {"vos", 32},
    [BOOL] = {"vf", 1},
    [DECIMAL] = {"vf"},
    [DATE] = {"vf"},
    [TIME] = {"vf"},
    [TIMESTAMP] = {"vf", 64},
    [INTERVAL] = {"vf"},
    [LIST] = {"vo", 32, 1},
    [STRUCT] = {"v", 0, ANY},
    [UNION] = {"tf", 32, ANY},
    [FIXED_BINARY] = {"vf"},
    [FIXED_LIST] = {"v", 0, 1},
    [MAP] = {"vo", 32, 1},
    [DURATION] = {"vf", 64},
    [LARGE_BINARY] = {"vob", 64},
    [LARGE_UTF8] = {"vos", 64},
    [LARGE_LIST] = {"vo", 64, 1},
    [RUN_END_ENCODED] = {"", 0, 2},
    [BINARY_VIEW] = {"vf*", 128},
    [UTF8_VIEW] = {"vf*", 128},
    [LIST_VIEW] = {"vff", 32, 1},
    [LARGE_LIST_VIEW] = {"vff", 64, 1},
};

typedef struct {
    ckpt_arena *arena;
    ckpt_arrow_schema *schema;
    uint64_t fields_left; /* shared tables must not multiply them */
} parser;

static uint64_t bits_of(unsigned tag, const ckpt_flat_table *type)
{
    switch (tag) {
    case INT:
        return ckpt_flat_number(type, 0, 4, 0);
    case FLOAT:
        return 16U << (ckpt_flat_number(type, 0, 2, 0) & 3);
    case DECIMAL:
        return ckpt_flat_number(type, 2, 4, 128);
    case DATE:
        return ckpt_flat_number(type, 0, 2, 1) ? 64 : 32;
    case TIME:
        return ckpt_flat_number(type, 1, 4, 32);
    case INTERVAL:
        return 32U << (ckpt_flat_number(type, 0, 2, 0) & 3);
    case FIXED_BINARY:
        return 8 * ckpt_flat_number(type, 0, 4, 0);
    default:
        return types[tag].bits;
    }
}

static void read_type(const ckpt_flat_table *table, ckpt_arrow_field *field)
{
    unsigned tag = (unsigned)ckpt_flat_number(table, FIELD_TAG, 1, 0);
    ckpt_flat_table type = ckpt_flat_child(table, FIELD_TYPE);
    field->layout = "";
    if (tag >= TYPE_COUNT) {
        ckpt_fault_set(table->buffer->cursor.fault, CKPT_FAULT_UNSUPPORTED, table->offset,
                       "a column has a type that is not known here");
        return;
    }
    if (tag == 0 || !type.buffer ||
        (types[tag].child_count > 0 && field->child_count != (size_t)types[tag].child_count)) {
        ckpt_flat_malformed(table, "a field of its schema has no valid type");
        return;
    }
    bool is_sparse_union = tag == UNION && ckpt_flat_number(&type, 0, 2, 0) == 0;
    field->layout = is_sparse_union ? "t" : types[tag].layout;
    field->bits = bits_of(tag, &type);
    field->stride =
        tag == FIXED_LIST ? ckpt_flat_number(&type, 0, 4, 0) : tag == STRUCT || is_sparse_union;
    field->child_count = types[tag].child_count ? field->child_count : 0;
}

/* Batches hold only the indexes. The values come in batches of their own. */
static void read_dictionary(parser *self, const ckpt_flat_table *encoding, ckpt_arrow_field *field)
{
    ckpt_flat_table index_type = ckpt_flat_child(encoding, DICTIONARY_INDEX_TYPE);
    ckpt_arrow_field *values = CKPT_NEW(self->arena, ckpt_arrow_field);
    ckpt_map_value *slot =
        ckpt_map_put_number(self->arena, &self->schema->dictionaries,
                            ckpt_flat_number(encoding, DICTIONARY_ID, 8, 0), NULL);
    if (!values || !slot)
        return;
    *values = *field;
    slot->pointer = values;
    *field =
        (ckpt_arrow_field){field->name, "vf", index_type.buffer ? bits_of(INT, &index_type) : 32};
}

/* `column` is NULL at the top. */
static const ckpt_arrow_field *read_fields(parser *self, const ckpt_flat_vector *tables,
                                           const char *column, unsigned depth)
{
    if (tables->count == 0)
        return NULL;
    if (depth > DEEPEST || tables->count > self->fields_left) {
        ckpt_cursor_malformed(&tables->buffer->cursor, "the fields of its schema nest without end");
        return NULL;
    }
    self->fields_left -= tables->count;
    ckpt_arrow_field *fields = ckpt_arena_array(self->arena, tables->count, sizeof *fields);
    for (uint64_t i = 0; fields && ckpt_flat_has(tables, i); i++) {
        ckpt_flat_table table = ckpt_flat_table_at(tables, i);
        ckpt_bytes name = ckpt_flat_string(&table, FIELD_NAME, LONGEST_NAME);
        fields[i].name = column ? column : ckpt_arena_text(self->arena, name);
        ckpt_flat_vector children = ckpt_flat_items(&table, FIELD_CHILDREN, CKPT_FLAT_OFFSET_SIZE);
        fields[i].child_count = children.count;
        fields[i].children = read_fields(self, &children, fields[i].name, depth + 1);
        read_type(&table, &fields[i]);
        ckpt_arrow_find_key(&table, FIELD_METADATA, "", NULL);
        ckpt_flat_table encoding = ckpt_flat_child(&table, FIELD_DICTIONARY);
        if (encoding.buffer)
            read_dictionary(self, &encoding, &fields[i]);
    }
    return fields;
}

const ckpt_arrow_schema *ckpt_arrow_schema_read(ckpt_arena *arena, const ckpt_flat_table *table)
{
    parser self = {arena, table->buffer ? CKPT_NEW(arena, ckpt_arrow_schema) : NULL};
    if (!self.schema)
        return NULL;
    const ckpt_cursor *cursor = &table->buffer->cursor;
    self.fields_left = (cursor->end - table->buffer->start) / CKPT_FLAT_OFFSET_SIZE;
    ckpt_flat_vector fields = ckpt_flat_items(table, SCHEMA_FIELDS, CKPT_FLAT_OFFSET_SIZE);
    self.schema->field_count = fields.count;
    self.schema->fields = read_fields(&self, &fields, NULL, 0);
    self.schema->is_big_endian = ckpt_flat_number(table, SCHEMA_ENDIANNESS, 2, 0) != 0;
    self.schema->is_from_datasets =
        ckpt_arrow_find_key(table, SCHEMA_METADATA, "huggingface", NULL);
    return ckpt_cursor_failed(cursor) || arena->state != CKPT_ARENA_OK ? NULL : self.schema;
}

uint64_t ckpt_arrow_hash_name(const char *name)
{
    return UINT64_C(1) + ckpt_crc32c(0, ckpt_bytes_first(ckpt_bytes_of(name), LONGEST_NAME));
}

bool ckpt_arrow_find_key(const ckpt_flat_table *table, unsigned slot, const char *key,
                         ckpt_bytes *value)
{
    ckpt_flat_vector pairs = ckpt_flat_items(table, slot, CKPT_FLAT_OFFSET_SIZE);
    bool is_found = false;
    for (uint64_t i = 0; ckpt_flat_has(&pairs, i); i++) {
        ckpt_flat_table pair = ckpt_flat_table_at(&pairs, i);
        bool matches = ckpt_bytes_is(ckpt_flat_string(&pair, 0, strlen(key) + 1), key);
        ckpt_bytes text = ckpt_flat_string(&pair, 1, matches ? LONGEST_NAME : 0);
        if (matches && value)
            *value = text;
        is_found |= matches;
    }
    return is_found;
}

unsigned ckpt_arrow_version(const ckpt_flat_table *root)
{
    unsigned version = (unsigned)ckpt_flat_number(root, 0, 2, 0) + 1;
    if (root->buffer && version != 4 && version != 5)
        ckpt_fault_set(root->buffer->cursor.fault,
                       version == 6 ? CKPT_FAULT_UNSUPPORTED : CKPT_FAULT_MALFORMED, root->offset,
                       "its metadata is not of version 4 or 5");
    return version;
}
