#include "base/system.h"
#include "net/encoding.h"
#include "net/url.h"
#include "support/support.h"

SUITE(url);

Test(url, is_shown_without_secrets)
{
    cr_assert_str_eq(ckpt_url_shown(test_arena(), "https://me:p@ss@host:1/a@b?sig=x#y"),
                     "https://host:1/a@b");
    cr_assert_str_eq(ckpt_url_shown(test_arena(), "https://host?sig=a/b@c"), "https://host");
    cr_assert_str_eq(ckpt_url_shown(test_arena(), "https://me:p/s?s#@host/a"), "https://host/a");
    cr_assert_str_eq(ckpt_url_shown(test_arena(), "https://host:1/a@b"), "https://host:1/a@b");
    cr_assert_str_eq(ckpt_url_shown(test_arena(), "https://[::1]:1/a@b"), "https://[::1]:1/a@b");
}

Test(url, escapes_once_and_back)
{
    const char *key = "a b/é=%2F+~";
    const char *escaped = ckpt_url_escape_path(test_arena(), key);
    cr_assert_str_eq(escaped, "a%20b/%C3%A9%3D%252F%2B~");
    cr_assert_str_eq(ckpt_url_escape(test_arena(), "a/b"), "a%2Fb");
    cr_assert_str_eq(ckpt_url_unescape(test_arena(), ckpt_bytes_of(escaped)), key);
    cr_assert_str_eq(ckpt_url_unescape(test_arena(), CKPT_LITERAL("%00%zz%4")), "%00%zz%4");
}

Test(url, compares_origins_and_resolves_references)
{
    cr_assert(ckpt_url_same_origin("https://Host/a", "https://me@host:443/b"));
    cr_assert_not(ckpt_url_same_origin("https://host/", "http://host:443/"));
    cr_assert_not(ckpt_url_same_origin("https://host/", "https://host:444/"));
    cr_assert_not(ckpt_url_same_origin("https://host/", "https://host@other/"));
    cr_assert_str_eq(ckpt_url_resolve(test_arena(), "https://host/a/b?x", "c%2F d?y=%2b"),
                     "https://host/a/c%2F%20d?y=%2b");
    cr_assert_str_eq(ckpt_url_resolve(test_arena(), "https://host/a", "//other/b"),
                     "https://other/b");
}

Test(url, services_spell_crcs_and_times)
{
    uint64_t crc = 0;
    cr_assert_str_eq(ckpt_crc_to_base64(test_arena(), 0xE3069283, 4), "4waSgw==");
    cr_assert(ckpt_crc_from_base64("4waSgw==", 4, &crc) && crc == 0xE3069283);
    cr_assert_not(ckpt_crc_from_base64("4waSgw==", 8, &crc));
    cr_assert_not(ckpt_crc_from_base64("4waSgw==-3", 4, &crc));
    cr_assert_str_eq(ckpt_base64_encode_url(test_arena(), CKPT_LITERAL("\xfb\xff")), "-_8");
    int64_t time = SAMPLE_TIME * CKPT_SECOND;
    cr_assert_eq(ckpt_time_from_iso("2023-11-14T22:13:20.25Z"), time + 250 * CKPT_MILLISECOND);
    cr_assert_eq(ckpt_time_from_iso("2023-11-14T23:13:20+01:00"), time);
    cr_assert_eq(ckpt_time_from_iso("9999-11-14T22:13:20Z"), 0);
    cr_assert_eq(ckpt_time_from_http("Tue, 14 Nov 2023 22:13:20 GMT"), time);
}
