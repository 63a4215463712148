#include "engine/diagnosis/causes.h"

const ckpt_cause_row ckpt_causes[CKPT_CAUSE_COUNT] = {
    [CKPT_CAUSE_ZERO_FILLED] = {"zero-filled", .explains_many_sums = true},
    [CKPT_CAUSE_BIT_FLIP] = {"bit-flip"},
    [CKPT_CAUSE_HARDWARE] = {"hardware", .explains_many_sums = true},
    [CKPT_CAUSE_LINE_ENDINGS] = {"line-endings", .moves_bytes = true},
    [CKPT_CAUSE_TEXT_ENCODING] = {"text-encoding", .moves_bytes = true},
    [CKPT_CAUSE_DOUBLED] = {"doubled"},
    [CKPT_CAUSE_OTHER_SAVE] = {"other-save"},
    [CKPT_CAUSE_DISK_FULL] = {"disk-full"},
    [CKPT_CAUSE_LFS_POINTER] = {"lfs-pointer"},
    [CKPT_CAUSE_ERROR_PAGE] = {"error-page"},
    [CKPT_CAUSE_FOREIGN_PAGE] = {"foreign-page"},
};
