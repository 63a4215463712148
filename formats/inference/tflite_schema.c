/* Of the options of operators, only the table itself is visited, and a few that point further. */
#include "inference/tflite_schema.h"

/* clang-format off */
#define STRING(slot) {CKPT_FLAT_STRING, slot}
#define NUMBERS(slot, size) {CKPT_FLAT_NUMBERS, slot, size}
#define TABLE(slot, type) {CKPT_FLAT_TABLE, slot, 0, type}
#define TABLES(slot, type) {CKPT_FLAT_TABLES, slot, 0, type}
#define UNION(slot, tag, type) {CKPT_FLAT_UNION, slot, tag, type}
#define TYPE(name, ...) const ckpt_flat_field name[] = {__VA_ARGS__, {CKPT_FLAT_END}}

enum { RESHAPE_OPTIONS = 17, SQUEEZE_OPTIONS = 30, VAR_HANDLE_OPTIONS = 111 };

static TYPE(named, STRING(0));
static TYPE(bytes, NUMBERS(0, 1));
static TYPE(shorts, NUMBERS(0, 2));
static TYPE(integers, NUMBERS(0, 4));

static TYPE(operator_code, STRING(1));
static TYPE(quantization, NUMBERS(0, 4), NUMBERS(1, 4), NUMBERS(2, 4), NUMBERS(3, 8),
            TABLE(5, NULL), UNION(5, 1, bytes));
static TYPE(dimension, UNION(3, 1, integers), UNION(3, 2, shorts), UNION(3, 3, bytes),
            UNION(5, 1, integers), UNION(5, 2, shorts), UNION(5, 3, bytes));
static TYPE(sparsity, NUMBERS(0, 4), NUMBERS(1, 4), TABLES(2, dimension));
static TYPE(tensor, NUMBERS(0, 4), STRING(3), TABLE(4, quantization), TABLE(6, sparsity),
            NUMBERS(7, 4), TABLES(9, integers));
static TYPE(variable, STRING(0), STRING(1));
static TYPE(operation, NUMBERS(1, 4), NUMBERS(2, 4), TABLE(4, NULL),
            UNION(4, RESHAPE_OPTIONS, integers), UNION(4, SQUEEZE_OPTIONS, integers),
            UNION(4, VAR_HANDLE_OPTIONS, variable), NUMBERS(5, 1), NUMBERS(7, 1), NUMBERS(8, 4),
            TABLE(12, NULL));
static TYPE(subgraph, TABLES(0, tensor), NUMBERS(1, 4), NUMBERS(2, 4), TABLES(3, operation),
            STRING(4));
static TYPE(signature, TABLES(0, named), TABLES(1, named), STRING(2));
static TYPE(external_buffer, STRING(4));

TYPE(ckpt_tflite_model, TABLES(1, operator_code), TABLES(2, subgraph), STRING(3), TABLES(4, bytes),
     NUMBERS(5, 4), TABLES(6, named), TABLES(7, signature), TABLES(8, named),
     TABLES(9, external_buffer));
/* clang-format on */
