/* The contents of one unpacked Parquet page: do its levels and values come to what it declares? */
#ifndef CKPT_TABLES_PARQUET_VALUES_H
#define CKPT_TABLES_PARQUET_VALUES_H

#include "tables/parquet_footer.h"

enum { CKPT_PARQUET_PLAIN = 0, CKPT_PARQUET_RLE = 3, CKPT_PARQUET_LAST_ENCODING = 10 };

/* What the pages of a chunk have held so far. */
typedef struct {
    const ckpt_parquet_column *column;
    uint64_t dictionary_size; /* CKPT_UNKNOWN before a dictionary */
    uint64_t row_count;
} ckpt_parquet_tally;

typedef struct {
    uint64_t count; /* of levels, so with the nulls */
    int64_t encoding;
    ckpt_bytes repetitions, definitions, values;
} ckpt_parquet_page;

/* These return what is wrong, or NULL. */

/* Moves the levels of a first-version page out of `values`. */
const char *ckpt_parquet_split_levels(const ckpt_parquet_column *column, ckpt_parquet_page *page);

const char *ckpt_parquet_check_dictionary(const ckpt_parquet_column *column,
                                          const ckpt_parquet_page *page);

const char *ckpt_parquet_check_page(ckpt_parquet_tally *tally, const ckpt_parquet_page *page);

#endif
