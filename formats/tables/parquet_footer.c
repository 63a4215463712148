#include "tables/parquet_footer.h"

#include "digest/crc.h"
#include "wire/thrift.h"

#define BIT CKPT_THRIFT_BIT

/* The ids of parquet.thrift. */
enum { FILE_SCHEMA = 2, FILE_ROWS, FILE_GROUPS, FILE_WRITER = 6 };
enum { ELEMENT_TYPE = 1, ELEMENT_SIZE, ELEMENT_REPETITION, ELEMENT_NAME, ELEMENT_CHILDREN };
enum { GROUP_COLUMNS = 1, GROUP_ROWS = 3 };
enum { CHUNK_PATH = 1, CHUNK_METADATA = 3, CHUNK_OFFSET_INDEX, CHUNK_COLUMN_INDEX = 6 };
enum { CHUNK_CRYPTO = 8 };
enum { META_TYPE = 1, META_CODEC = 4, META_VALUES, META_SIZE = 7, META_DATA = 9 };
enum { META_DICTIONARY = 11, META_BLOOM_FILTER = 14 };
enum { REQUIRED, OPTIONAL, REPEATED };

enum { DEEPEST = 1000, LONGEST_NAME = 200 };

/* A group of the schema whose children are being read. */
typedef struct {
    ckpt_parquet_column column;
    int64_t children_left;
} open_group;

typedef struct {
    ckpt_arena *arena;
    ckpt_parquet_metadata *metadata;
    CKPT_LIST(open_group) open;
    bool has_root;
    ckpt_bytes name, path;            /* of the current element and chunk */
    ckpt_thrift_struct chunk_fields;  /* its ColumnMetaData */
    uint32_t group, column;           /* that are being read */
    ckpt_parquet_reference reference; /* of the current group */
} parser;

/* Returns true, as a hook that has dealt with its struct. */
static bool refuse(const ckpt_cursor *start, const char *reason)
{
    ckpt_cursor_malformed(start, reason);
    return true;
}

static bool checked(const ckpt_cursor *cursor, bool has_memory)
{
    if (!has_memory)
        ckpt_cursor_fail(cursor, CKPT_FAULT_INTERRUPTED, NULL);
    return true;
}

static void note_name(void *context, ckpt_bytes bytes, int id)
{
    if (id == ELEMENT_NAME)
        ((parser *)context)->name = bytes;
}

/* Its parent's, with one more name and the levels that it adds. */
static ckpt_parquet_column descend(parser *self, int64_t repetition)
{
    open_group *parent = &self->open.items[self->open.count - 1];
    ckpt_parquet_column column = parent->column;
    parent->children_left--;
    if (self->open.count == 1)
        self->metadata->schema += ckpt_crc32c(0, self->name);
    const char *own = ckpt_arena_text(self->arena, ckpt_bytes_first(self->name, LONGEST_NAME));
    if (!column.name)
        column.name = own;
    else if (strlen(column.name) < LONGEST_NAME)
        column.name = ckpt_arena_join(self->arena, (const char *[]){column.name, ".", own, NULL});
    column.max_definition += repetition != REQUIRED;
    column.max_repetition += repetition == REPEATED;
    return column;
}

static bool add_column(parser *self, const ckpt_cursor *start, ckpt_parquet_column column,
                       const ckpt_thrift_struct *fields)
{
    static const uint8_t value_sizes[] = {0, 4, 8, 12, 4, 8, 0, 0};
    int64_t type = fields->values[ELEMENT_TYPE], size = fields->values[ELEMENT_SIZE];
    if (type < 0 || type > CKPT_PARQUET_FIXED_LEN_BYTE_ARRAY ||
        (type == CKPT_PARQUET_FIXED_LEN_BYTE_ARRAY && (size < 0 || size > INT32_MAX)))
        return refuse(start, "a column of its schema has no valid type");
    column.type = (ckpt_parquet_type)type;
    column.value_size =
        type == CKPT_PARQUET_FIXED_LEN_BYTE_ARRAY ? (uint32_t)size : value_sizes[type];
    return checked(start, CKPT_PUSH(self->arena, &self->metadata->columns, column));
}

/* The schema is a tree in preorder, in which each group counts its children. */
static bool read_element(parser *self, ckpt_cursor *cursor)
{
    ckpt_cursor start = *cursor;
    ckpt_thrift_struct fields;
    self->name = (ckpt_bytes){0};
    if (!ckpt_thrift_read(cursor, &fields, (ckpt_thrift_visitor){NULL, note_name, self}))
        return true;
    int64_t children = fields.values[ELEMENT_CHILDREN];
    uint64_t repetition = fields.values[ELEMENT_REPETITION];
    if (!self->name.data || children < 0 ||
        (self->has_root && (self->open.count == 0 || repetition > REPEATED)))
        return refuse(&start, "an element of its schema is invalid");
    if (self->open.count > DEEPEST)
        return !ckpt_cursor_fail(&start, CKPT_FAULT_LIMIT, "its schema nests more than 1,000 deep");
    open_group group = {.children_left = children};
    if (self->has_root)
        group.column = descend(self, (int64_t)repetition);
    if (self->has_root && children == 0 && ckpt_thrift_has(&fields, BIT(ELEMENT_TYPE)))
        add_column(self, &start, group.column, &fields);
    else
        checked(cursor, CKPT_PUSH(self->arena, &self->open, group));
    self->has_root = true;
    while (self->open.count && self->open.items[self->open.count - 1].children_left == 0)
        self->open.count--;
    return true;
}

static void note_path(void *context, ckpt_bytes bytes, int id)
{
    if (id == CHUNK_PATH)
        ((parser *)context)->path = bytes;
}

