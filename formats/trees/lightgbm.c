/*
 * LightGBM's text models of 2.0 to 4.x, under any name (src/boosting/gbdt_model_text.cpp):
 *
 *     tree  KEY=VALUE...  tree_sizes=BYTES...
 *     (Tree=N  KEY=NUMBERS...  an empty line)...  end of trees
 *     feature_importances: ...  parameters: ... end of parameters  pandas_categorical:JSON
 *
 * The loader finds each tree by `tree_sizes`, if that is there, and predicts without what follows
 * the trees. There is no checksum: a changed digit cannot be detected.
 */
#include "formats.h"
#include "reader/remote.h"
#include "trees/forest.h"
#include "wire/json_pull.h"

#define CATEGORIES_KEY "pandas_categorical:"

enum { LEAF_COUNT, CATEGORY_COUNT, VALUES, LEFT, RIGHT, FEATURES, INTERCEPTS, SLOPES };

typedef enum { ONE, PER_LEAF, PER_SPLIT, ANY } list_length;

static const struct {
    const char *key;
    list_length length;
    bool is_required;
} lists[] = {
    [LEAF_COUNT] = {"num_leaves", ONE, true},
    [CATEGORY_COUNT] = {"num_cat", ONE, true},
    [VALUES] = {"leaf_value", PER_LEAF, true},
    [LEFT] = {"left_child", PER_SPLIT, true},
    [RIGHT] = {"right_child", PER_SPLIT, true},
    [FEATURES] = {"split_feature", PER_SPLIT, true},
    [INTERCEPTS] = {"leaf_const", PER_LEAF},
    [SLOPES] = {"leaf_coeff", ANY},
    {"threshold", PER_SPLIT, true},
    {"split_gain", PER_SPLIT},
    {"decision_type", PER_SPLIT},
    {"leaf_weight", PER_LEAF},
    {"leaf_count", PER_LEAF},
    {"internal_value", PER_SPLIT},
    {"internal_weight", PER_SPLIT},
    {"internal_count", PER_SPLIT},
    {"", ANY}, /* any other */
};

enum { OTHER = CKPT_COUNT(lists) - 1 };

static const char *const header_keys[] = {"num_class", "label_index", "max_feature_idx",
                                          "feature_names", "feature_infos"};

typedef struct {
    ckpt_forest forest;
    ckpt_cursor cursor;
    ckpt_bytes line; /* the current one, without its end */
    uint64_t line_offset;
    bool is_whole, has_crlf; /* of that line */

    unsigned seen_in_header, seen_in_tree; /* a bit for each key */
    uint64_t feature_count;
    bool has_sizes, has_categories;
    ckpt_numbers tree_sizes, lists[CKPT_COUNT(lists)], values;
} model;

static ckpt_bid bid(ckpt_job *job, ckpt_entry *file)
{
    enum { LEAST_SIZE = sizeof "tree\nversion=" - 1 };
    static const char *const openings[] = {"tree\nversion=v", "tree\r\nversion=v",
                                           "tree\nnum_class=", "tree\r\nnum_class="};
    ckpt_bytes head = ckpt_head(job, file);
    for (size_t i = 0; head.size >= LEAST_SIZE && i < CKPT_COUNT(openings); i++) {
        ckpt_bytes opening = ckpt_bytes_first(ckpt_bytes_of(openings[i]), head.size);
        if (ckpt_bytes_starts(head, opening))
            return (ckpt_bid){CKPT_BID_MAGIC};
    }
    return (ckpt_bid){CKPT_BID_NONE};
}

static bool refuse(const model *m, const char *reason)
{
    return ckpt_fault_set(m->cursor.fault, CKPT_FAULT_MALFORMED, m->line_offset, reason);
}

/* False at the end of the file, and on a fault. */
static bool next_line(model *m)
{
    m->line = CKPT_LITERAL("");
    m->line_offset = m->cursor.offset;
    if (ckpt_cursor_failed(&m->cursor) || !ckpt_cursor_line(&m->cursor, &m->line))
        return false;
    m->is_whole = m->cursor.offset > m->line_offset + m->line.size;
    m->has_crlf = ckpt_bytes_ends(m->line, CKPT_LITERAL("\r"));
    m->line.size -= m->has_crlf;
    const uint8_t *zero = memchr(m->line.data, 0, m->line.size);
    return !zero || ckpt_fault_set(m->cursor.fault, CKPT_FAULT_MALFORMED,
                                   m->line_offset + (uint64_t)(zero - m->line.data),
                                   "a zero byte stands in the text");
}

static bool next_whole_line(model *m)
{
    return (next_line(m) && m->is_whole) ||
           ckpt_cursor_fail(&m->cursor, CKPT_FAULT_CUT, "it ends before its trees do");
}

static bool line_starts(const model *m, const char *text)
{
    return ckpt_bytes_starts(m->line, ckpt_bytes_of(text));
}

