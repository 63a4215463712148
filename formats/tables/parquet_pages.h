/* The pass over the pages of a Parquet file: their headers, their CRCs and their contents. */
#ifndef CKPT_TABLES_PARQUET_PAGES_H
#define CKPT_TABLES_PARQUET_PAGES_H

#include "reader/format.h"
#include "tables/parquet_footer.h"

/* How findings name a chunk. */
const char *ckpt_parquet_chunk_name(ckpt_arena *arena, const ckpt_parquet_column *columns,
                                    const ckpt_parquet_chunk *chunk);

/* Adds the extents for all chunks, which lie within the file. `columns` are in lasting memory. */
void ckpt_parquet_add_pages(ckpt_job *job, ckpt_entry *file, const ckpt_parquet_column *columns,
                            const ckpt_parquet_chunk *chunks, size_t count);

#endif
