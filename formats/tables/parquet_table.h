/* One table that any number of Parquet files hold together. */
#ifndef CKPT_TABLES_PARQUET_TABLE_H
#define CKPT_TABLES_PARQUET_TABLE_H

#include "reader/format.h"
#include "tables/parquet_footer.h"

#define CKPT_PARQUET_MAGIC "PAR1"
#define CKPT_PARQUET_ENCRYPTED_MAGIC "PARE"
#define CKPT_PARQUET_REMEDY "fetch or write the damaged file again"

/* Start it with the job alone, or with `has_one_schema` too. */
typedef struct {
    ckpt_job *job;
    bool has_one_schema; /* its files are meant to have the same columns */
    uint64_t row_count;
    ckpt_map added; /* by an entry's address */

    const ckpt_entry *first; /* that was sound */
    uint64_t schema;
    const ckpt_parquet_column *columns; /* of the latest file, which the next one may share */
    size_t column_count;
} ckpt_parquet_table;

/* Takes and describes the files that it does not have yet, and declares the count of rows. */
void ckpt_parquet_add_files(ckpt_parquet_table *table, ckpt_entries files);

/* The same for a folder's `_metadata` with the files that it names, and its `_common_metadata`. */
void ckpt_parquet_add_summaries(ckpt_parquet_table *table, ckpt_entry *folder);

bool ckpt_parquet_names_summary(const char *name);

#endif
