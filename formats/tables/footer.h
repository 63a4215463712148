/* What Parquet and Arrow files share: a magic, data, a footer, its u32 size, the magic again. */
#ifndef CKPT_TABLES_FOOTER_H
#define CKPT_TABLES_FOOTER_H

#include "reader/format.h"

/* Extents end at the first boundary past this size, which is the scan's unit of work. */
#define CKPT_TABLE_EXTENT_SIZE (4 * CKPT_MIB)

typedef struct {
    ckpt_entry *file;
    const char *magic;
    const char *encrypted_magic; /* stands in its place if the footer is encrypted; may be NULL */
    uint64_t offset;             /* these are set by loading */
    ckpt_bytes bytes;
} ckpt_table_footer;

/* Loads it into `arena`. False after a finding. */
CKPT_MUST_USE bool ckpt_table_footer_load(ckpt_job *job, ckpt_arena *arena,
                                          ckpt_table_footer *footer);

/* A cursor over its bytes, for which running past their end is no cut. */
ckpt_cursor ckpt_table_footer_cursor(const ckpt_table_footer *footer, ckpt_fault *fault);

/*
 * A download that restarts in append mode leaves both magics and the footer, but moves the footer
 * away from `described_end`, where it belongs. Returns whether that has spoilt what lies before
 * `data_end`, after a finding.
 */
bool ckpt_table_flag_restart(ckpt_job *job, const ckpt_table_footer *footer, uint64_t data_end,
                             uint64_t described_end);

#endif