/* The first releases go straight on to the importances. */
static bool is_after_trees(const model *m)
{
    return line_starts(m, "end of trees") || line_starts(m, "feature importances:");
}

static bool read_numbers(model *m, ckpt_bytes text, ckpt_numbers *numbers)
{
    numbers->count = 0;
    while (text.size) {
        ckpt_bytes word = ckpt_bytes_split(&text, ' ');
        double number;
        if (word.size && !ckpt_forest_parse_number(word, &number))
            return refuse(m, "expected only numbers in this line");
        if (word.size && !CKPT_PUSH(ckpt_scratch(m->forest.job), numbers, number))
            return ckpt_cursor_fail(&m->cursor, CKPT_FAULT_INTERRUPTED, NULL);
    }
    return true;
}

static uint64_t word_count(ckpt_bytes text)
{
    uint64_t count = 0;
    while (text.size)
        count += ckpt_bytes_split(&text, ' ').size > 0;
    return count;
}

static bool read_header_line(model *m)
{
    ckpt_bytes value = m->line, key = ckpt_bytes_split(&value, '=');
    for (size_t i = 0; i < CKPT_COUNT(header_keys); i++)
        m->seen_in_header |= (unsigned)ckpt_bytes_is(key, header_keys[i]) << i;
    if (ckpt_bytes_is(key, "tree_sizes"))
        return m->has_sizes = read_numbers(m, value, &m->tree_sizes);
    if (ckpt_bytes_is(key, "max_feature_idx"))
        return (ckpt_bytes_decimal(value, &m->feature_count) && ++m->feature_count) ||
               refuse(m, "expected the index of the last feature");
    bool has_each_feature = ckpt_bytes_is(key, "feature_names") ||
                            ckpt_bytes_is(key, "feature_infos") ||
                            ckpt_bytes_is(key, "monotone_constraints");
    return !has_each_feature || !m->feature_count || word_count(value) == m->feature_count ||
           refuse(m, "this line does not have one entry for each feature");
}

/* Stops at the line that follows the header. */
static bool read_header(model *m)
{
    while (next_whole_line(m) && !line_starts(m, "Tree=") && !is_after_trees(m))
        read_header_line(m);
    for (size_t i = 0; i < CKPT_COUNT(header_keys); i++)
        if (!(m->seen_in_header & 1U << i))
            refuse(m, ckpt_arena_printf(ckpt_scratch(m->forest.job), "the header lacks \"%s\"",
                                        header_keys[i]));
    return !ckpt_cursor_failed(&m->cursor);
}

static bool read_tree_line(model *m)
{
    ckpt_bytes value = m->line, key = ckpt_bytes_split(&value, '=');
    if (key.size == m->line.size)
        return refuse(m, "expected a key and its values in this line of a tree");
    size_t i = 0;
    while (i < OTHER && !ckpt_bytes_is(key, lists[i].key))
        i++;
    m->seen_in_tree |= 1U << i;
    return read_numbers(m, value, &m->lists[i]);
}

/* Of a tree that is one leaf, the loader reads only the value. */
static bool check_lengths(model *m, uint64_t start)
{
    size_t leaf_count = m->lists[VALUES].count;
    for (size_t i = 0; i < OTHER && (i <= VALUES || leaf_count > 1); i++) {
        size_t wanted = lists[i].length == ONE ? 1 : leaf_count - (lists[i].length == PER_SPLIT);
        bool is_there = m->seen_in_tree & 1U << i;
        if (!is_there && lists[i].is_required)
            return ckpt_forest_refuse(&m->forest, start, "lacks \"%s\"", lists[i].key);
        if (is_there && lists[i].length != ANY && m->lists[i].count != wanted)
            return ckpt_forest_refuse(&m->forest, start, "has %s in \"%s\", where %zu belong",
                                      ckpt_count_text(m->lists[i].count, "number").text,
                                      lists[i].key, wanted);
    }
    return (leaf_count && m->lists[LEAF_COUNT].items[0] == (double)leaf_count) ||
           ckpt_forest_refuse(&m->forest, start, "does not have as many leaves as it declares");
}

/* Splits and leaves are numbered apart, leaf N as -1 - N. Here the leaves follow the splits. */
static bool add_tree(model *m, ckpt_range range)
{
    ckpt_arena *arena = ckpt_scratch(m->forest.job);
    size_t split_count = m->lists[VALUES].count - 1;
    bool has_room = true;
    m->values.count = 0;
    for (size_t side = LEFT; side <= RIGHT; side++) {
        m->lists[side].count = split_count;
        CKPT_EACH (child, &m->lists[side])
            *child = *child < 0                     ? (double)split_count - 1 - *child
                     : *child < (double)split_count ? *child
                                                    : -2;
    }
    for (size_t i = 0; i < split_count; i++)
        has_room &= CKPT_PUSH(arena, &m->values, 0);
    CKPT_EACH (value, &m->lists[VALUES])
        has_room &= CKPT_PUSH(arena, &m->values, *value) && CKPT_PUSH(arena, &m->lists[LEFT], -1);
    /* In a linear tree, each leaf predicts with a linear model of its own. */
    for (size_t list = INTERCEPTS; list <= SLOPES; list++)
        CKPT_EACH (value, &m->lists[list])
            ckpt_forest_note_value(&m->forest, range.offset, *value);
    m->has_categories |= m->lists[CATEGORY_COUNT].items[0] > 0;
    return has_room &&
           ckpt_forest_add_tree(&m->forest,
                                &(ckpt_decision_tree){range, &m->lists[LEFT], &m->lists[RIGHT],
                                                      &m->lists[FEATURES], &m->values});
}