static bool read_chunk_metadata(void *context, ckpt_cursor *cursor, int id)
{
    if (id == CHUNK_METADATA)
        ckpt_thrift_read(cursor, &((parser *)context)->chunk_fields, (ckpt_thrift_visitor){0});
    return id == CHUNK_METADATA;
}

/* The field after an index's offset is its size. */
static void note_index(parser *self, const ckpt_thrift_struct *fields, int id)
{
    uint64_t end = (uint64_t)fields->values[id] + (uint64_t)fields->values[id + 1];
    self->metadata->index_end = ckpt_max(self->metadata->index_end, end);
}

static bool add_chunk(parser *self, const ckpt_cursor *start)
{
    const int64_t *values = self->chunk_fields.values;
    int64_t offset = values[META_DATA], dictionary = values[META_DICTIONARY];
    if (!ckpt_thrift_has(&self->chunk_fields, BIT(META_TYPE) | BIT(META_CODEC) | BIT(META_VALUES) |
                                                  BIT(META_SIZE) | BIT(META_DATA)) ||
        (offset | values[META_SIZE] | values[META_VALUES]) < 0 ||
        (uint64_t)values[META_CODEC] > UINT8_MAX)
        return refuse(start, "the description of a column chunk is invalid");
    /* Some writers give 0 for a dictionary that is absent, or that lies at the data's offset. */
    ckpt_parquet_chunk chunk = {dictionary > 0 && dictionary < offset ? dictionary : offset,
                                values[META_SIZE],
                                values[META_VALUES],
                                .group = self->group,
                                .column = self->column,
                                .codec = (uint8_t)values[META_CODEC]};
    if (chunk.value_count)
        self->reference.layout += (chunk.offset + 1) * (chunk.offset + chunk.size);
    if (self->path.size)
        self->reference.path = self->path;
    return self->path.size ||
           checked(start, CKPT_PUSH(self->arena, &self->metadata->chunks, chunk));
}

static bool read_chunk(void *context, ckpt_cursor *cursor, int id)
{
    parser *self = context;
    if (id != GROUP_COLUMNS)
        return false;
    ckpt_cursor start = *cursor;
    ckpt_thrift_struct fields;
    self->path = (ckpt_bytes){0};
    self->chunk_fields.present = 0;
    if (!ckpt_thrift_read(cursor, &fields,
                          (ckpt_thrift_visitor){read_chunk_metadata, note_path, self}))
        return true;
    note_index(self, &fields, CHUNK_OFFSET_INDEX);
    note_index(self, &fields, CHUNK_COLUMN_INDEX);
    note_index(self, &self->chunk_fields, META_BLOOM_FILTER);
    if (ckpt_thrift_has(&fields, BIT(CHUNK_CRYPTO)))
        self->metadata->has_encrypted_columns = true;
    else
        add_chunk(self, &start);
    self->column++;
    return true;
}

/* Writers put the schema first, as the order of the ids demands. */
static bool read_group(parser *self, ckpt_cursor *cursor)
{
    ckpt_parquet_metadata *metadata = self->metadata;
    ckpt_cursor start = *cursor;
    ckpt_thrift_struct fields;
    size_t first = metadata->chunks.count;
    self->column = 0;
    self->reference = (ckpt_parquet_reference){0};
    if (!ckpt_thrift_read(cursor, &fields, (ckpt_thrift_visitor){read_chunk, NULL, self}))
        return true;
    int64_t row_count = fields.values[GROUP_ROWS];
    if (!ckpt_thrift_has(&fields, BIT(GROUP_ROWS)) || row_count < 0 ||
        !ckpt_add(metadata->row_count, row_count, &metadata->row_count))
        return refuse(&start, "a row group has no valid count of rows");
    if (row_count == 0)
        metadata->chunks.count = first;
    else if (self->column != metadata->columns.count)
        return refuse(&start, "a row group does not have the columns of the schema");
    for (size_t i = first; i < metadata->chunks.count; i++)
        metadata->chunks.items[i].row_count = row_count;
    self->group++;
    self->reference.row_count = row_count;
    metadata->layout += self->reference.layout;
    return !self->reference.path.size ||
           checked(cursor, CKPT_PUSH(self->arena, &metadata->references, self->reference));
}

static bool read_part(void *context, ckpt_cursor *cursor, int id)
{
    return id == FILE_SCHEMA ? read_element(context, cursor)
                             : id == FILE_GROUPS && read_group(context, cursor);
}

static void note_writer(void *context, ckpt_bytes bytes, int id)
{
    if (id == FILE_WRITER)
        ((parser *)context)->metadata->writer = bytes;
}

bool ckpt_parquet_metadata_read(ckpt_cursor *cursor, ckpt_arena *arena,
                                ckpt_parquet_metadata *metadata)
{
    *metadata = (ckpt_parquet_metadata){0};
    parser self = {arena, metadata};
    ckpt_cursor start = *cursor;
    ckpt_thrift_struct fields;
    if (!ckpt_thrift_read(cursor, &fields, (ckpt_thrift_visitor){read_part, note_writer, &self}))
        return false;
    if (!self.has_root || !ckpt_thrift_has(&fields, BIT(FILE_ROWS) | BIT(FILE_GROUPS)))
        return ckpt_cursor_malformed(&start, "it lacks the schema or the row groups");
    if (self.open.count)
        return ckpt_cursor_malformed(&start, "its schema lacks elements that it counts");
    metadata->recorded_row_count = fields.values[FILE_ROWS];
    return arena->state == CKPT_ARENA_OK;
}
