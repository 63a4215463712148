/* Numbers from ggml/include/ggml.h, and blocks from ggml/src/ggml-common.h. */
#include "inference/gguf_types.h"

enum { Q8_1 = 9 };

static const ckpt_dtype *const plain[] = {
    [0] = CKPT_DTYPE(F32),  [1] = CKPT_DTYPE(F16),   [24] = CKPT_DTYPE(I8),
    [25] = CKPT_DTYPE(I16), [26] = CKPT_DTYPE(I32),  [27] = CKPT_DTYPE(I64),
    [28] = CKPT_DTYPE(F64), [30] = CKPT_DTYPE(BF16), [43] = CKPT_DTYPE(F8_E4M3FN),
};

/* A block's bytes and weights, then the kind, the count and the offset of its float scales. */
static const ckpt_dtype quantised[] = {
    [2] = {"q4_0", 18, 32, CKPT_FLOAT_F16, 1, 0},
    [3] = {"q4_1", 20, 32, CKPT_FLOAT_F16, 2, 0},
    [6] = {"q5_0", 22, 32, CKPT_FLOAT_F16, 1, 0},
    [7] = {"q5_1", 24, 32, CKPT_FLOAT_F16, 2, 0},
    [8] = {"q8_0", 34, 32, CKPT_FLOAT_F16, 1, 0},
    [Q8_1] = {"q8_1", 36, 32, CKPT_FLOAT_F16, 2, 0},
    [10] = {"q2_k", 84, 256, CKPT_FLOAT_F16, 2, 80},
    [11] = {"q3_k", 110, 256, CKPT_FLOAT_F16, 1, 108},
    [12] = {"q4_k", 144, 256, CKPT_FLOAT_F16, 2, 0},
    [13] = {"q5_k", 176, 256, CKPT_FLOAT_F16, 2, 0},
    [14] = {"q6_k", 210, 256, CKPT_FLOAT_F16, 1, 208},
    [15] = {"q8_k", 292, 256, CKPT_FLOAT_F32, 1, 0},
    [16] = {"iq2_xxs", 66, 256, CKPT_FLOAT_F16, 1, 0},
    [17] = {"iq2_xs", 74, 256, CKPT_FLOAT_F16, 1, 0},
    [18] = {"iq3_xxs", 98, 256, CKPT_FLOAT_F16, 1, 0},
    [19] = {"iq1_s", 50, 256, CKPT_FLOAT_F16, 1, 0},
    [20] = {"iq4_nl", 18, 32, CKPT_FLOAT_F16, 1, 0},
    [21] = {"iq3_s", 110, 256, CKPT_FLOAT_F16, 1, 0},
    [22] = {"iq2_s", 82, 256, CKPT_FLOAT_F16, 1, 0},
    [23] = {"iq4_xs", 136, 256, CKPT_FLOAT_F16, 1, 0},
    [29] = {"iq1_m", 56, 256}, /* the bits of its scale are spread over four words */
    [34] = {"tq1_0", 54, 256, CKPT_FLOAT_F16, 1, 52},
    [35] = {"tq2_0", 66, 256, CKPT_FLOAT_F16, 1, 64},
    [39] = {"mxfp4", 17, 32, CKPT_FLOAT_E8M0, 1, 0},
    [40] = {"nvfp4", 36, 64}, /* no value of its scales decodes to NaN */
    [41] = {"q1_0", 18, 128, CKPT_FLOAT_F16, 1, 0},
    [42] = {"q2_0", 18, 64, CKPT_FLOAT_F16, 1, 0},
};

const ckpt_dtype *ckpt_ggml_type(uint32_t number)
{
    if (number < CKPT_COUNT(plain) && plain[number])
        return plain[number];
    return number < CKPT_COUNT(quantised) && quantised[number].name ? &quantised[number] : NULL;
}

const ckpt_dtype *ckpt_ggml_python_type(uint32_t number)
{
    static const ckpt_dtype wide_q8_1 = {"q8_1", 40, 32, CKPT_FLOAT_F32, 2, 0};
    return number == Q8_1 ? &wide_q8_1 : NULL;
}
