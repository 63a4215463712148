#include "trees/forest.h"

#include <math.h>
#include <strings.h>

typedef struct {
    char text[32];
} tree_name;

static tree_name name_of(uint64_t index)
{
    tree_name name;
    snprintf(name.text, sizeof name.text, "tree.%" PRIu64, index);
    return name;
}

static bool accept(ckpt_bytes *text, const char *any_of)
{
    bool is_there = text->size && text->data[0] && strchr(any_of, text->data[0]);
    *text = ckpt_bytes_after(*text, is_there);
    return is_there;
}

static bool take_digits(ckpt_bytes *text, double *number)
{
    size_t size = 0;
    for (; size < text->size && text->data[size] >= '0' && text->data[size] <= '9'; size++)
        *number = *number < (double)INT64_MAX ? *number * 10 + (text->data[size] - '0') : *number;
    *text = ckpt_bytes_after(*text, size);
    return size > 0;
}

static bool begins_with_word(ckpt_bytes text, const char *word)
{
    return text.size >= strlen(word) &&
           strncasecmp((const char *)text.data, word, strlen(word)) == 0;
}

bool ckpt_forest_parse_number(ckpt_bytes text, double *number)
{
    double sign = accept(&text, "-") ? -1 : 1, unused = 0;
    *number = begins_with_word(text, "nan") ? NAN : begins_with_word(text, "inf") ? INFINITY : 0;
    if (!isfinite(*number))
        return true;
    bool has_digits = take_digits(&text, number);
    *number *= sign;
    if (text.size && accept(&text, "."))
        has_digits |= take_digits(&text, &unused);
    if (text.size && accept(&text, "eE")) {
        accept(&text, "+-");
        has_digits &= take_digits(&text, &unused);
    }
    return has_digits && text.size == 0;
}

bool ckpt_forest_refuse(ckpt_forest *forest, uint64_t offset, const char *format, ...)
{
    ckpt_arena *arena = ckpt_scratch(forest->job);
    va_list arguments;
    va_start(arguments, format);
    const char *reason = ckpt_arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return ckpt_fault_set(
        forest->fault, CKPT_FAULT_MALFORMED, offset,
        ckpt_arena_printf(arena, "tree %" PRIu64 " %s", forest->tree_count, reason));
}

void ckpt_forest_note_value(ckpt_forest *forest, uint64_t offset, double value)
{
    struct ckpt_bad_leaves *bad = isnan(value) ? &forest->nans : &forest->infinities;
    if (!isfinite(value) && bad->count++ == 0)
        *bad = (struct ckpt_bad_leaves){1, forest->tree_count, offset};
}

static bool reach(ckpt_forest *forest, const ckpt_decision_tree *tree, double node)
{
    if (!(node >= 0 && node < (double)tree->left->count))
        return ckpt_forest_refuse(forest, tree->range.offset, "leads to a node that it lacks");
    if (forest->is_reached.items[(size_t)node]++)
        return ckpt_forest_refuse(forest, tree->range.offset, "leads to one of its nodes twice");
    return CKPT_PUSH(ckpt_scratch(forest->job), &forest->reached, (size_t)node);
}

static bool visit(ckpt_forest *forest, const ckpt_decision_tree *tree, size_t node)
{
    if (tree->left->items[node] == -1) {
        if (tree->values)
            ckpt_forest_note_value(forest, tree->range.offset, tree->values->items[node]);
        return true;
    }
    double feature = tree->features->items[node];
    if (!(feature >= 0))
        return ckpt_forest_refuse(forest, tree->range.offset, "splits on a negative feature");
    if (feature > forest->highest_feature) {
        forest->highest_feature = feature;
        forest->highest_feature_offset = tree->range.offset;
    }
    return reach(forest, tree, tree->left->items[node]) &&
           reach(forest, tree, tree->right->items[node]);
}

/* As a tensor that only its loader can read, so that `diff` tells which trees differ. */
static void declare(ckpt_forest *forest, const ckpt_decision_tree *tree)
{
    uint64_t node_count = tree->left->count;
    tree_name name = name_of(forest->tree_count++);
    ckpt_tensor tensor = {name.text, CKPT_DTYPE(OPAQUE), &node_count, 1, .size = tree->range.size};
    ckpt_extent extent = {forest->file, tree->range.offset, tree->range.size,
                          ckpt_add_tensor(forest->job, &tensor), .is_opaque = true};
    ckpt_add_extent(forest->job, &extent);
    ckpt_add_box(forest->job, &extent, &(ckpt_box){.is_encoded = true});
}

/* Pruning leaves nodes that nothing leads to, and whatever they hold is harmless. */
bool ckpt_forest_add_tree(ckpt_forest *forest, const ckpt_decision_tree *tree)
{
    forest->reached.count = forest->is_reached.count = 0;
    for (size_t i = 0; i < tree->left->count; i++)
        if (!CKPT_PUSH(ckpt_scratch(forest->job), &forest->is_reached, 0))
            return false;
    if (!reach(forest, tree, 0))
        return false;
    while (forest->reached.count)
        if (!visit(forest, tree, forest->reached.items[--forest->reached.count]))
            return false;
    declare(forest, tree);
    return !ckpt_interrupted(forest->job);
}

static void flag_values(const ckpt_forest *forest, ckpt_code code,
                        const struct ckpt_bad_leaves *bad)
{
    tree_name name = name_of(bad->first_tree);
    bool is_in_tree = bad->first_tree < forest->tree_count;
    ckpt_place place =
        ckpt_item(ckpt_at(forest->file, bad->first_offset), is_in_tree ? name.text : NULL);
    if (bad->count)
        ckpt_advise(forest->job,
                    ckpt_flag(forest->job, code, place,
                              "predictions become %s, through %s of the model",
                              code == CKPT_NAN ? "NaN" : "infinite",
                              ckpt_count_text(bad->count, "value").text),
                    "use an earlier model, or look for bad labels and weights and train again");
}

void ckpt_forest_finish(ckpt_forest *forest, uint64_t feature_count)
{
    if (feature_count && forest->highest_feature >= (double)feature_count)
        ckpt_fault_set(forest->fault, CKPT_FAULT_MALFORMED, forest->highest_feature_offset,
                       "a tree splits on a feature that the model does not have");
    ckpt_declare_unproven(forest->job, forest->file);
    if (ckpt_flag_fault(forest->job, forest->file, forest->fault, NULL))
        return;
    ckpt_declare_count(forest->job, forest->tree_count);
    flag_values(forest, CKPT_NAN, &forest->nans);
    flag_values(forest, CKPT_INF, &forest->infinities);
}
