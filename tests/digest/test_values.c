#include <math.h>
#include <zlib.h>

#include "digest/crc_fold.h"
#include "support/support.h"

SUITE(values);

static ckpt_bad_values scan_in_pieces(const ckpt_dtype *dtype, bool big_endian, ckpt_isa isa,
                                      ckpt_bytes bytes, size_t largest_piece)
{
    ckpt_value_scan scan;
    ckpt_value_scan_init(&scan, dtype, big_endian, 0);
    scan.isa = isa;
    for (size_t size; bytes.size; bytes = ckpt_bytes_after(bytes, size)) {
        size = 1 + random_below(largest_piece);
        ckpt_value_scan_feed(&scan, ckpt_bytes_first(bytes, size));
    }
    return scan.found;
}

Test(values, the_scalar_code_agrees_with_the_c_library)
{
    const float floats[] = {1, -INFINITY, 0x1.fffffep127F, NAN, 0, INFINITY, -NAN};
    ckpt_bad_values found = scan_in_pieces(CKPT_DTYPE(F32), false, CKPT_ISA_SCALAR,
                                           (ckpt_bytes){(const uint8_t *)floats, sizeof floats}, 7);
    cr_assert(found.nan_count == 2 && found.first_nan == 3);
    cr_assert(found.inf_count == 2 && found.first_inf == 1 && found.negative_inf_count == 1);
    const double doubles[] = {0x1p1023, INFINITY, NAN};
    found = scan_in_pieces(CKPT_DTYPE(F64), false, CKPT_ISA_SCALAR,
                           (ckpt_bytes){(const uint8_t *)doubles, sizeof doubles}, 7);
    cr_assert(found.nan_count == 1 && found.first_nan == 2 && found.first_inf == 1);
}

Test(values, every_small_float_is_classed_as_its_standard_says)
{
    static const struct {
        ckpt_dtype_id id;
        uint64_t nans, infinities;
    } types[] = {{CKPT_F16, 2046, 2},    {CKPT_BF16, 254, 2},      {CKPT_F8_E5M2, 6, 2},
                 {CKPT_F8_E4M3FN, 2, 0}, {CKPT_F8_E4M3FNUZ, 1, 0}, {CKPT_F8_E8M0, 1, 0}};
    for (size_t i = 0; i < CKPT_COUNT(types); i++) {
        const ckpt_dtype *dtype = &ckpt_dtypes[types[i].id];
        size_t count = (size_t)1 << 8 * dtype->block_size;
        uint8_t *all = ckpt_arena_array(test_arena(), count, dtype->block_size);
        for (size_t bits = 0; bits < count; bits++)
            ckpt_store_le(all + bits * dtype->block_size, bits, dtype->block_size);
        ckpt_bad_values found = scan_in_pieces(dtype, false, CKPT_ISA_SCALAR,
                                               (ckpt_bytes){all, count * dtype->block_size}, 999);
        cr_assert(found.nan_count == types[i].nans && found.inf_count == types[i].infinities, "%s",
                  dtype->name);
    }
}

/* Ordinary in every type, apart from a few bytes that make one or another odd. */
static ckpt_bytes nearly_ordinary_bytes(size_t size)
{
    static const uint8_t odd[][2] = {
        {0xff, 0xff}, {0x80, 0x7f}, {0x7f, 0x80}, {0x00, 0x7c}, {0xf0, 0x7f}};
    uint8_t *bytes = ckpt_arena_alloc(test_arena(), size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)random_below(i < size / 2 ? 0x40 : 0x70);
    for (size_t i = 0; i < 40; i++)
        memcpy(bytes + random_below(size - 1), odd[random_below(CKPT_COUNT(odd))], 2);
    return (ckpt_bytes){bytes, size};
}

Test(values, vector_code_finds_what_the_scalar_code_finds)
{
    uint64_t seen = 0;
    for (size_t round = 0; round < 8; round++) {
        ckpt_bytes bytes = nearly_ordinary_bytes(48 * CKPT_KIB);
        for (size_t id = CKPT_F16; id < CKPT_DTYPE_COUNT; id++) {
            const ckpt_dtype *dtype = &ckpt_dtypes[id];
            ckpt_bad_values scalar =
                scan_in_pieces(dtype, round % 2, CKPT_ISA_SCALAR, bytes, SIZE_MAX);
            seen += scalar.nan_count + scalar.inf_count;
            for (ckpt_isa isa = CKPT_ISA_SCALAR; isa < CKPT_ISA_COUNT; isa++) {
                if (!ckpt_isa_available(isa))
                    continue;
                ckpt_bad_values found = scan_in_pieces(dtype, round % 2, isa, bytes, 9000);
                REQUIRE(memcmp(&found, &scalar, sizeof found) == 0, "%s differs in set %d",
                        dtype->name, isa);
            }
        }
    }
    cr_assert_gt(seen, 500);
}

