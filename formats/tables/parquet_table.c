#include "tables/parquet_table.h"

#include "tables/footer.h"
#include "tables/parquet_pages.h"
#include "tables/parquet_unpack.h"

/* One file while it is described. */
typedef struct {
    ckpt_parquet_table *table;
    ckpt_arena arena;
    ckpt_table_footer footer;
    ckpt_parquet_metadata metadata;
} parquet_file;

/* False after a finding. Release the arena either way. */
static bool open_file(parquet_file *self, ckpt_parquet_table *table, ckpt_entry *file)
{
    ckpt_job *job = table->job;
    *self =
        (parquet_file){table, .footer = {file, CKPT_PARQUET_MAGIC, CKPT_PARQUET_ENCRYPTED_MAGIC}};
    ckpt_arena_init_child(&self->arena, ckpt_scratch(job));
    if (!ckpt_table_footer_load(job, &self->arena, &self->footer))
        return false;
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_table_footer_cursor(&self->footer, &fault);
    if (ckpt_parquet_metadata_read(&cursor, &self->arena, &self->metadata))
        return true;
    ckpt_flag_fault(job, file, &fault, "footer");
    return false;
}

static void declare_writer(parquet_file *self)
{
    enum { LONGEST = 64 };
    ckpt_bytes writer = self->metadata.writer;
    writer =
        ckpt_bytes_first(writer, ckpt_min(ckpt_bytes_find(writer, CKPT_LITERAL(" (")), LONGEST));
    if (writer.size)
        ckpt_declare_writer(self->table->job, "%s", ckpt_arena_text(&self->arena, writer));
}

/* Before 1.2.9, parquet-mr left the header of a dictionary out of a chunk's size. */
static uint64_t size_slack(parquet_file *self)
{
    static const char *const writers[] = {"parquet-mr", "parquet-mr version 1.[01].*",
                                          "parquet-mr version 1.2.[0-8]",
                                          "parquet-mr version 1.2.[0-8][!0-9]*", NULL};
    enum { LARGEST_DICTIONARY_HEADER = 100 };
    const char *writer = ckpt_arena_text(&self->arena, self->metadata.writer);
    return ckpt_text_matches_any(writer, writers) ? LARGEST_DICTIONARY_HEADER : 0;
}

static bool check_chunk(parquet_file *self, const ckpt_parquet_chunk *chunk)
{
    const ckpt_parquet_column *columns = self->metadata.columns.items;
    const char *reason = NULL;
    if (chunk->size == 0 || !ckpt_fits(chunk->offset, chunk->size, self->footer.offset))
        reason =
            "the footer places it outside the file's data, so bytes before the footer are lost "
            "or the footer is damaged";
    else if (columns[chunk->column].max_repetition ? chunk->value_count < chunk->row_count
                                                   : chunk->value_count != chunk->row_count)
        reason = "the footer's count of its values does not fit that of its rows";
    if (reason)
        ckpt_flag(self->table->job, CKPT_MALFORMED,
                  ckpt_item(ckpt_at(self->footer.file, self->footer.offset),
                            ckpt_parquet_chunk_name(&self->arena, columns, chunk)),
                  "%s", reason);
    return !reason;
}

static bool check_chunks(parquet_file *self)
{
    ckpt_job *job = self->table->job;
    ckpt_place whole = ckpt_in(self->footer.file);
    uint64_t slack = size_slack(self), data_end = 0;
    /* Until it took Arrow's name, this writer marked its compressed pages as plain. */
    bool mislabels =
        ckpt_bytes_starts(self->metadata.writer, CKPT_LITERAL("parquet-cpp version 1."));
    bool unpacks = true;
    CKPT_EACH (chunk, &self->metadata.chunks) {
        if (!check_chunk(self, chunk))
            return false;
        data_end = ckpt_max(data_end, chunk->offset + chunk->size);
        chunk->size = ckpt_min(chunk->size + slack, self->footer.offset - chunk->offset);
        chunk->is_always_compressed = mislabels;
        unpacks &= ckpt_parquet_unpacks(chunk->codec);
    }
    if (!unpacks)
        ckpt_flag(job, CKPT_UNSUPPORTED, whole, "it uses LZO, or a codec that is not known here");
    if (self->metadata.has_encrypted_columns)
        ckpt_flag(job, CKPT_UNSUPPORTED, whole, "some of its columns are encrypted");
    else if (self->metadata.references.count)
        ckpt_flag(job, CKPT_UNSUPPORTED, whole, "some of its columns lie in other files");
    else
        return !ckpt_table_flag_restart(job, &self->footer, data_end,
                                        ckpt_max(data_end, self->metadata.index_end));
    ckpt_declare_unproven(job, self->footer.file);
    return true;
}

/* Loaders go by the row groups, and fill the columns that a file lacks with nulls. */
static void compare_with_table(parquet_file *self)
{
    ckpt_parquet_table *table = self->table;
    const ckpt_parquet_metadata *metadata = &self->metadata;
    ckpt_place footer = ckpt_at(self->footer.file, self->footer.offset);
    if (metadata->recorded_row_count && metadata->recorded_row_count != metadata->row_count)
        ckpt_lower(ckpt_flag(table->job, CKPT_INCONSISTENT, footer,
                             "its row groups hold %s, but its footer counts %" PRId64,
                             ckpt_count_text(metadata->row_count, "row").text,
                             (int64_t)metadata->recorded_row_count),
                   CKPT_WARNING);
    if (!table->first) {
        table->first = self->footer.file;
        table->schema = metadata->schema;
    }
    if (table->has_one_schema && metadata->row_count && table->schema != metadata->schema)
        ckpt_lower(ckpt_flag(table->job, CKPT_INCONSISTENT, footer, "it has other columns than %s",
                             table->first->name),
                   CKPT_WARNING);
    table->row_count += metadata->row_count;
}

