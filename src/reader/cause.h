/* Why bytes are damaged. Each cause has a row in engine/diagnosis/causes.c. */
#ifndef CKPT_READER_CAUSE_H
#define CKPT_READER_CAUSE_H

typedef enum {
    CKPT_CAUSE_NONE,
    CKPT_CAUSE_ZERO_FILLED,
    CKPT_CAUSE_BIT_FLIP,
    CKPT_CAUSE_HARDWARE,
    CKPT_CAUSE_LINE_ENDINGS,
    CKPT_CAUSE_TEXT_ENCODING,
    CKPT_CAUSE_DOUBLED,
    CKPT_CAUSE_OTHER_SAVE,
    CKPT_CAUSE_DISK_FULL,
    CKPT_CAUSE_LFS_POINTER,
    CKPT_CAUSE_ERROR_PAGE,
    CKPT_CAUSE_COUNT,
} ckpt_cause;

#endif