static void expect_one_loop_like_two(const ckpt_dtype *dtype, ckpt_isa isa, ckpt_bytes bytes)
{
    bool big_endian = random_below(2);
    ckpt_value_scan scan;
    ckpt_value_scan_init(&scan, dtype, big_endian, 0);
    scan.isa = isa;
    uint32_t crc = 0;
    for (size_t at = 0, size; at < bytes.size; at += size) {
        size = ckpt_min(1 + random_below(9000), bytes.size - at);
        crc = ckpt_value_scan_feed_with_crc(&scan, CKPT_CRC32, crc,
                                            (ckpt_bytes){bytes.data + at, size});
    }
    ckpt_bad_values scalar = scan_in_pieces(dtype, big_endian, CKPT_ISA_SCALAR, bytes, SIZE_MAX);
    REQUIRE(memcmp(&scan.found, &scalar, sizeof scalar) == 0, "%s differs in set %d", dtype->name,
            isa);
    cr_assert_eq(crc, crc32_z(0, bytes.data, bytes.size));
}

Test(values, one_loop_for_crc_and_values_gives_what_two_give)
{
    ckpt_bytes bytes = nearly_ordinary_bytes(400 * CKPT_KIB);
    for (ckpt_isa isa = CKPT_ISA_SCALAR; isa < CKPT_ISA_COUNT; isa++)
        for (size_t id = CKPT_F16; ckpt_isa_available(isa) && id < CKPT_DTYPE_COUNT; id++)
            expect_one_loop_like_two(&ckpt_dtypes[id], isa, bytes);
}

Test(values, one_normal_value_anywhere_is_seen_and_denormals_are_not)
{
    enum { COUNT = 3000 };
    for (ckpt_isa isa = CKPT_ISA_SCALAR; isa < CKPT_ISA_COUNT; isa++)
        for (size_t round = 0; ckpt_isa_available(isa) && round < 40; round++) {
            float values[COUNT] = {-0.0F, 1e-40F};
            values[random_below(COUNT)] = round % 2 ? 1e-30F : -1e-42F;
            ckpt_value_scan scan;
            ckpt_value_scan_init(&scan, CKPT_DTYPE(F32), false, 0);
            scan.isa = isa;
            ckpt_value_scan_feed_with_crc(&scan, round % 4 < 2 ? CKPT_CRC32 : CKPT_CRC32C, 0,
                                          (ckpt_bytes){(const uint8_t *)values, sizeof values});
            cr_assert_eq(scan.has_normal, round % 2);
        }
}

static void expect_library_crcs(ckpt_isa isa, ckpt_bytes strides)
{
    uint32_t before = (uint32_t)random_below(UINT32_MAX);
    uint32_t crcs[] = {before, before};
    ckpt_crc_fold(isa, CKPT_CRC32, &crcs[0], &(ckpt_sieve){0}, strides);
    ckpt_crc_fold(isa, CKPT_CRC32C, &crcs[1], &(ckpt_sieve){0}, strides);
    cr_assert_eq(crcs[0], crc32_z(before, strides.data, strides.size));
    cr_assert_eq(crcs[1], ckpt_crc32c(before, strides));
    cr_assert_eq(crcs[0], ckpt_crc_update(CKPT_CRC32, before, strides));
}

Test(values, folding_gives_the_crcs_of_zlib_and_isal)
{
    if (!ckpt_crc_fold_available(CKPT_ISA_AVX2))
        cr_skip_test("this processor cannot fold");
    ckpt_bytes bytes = nearly_ordinary_bytes(9 * CKPT_KIB);
    for (size_t size = CKPT_SIEVE_STRIDE; size <= 8 * CKPT_KIB; size += CKPT_SIEVE_STRIDE)
        for (ckpt_isa isa = CKPT_ISA_SCALAR; isa < CKPT_ISA_COUNT; isa++)
            if (ckpt_crc_fold_available(isa))
                expect_library_crcs(isa, (ckpt_bytes){bytes.data + random_below(64), size});
}

Test(values, only_the_scale_of_a_quantised_block_is_a_float)
{
    static const ckpt_dtype quantised = {"q", 6, 32, CKPT_FLOAT_F16, 1, 4};
    ckpt_bad_values found = scan_in_pieces(&quantised, false, CKPT_ISA_SCALAR,
                                           CKPT_LITERAL("\xff\xff\xff\xff\x00\x3c"
                                                        "\0\0\0\0\x01\x7c"),
                                           5);
    cr_assert(found.nan_count == 1 && found.first_nan == 32 && found.inf_count == 0);
}
