/* What models of decision trees have in common, however they are written down. */
#ifndef CKPT_TREES_FOREST_H
#define CKPT_TREES_FOREST_H

#include "reader/format.h"

typedef CKPT_LIST(double) ckpt_numbers;

/* Lists with an entry for each node. The root is node 0, and a leaf has -1 for its left child. */
typedef struct {
    ckpt_range range; /* in the file */
    const ckpt_numbers *left, *right, *features;
    const ckpt_numbers *values; /* of which only the leaves' count; may be NULL */
} ckpt_decision_tree;

/* Set the first three members and leave the rest zero. */
typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    ckpt_fault *fault;
    uint64_t tree_count;
    double highest_feature;
    uint64_t highest_feature_offset; /* of the tree that splits on it */
    struct ckpt_bad_leaves {
        uint64_t count, first_tree, first_offset;
    } nans, infinities;
    CKPT_LIST(size_t) reached;
    ckpt_buffer is_reached;
} ckpt_forest;

/*
 * A number as C or JSON prints it. Only a whole number keeps its exact value: of any other, all
 * that matters is whether it is finite.
 */
CKPT_MUST_USE bool ckpt_forest_parse_number(ckpt_bytes text, double *number);

/* Records that the tree being read, which begins at `offset`, is malformed. Returns false. */
bool ckpt_forest_refuse(ckpt_forest *forest, uint64_t offset, const char *format, ...)
    CKPT_PRINTF(3, 4);

/* For a value that goes into predictions, and lies at or after `offset`. */
void ckpt_forest_note_value(ckpt_forest *forest, uint64_t offset, double value);

/* Follows the tree from its root and declares it. False on a fault. */
CKPT_MUST_USE bool ckpt_forest_add_tree(ckpt_forest *forest, const ckpt_decision_tree *tree);

/* Flags the fault, if there is one, or else what is wrong with the trees as a whole. */
void ckpt_forest_finish(ckpt_forest *forest, uint64_t feature_count);

#endif
