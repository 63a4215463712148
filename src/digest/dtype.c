#include "digest/dtype.h"

const ckpt_dtype ckpt_dtypes[CKPT_DTYPE_COUNT] = {
    [CKPT_OPAQUE] = {"opaque", 0, 1},
    [CKPT_STRING] = {"string", 0, 1},
    [CKPT_BOOL] = {"bool", 1, 1},
    [CKPT_I8] = {"int8", 1, 1},
    [CKPT_I16] = {"int16", 2, 1},
    [CKPT_I32] = {"int32", 4, 1},
    [CKPT_I64] = {"int64", 8, 1},
    [CKPT_U8] = {"uint8", 1, 1},
    [CKPT_U16] = {"uint16", 2, 1},
    [CKPT_U32] = {"uint32", 4, 1},
    [CKPT_U64] = {"uint64", 8, 1},
    [CKPT_I4] = {"int4", 1, 1},
    [CKPT_U4] = {"uint4", 1, 1},
    [CKPT_F16] = {"float16", 2, 1, CKPT_FLOAT_F16, 1},
    [CKPT_BF16] = {"bfloat16", 2, 1, CKPT_FLOAT_BF16, 1},
    [CKPT_F32] = {"float32", 4, 1, CKPT_FLOAT_F32, 1},
    [CKPT_F64] = {"float64", 8, 1, CKPT_FLOAT_F64, 1},
    [CKPT_C32] = {"complex32", 4, 1, CKPT_FLOAT_F16, 2},
    [CKPT_C64] = {"complex64", 8, 1, CKPT_FLOAT_F32, 2},
    [CKPT_C128] = {"complex128", 16, 1, CKPT_FLOAT_F64, 2},
    [CKPT_F8_E5M2] = {"float8_e5m2", 1, 1, CKPT_FLOAT_E5M2, 1},
    [CKPT_F8_E4M3FN] = {"float8_e4m3fn", 1, 1, CKPT_FLOAT_E4M3FN, 1},
    [CKPT_F8_E4M3FNUZ] = {"float8_e4m3fnuz", 1, 1, CKPT_FLOAT_FNUZ, 1},
    [CKPT_F8_E4M3B11FNUZ] = {"float8_e4m3b11fnuz", 1, 1, CKPT_FLOAT_FNUZ, 1},
    [CKPT_F8_E5M2FNUZ] = {"float8_e5m2fnuz", 1, 1, CKPT_FLOAT_FNUZ, 1},
    [CKPT_F8_E8M0] = {"float8_e8m0fnu", 1, 1, CKPT_FLOAT_E8M0, 1},
};

const ckpt_dtype *ckpt_dtype_named(ckpt_bytes name)
{
    for (size_t i = CKPT_BOOL; i < CKPT_DTYPE_COUNT; i++)
        if (ckpt_bytes_is(name, ckpt_dtypes[i].name))
            return &ckpt_dtypes[i];
    return NULL;
}

ckpt_dtype_id ckpt_dtype_id_of(const ckpt_dtype *dtype)
{
    for (ckpt_dtype_id id = CKPT_STRING; id < CKPT_DTYPE_COUNT; id++)
        if (dtype == &ckpt_dtypes[id])
            return id;
    return CKPT_OPAQUE;
}

const ckpt_dtype *ckpt_dtype_of_kind(char kind, uint64_t size)
{
    static const struct {
        char kind;
        ckpt_dtype_id first, last;
    } kinds[] = {{'b', CKPT_BOOL, CKPT_BOOL},
                 {'i', CKPT_I8, CKPT_I64},
                 {'u', CKPT_U8, CKPT_U64},
                 {'f', CKPT_F16, CKPT_F64},
                 {'c', CKPT_C64, CKPT_C128}};
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++)
        for (size_t id = kinds[i].first; kinds[i].kind == kind && id <= kinds[i].last; id++)
            if (ckpt_dtypes[id].block_size == size)
                return &ckpt_dtypes[id];
    return NULL;
}

bool ckpt_shape_count(const uint64_t *shape, size_t rank, uint64_t *count)
{
    bool fits = true;
    *count = 1;
    for (size_t i = 0; i < rank; i++) {
        if (shape[i] == 0) { /* however large the others are */
            *count = 0;
            return true;
        }
        fits = ckpt_multiply(*count, shape[i], count) && fits;
    }
    return fits;
}

bool ckpt_shape_size(const ckpt_dtype *dtype, const uint64_t *shape, size_t rank, uint64_t *size)
{
    uint64_t count;
    return dtype->block_size && ckpt_shape_count(shape, rank, &count) &&
           count % dtype->block_items == 0 &&
           ckpt_multiply(count / dtype->block_items, dtype->block_size, size);
}
