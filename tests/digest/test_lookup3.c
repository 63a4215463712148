#include "digest/lookup3.h"
#include "support/support.h"

SUITE(lookup3);

Test(lookup3, gives_the_values_that_its_author_published)
{
    cr_assert_eq(ckpt_lookup3(CKPT_LITERAL("")), 0xdeadbeef);
    cr_assert_eq(ckpt_lookup3(CKPT_LITERAL("Four score and seven years ago")), 0x17770551);
}
