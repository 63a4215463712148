#include "digest/hash.h"
#include "support/support.h"

SUITE(hash);

/* The starts of what hashlib and the xxhash package give for "abc". */
Test(hash, every_kind_gives_its_known_digest_from_pieces)
{
    static const struct {
        ckpt_hash_kind kind;
        const char *start;
    } known[] = {
        {CKPT_SHA1, "a9993e36"},     {CKPT_GIT_SHA1, "f2ba8f84"}, {CKPT_SHA256, "ba7816bf"},
        {CKPT_SHA384, "cb00753f"},   {CKPT_SHA512, "ddaf35a1"},   {CKPT_BLAKE2B, "ba80a53f"},
        {CKPT_BLAKE2S, "508c5e8c"},  {CKPT_MD5, "90015098"},      {CKPT_SHA224, "23097d22"},
        {CKPT_SHA3_224, "e642824c"}, {CKPT_SHA3_256, "3a985da7"}, {CKPT_SHA3_384, "ec014982"},
        {CKPT_SHA3_512, "b751850b"}, {CKPT_XXH32, "32d153ff"},    {CKPT_XXH64, "44bc2cf5"},
        {CKPT_XXH3_64, "78af5f94"},  {CKPT_XXH3_128, "06b05ab6"},
    };
    for (size_t i = 0; i < CKPT_COUNT(known); i++) {
        uint8_t digest[CKPT_HASH_MAX_SIZE];
        ckpt_hasher *hasher = ckpt_hasher_new(known[i].kind, 3);
        REQUIRE(hasher && ckpt_hasher_update(hasher, CKPT_LITERAL("a")) &&
                    ckpt_hasher_update(hasher, CKPT_LITERAL("bc")) &&
                    ckpt_hasher_finish(hasher, digest),
                "%s fails", ckpt_hash_name(known[i].kind));
        ckpt_hasher_free(hasher);
        cr_expect_str_eq(ckpt_hex_encode(test_arena(), (ckpt_bytes){digest, 4}), known[i].start);
    }
}