static bool is_same_column(const ckpt_parquet_column *a, const ckpt_parquet_column *b)
{
    return a->type == b->type && a->value_size == b->value_size &&
           a->max_definition == b->max_definition && a->max_repetition == b->max_repetition &&
           ckpt_text_is(a->name, b->name);
}

/* Puts the file's columns into the table, unless it has the same ones. */
static bool keep_columns(parquet_file *self)
{
    ckpt_parquet_table *table = self->table;
    const ckpt_parquet_column *own = self->metadata.columns.items;
    size_t count = self->metadata.columns.count, same = 0;
    while (same < ckpt_min(count, table->column_count) &&
           is_same_column(&own[same], &table->columns[same]))
        same++;
    if (same == count)
        return true;
    ckpt_parquet_column *kept = ckpt_arena_array(ckpt_lasting(table->job), count, sizeof *kept);
    if (!kept)
        return false;
    for (size_t i = 0; i < count; i++) {
        kept[i] = own[i];
        kept[i].name = ckpt_arena_string(ckpt_lasting(table->job), own[i].name);
    }
    table->columns = kept;
    table->column_count = count;
    return true;
}

/* False if the table has it already, or is not to have it. */
static bool take(ckpt_parquet_table *table, ckpt_entry *file, ckpt_role role)
{
    bool is_new = false;
    if (ckpt_is_file(file) && !ckpt_is_marked(file, CKPT_MARK_EXCLUDED))
        ckpt_map_put_number(ckpt_scratch(table->job), &table->added, (uintptr_t)file, &is_new);
    if (is_new)
        ckpt_take(table->job, file, role);
    return is_new && !ckpt_interrupted(table->job);
}

/* `summed` is what a summary says of all its row groups, or NULL. */
static void add_file(ckpt_parquet_table *table, ckpt_entry *file,
                     const ckpt_parquet_reference *summed)
{
    ckpt_job *job = table->job;
    if (!take(table, file, CKPT_ROLE_DATA))
        return;
    parquet_file self;
    const ckpt_parquet_metadata *metadata = &self.metadata;
    if (open_file(&self, table, file) && check_chunks(&self)) {
        declare_writer(&self);
        compare_with_table(&self);
        if (summed &&
            (summed->row_count != metadata->row_count || summed->layout != metadata->layout))
            ckpt_advise(job,
                        ckpt_flag(job, CKPT_INCONSISTENT, ckpt_in(file),
                                  "it is not the file of %s that _metadata describes",
                                  ckpt_count_text(summed->row_count, "row").text),
                        "restore it, or delete _metadata if it was replaced on purpose");
        if (!ckpt_settings_of(job)->quick && keep_columns(&self))
            ckpt_parquet_add_pages(job, file, table->columns, metadata->chunks.items,
                                   metadata->chunks.count);
    }
    ckpt_arena_release(&self.arena);
}

void ckpt_parquet_add_files(ckpt_parquet_table *table, ckpt_entries files)
{
    CKPT_EACH (file, &files)
        add_file(table, *file, NULL);
    if (table->first)
        ckpt_declare_count(table->job, table->row_count);
}

static int compare_references(const void *a, const void *b)
{
    return ckpt_bytes_compare(((const ckpt_parquet_reference *)a)->path,
                              ((const ckpt_parquet_reference *)b)->path);
}

/* Leaves one for each file, with the sums of its row groups. */
static void join_references(ckpt_parquet_metadata *metadata)
{
    size_t kept = 0;
    CKPT_SORT(&metadata->references, compare_references);
    CKPT_EACH (each, &metadata->references) {
        ckpt_parquet_reference *last = kept ? &metadata->references.items[kept - 1] : NULL;
        if (last && ckpt_bytes_equal(last->path, each->path)) {
            last->row_count += each->row_count;
            last->layout += each->layout;
        } else {
            metadata->references.items[kept++] = *each;
        }
    }
    metadata->references.count = kept;
}

/* Some writers record absolute paths, which say nothing once the folder has moved. */
static void add_summary(ckpt_parquet_table *table, ckpt_entry *file)
{
    if (!take(table, file, CKPT_ROLE_INDEX))
        return;
    parquet_file self;
    if (open_file(&self, table, file)) {
        declare_writer(&self);
        join_references(&self.metadata);
        CKPT_EACH (each, &self.metadata.references) {
            const char *path = ckpt_arena_text(&self.arena, each->path);
            if (ckpt_path_stays_inside(path) && !strstr(path, "://"))
                add_file(table, ckpt_require(table->job, file->parent, path, CKPT_ROLE_DATA), each);
        }
    }
    ckpt_arena_release(&self.arena);
}

static const char *const summary_names[] = {"_metadata", "_common_metadata"};

void ckpt_parquet_add_summaries(ckpt_parquet_table *table, ckpt_entry *folder)
{
    for (size_t i = 0; i < CKPT_COUNT(summary_names); i++)
        add_summary(table, ckpt_child(table->job, folder, summary_names[i]));
    ckpt_parquet_add_files(table, (ckpt_entries){0});
}

bool ckpt_parquet_names_summary(const char *name)
{
    return ckpt_text_is(name, summary_names[0]) || ckpt_text_is(name, summary_names[1]);
}
