#include "digest/siphash.h"
#include "support/support.h"

SUITE(siphash);

Test(siphash, gives_the_example_of_its_paper)
{
    ckpt_bytes message = CKPT_LITERAL("\0\1\2\3\4\5\6\7\10\11\12\13\14\15\16");
    cr_assert_eq(ckpt_siphash(CKPT_SIPHASH_2_4, 0x0706050403020100, 0x0f0e0d0c0b0a0908, message),
                 0xa129ca6149be45e5);
}

Test(siphash, gives_the_source_hashes_of_python)
{
    ckpt_bytes source = read_file(SOURCE_ROOT "/tests/samples/python/good-bytecode/model.py");
    const char *tags[] = {[CKPT_SIPHASH_2_4] = "cpython-310", [CKPT_SIPHASH_1_3] = "cpython-311"};
    for (ckpt_siphash_kind kind = 0; kind < CKPT_COUNT(tags); kind++) {
        ckpt_bytes cache = read_file(
            text_of(SOURCE_ROOT "/tests/samples/python/good-bytecode/checked.%s.pyc", tags[kind]));
        cr_assert_eq(ckpt_siphash(kind, ckpt_load_u32le(cache.data), 0, source),
                     ckpt_load_u64le(cache.data + 8));
    }
}