static bool read_tree(model *m)
{
    uint64_t start = m->line_offset;
    m->seen_in_tree = 0;
    for (size_t i = 0; i < CKPT_COUNT(lists); i++)
        m->lists[i].count = 0;
    while (next_whole_line(m) && m->line.size)
        read_tree_line(m);
    return !ckpt_cursor_failed(&m->cursor) && check_lengths(m, start) &&
           add_tree(m, (ckpt_range){start, m->line_offset - start});
}

static bool is_where_expected(model *m, double expected_offset)
{
    if (m->forest.tree_count == m->tree_sizes.count)
        return ckpt_forest_refuse(&m->forest, m->line_offset,
                                  "is not in \"tree_sizes\", so LightGBM leaves it out");
    return expected_offset == (double)m->line_offset ||
           ckpt_forest_refuse(&m->forest, m->line_offset, "is not where \"tree_sizes\" puts it%s",
                              m->has_crlf ? ", since the lines end in CR LF" : "");
}

/* A file that has all the trees of `tree_sizes` may end after them. */
static bool read_trees(model *m)
{
    double expected_offset = (double)m->line_offset;
    while (line_starts(m, "Tree=")) {
        if (m->has_sizes && !is_where_expected(m, expected_offset))
            return false;
        expected_offset += m->has_sizes ? m->tree_sizes.items[m->forest.tree_count] : 0;
        if (!read_tree(m))
            return false;
        bool is_last = m->has_sizes && m->forest.tree_count == m->tree_sizes.count;
        while ((is_last ? next_line(m) : next_whole_line(m)) && m->line.size == 0)
            continue;
    }
    if (m->has_sizes)
        return m->forest.tree_count == m->tree_sizes.count ||
               refuse(m, "expected another of the trees in \"tree_sizes\"");
    return is_after_trees(m) || refuse(m, "expected a tree or the end of the trees");
}

/* Python's loader parses this line, which gives the categories of a data frame their numbers. */
static void read_categories(model *m)
{
    size_t key_size = strlen(CATEGORIES_KEY);
    ckpt_fault fault = {0};
    if (ckpt_json_validate(ckpt_bytes_after(m->line, key_size), m->line_offset + key_size,
                           CKPT_JSON_PYTHON, &fault))
        return;
    bool is_cut = fault.kind == CKPT_FAULT_CUT && !m->is_whole;
    ckpt_fault_set(m->cursor.fault, is_cut ? CKPT_FAULT_CUT : CKPT_FAULT_MALFORMED, fault.offset,
                   "the list of categories is not whole");
}

static void read_rest(model *m)
{
    bool has_importances = is_after_trees(m) && !line_starts(m, "end");
    bool is_in_parameters = false, is_whole = false;
    while (next_line(m)) {
        is_whole = m->is_whole || line_starts(m, CATEGORIES_KEY) || line_starts(m, "end of");
        has_importances |= line_starts(m, "feature");
        if (line_starts(m, "parameters:") || line_starts(m, "end of parameters"))
            is_in_parameters = line_starts(m, "parameters:");
        else if (line_starts(m, CATEGORIES_KEY))
            read_categories(m);
    }
    if (ckpt_cursor_failed(&m->cursor) ||
        (has_importances && !is_in_parameters && (is_whole || m->is_whole)))
        return;
    ckpt_finding *finding =
        ckpt_flag(m->forest.job, CKPT_TRUNCATED, ckpt_at(m->forest.file, m->cursor.end),
                  "it is cut short after its trees, %s",
                  m->has_categories ? "so the categories of a data frame may be numbered wrongly"
                                    : "which are all that predictions need");
    ckpt_lower(finding, m->has_categories ? CKPT_ERROR : CKPT_WARNING);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    ckpt_fault fault = {0};
    model m = {{job, file, &fault}, ckpt_open(job, file, &fault)};
    if (!ckpt_may_download(job, file))
        return;
    ckpt_announce(job, file, 0, file->stat.size);
    if (read_header(&m) && read_trees(&m))
        read_rest(&m);
    ckpt_forest_finish(&m.forest, m.feature_count);
}

const ckpt_format ckpt_format_lightgbm = {
    .name = "lightgbm",
    .title = "LightGBM model",
    .unit = "tree",
    .remedy = "copy the model again as a binary file, or save it again with save_model",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
