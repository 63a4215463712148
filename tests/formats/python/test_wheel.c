#include "base/list.h"
#include "digest/crc.h"
#include "support/support.h"

SUITE(wheel);

#define WHEEL "demo-1.0-py3-none-any.whl"
#define INFO "demo-1.0.dist-info/"
#define EMPTY_HASH "sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU"

static void put(ckpt_buffer *buffer, uint64_t value, size_t width)
{
    uint8_t bytes[sizeof value];
    ckpt_store_le(bytes, value, width);
    ckpt_buffer_append(test_arena(), buffer, (ckpt_bytes){bytes, width});
}

/* What a local header and a directory entry share, from the version needed on. */
static void put_member(ckpt_buffer *buffer, const char *name, const char *text)
{
    put(buffer, 20, 2);
    put(buffer, 0, 8);
    put(buffer, ckpt_crc_update(CKPT_CRC32, 0, ckpt_bytes_of(text)), 4);
    put(buffer, strlen(text), 4);
    put(buffer, strlen(text), 4);
    put(buffer, strlen(name), 4);
}

/* A zip whose CRCs are right, from names and texts in turn. */
static void write_zip(const char *const *members)
{
    ckpt_buffer zip = {0};
    ckpt_buffer directory = {0};
    uint64_t count = 0;
    for (; *members; members += 2, count++) {
        ckpt_buffer_append(test_arena(), &directory, CKPT_LITERAL("PK\1\2\24\0"));
        put_member(&directory, members[0], members[1]);
        put(&directory, 0, 6);
        put(&directory, 0, 4);
        put(&directory, zip.count, 4);
        ckpt_buffer_append(test_arena(), &directory, ckpt_bytes_of(members[0]));
        ckpt_buffer_append(test_arena(), &zip, CKPT_LITERAL("PK\3\4"));
        put_member(&zip, members[0], members[1]);
        ckpt_buffer_append(test_arena(), &zip,
                           ckpt_bytes_of(text_of("%s%s", members[0], members[1])));
    }
    uint64_t offset = zip.count;
    ckpt_buffer_append(test_arena(), &zip, ckpt_buffer_bytes(&directory));
    ckpt_buffer_append(test_arena(), &zip, CKPT_LITERAL("PK\5\6\0\0\0\0"));
    put(&zip, count << 16 | count, 4);
    put(&zip, directory.count, 4);
    put(&zip, offset, 6);
    write_file(WHEEL, ckpt_buffer_bytes(&zip));
}

#define WRITE_ZIP(...) write_zip((const char *[]){__VA_ARGS__, NULL})
#define WRITE_WHEEL(rows, ...)                                                                     \
    WRITE_ZIP(INFO "METADATA", "", INFO "WHEEL", "", INFO "RECORD",                                \
              INFO "METADATA," EMPTY_HASH ",0\n" INFO "WHEEL," EMPTY_HASH ",0\n" rows,             \
              __VA_ARGS__)

Test(wheel, verifies_with_broken_fixtures_in_it)
{
    copy_sample("python/good-demo.whl", WHEEL);
    expect_sound(check(WHEEL), CKPT_VERIFIED);
    const ckpt_artifact *wheel = expect_artifact(check(WHEEL), WHEEL, "wheel", CKPT_VERIFIED);
    cr_assert(ckpt_text_starts(ckpt_artifact_written_by(wheel), "hatchling"));
}

Test(wheel, sweeps)
{
    copy_sample("python/good-demo.whl", WHEEL);
    expect_cuts_found(WHEEL, WHEEL);
    expect_damage_survived(WHEEL, WHEEL);
    expect_failures_survived(WHEEL);
}

Test(wheel, a_flipped_bit_names_its_member)
{
    WRITE_WHEEL("a.py,,\n", "a.py", "content");
    flip_bit(WHEEL, offset_of(WHEEL, CKPT_LITERAL("content")));
    EXPECT_ERROR(check(WHEEL), CKPT_CHECKSUM, WHEEL, .item = "a.py");
}

Test(wheel, members_are_held_against_record_although_their_crcs_match)
{
    WRITE_WHEEL("a.py," EMPTY_HASH ",1\nb.py," EMPTY_HASH ",2\nc.py," EMPTY_HASH ",0\n"
                "d.py," EMPTY_HASH ",0\n",
                "a.py", "a", "b.py", "b", "c.py", "c");
    const ckpt_report *report = check(WHEEL);
    EXPECT_ERROR(report, CKPT_CHECKSUM, WHEEL, .item = "a.py");
    EXPECT_ERROR(report, CKPT_TRUNCATED, WHEEL, .item = "b.py");
    EXPECT_ERROR(report, CKPT_INCONSISTENT, WHEEL, .item = "c.py");
    EXPECT_ERROR(report, CKPT_MISSING, WHEEL, .item = "d.py");
}

Test(wheel, one_that_a_distributor_bundles_answers_to_its_crcs_alone)
{
    const char *bundled = "ensurepip/_bundled/" WHEEL;
    WRITE_WHEEL("a.py," EMPTY_HASH ",7\n", "a.py", "patched");
    move_path(WHEEL, bundled);
    expect_sound(check("."), CKPT_VERIFIED);
    flip_bit(bundled, offset_of(bundled, CKPT_LITERAL("patched")));
    EXPECT_ERROR(check("."), CKPT_CHECKSUM, bundled, .item = "a.py");
}

Test(wheel, only_folders_and_signatures_go_unlisted)
{
    WRITE_WHEEL("a\\b.py," EMPTY_HASH ",0\n", "a/", "", "a/b.py", "", INFO "RECORD.jws", "{}",
                "a/x-1.dist-info/", "");
    expect_sound(check(WHEEL), CKPT_VERIFIED);
    WRITE_WHEEL("", "extra.py", "");
    EXPECT_WARNING(check(WHEEL), CKPT_INCONSISTENT, WHEEL, .item = "extra.py");
}

Test(wheel, needs_one_whole_dist_info)
{
    WRITE_ZIP("a.py", "");
    EXPECT_ERROR(check(WHEEL), CKPT_MISSING, WHEEL, .says = "dist-info");
    WRITE_ZIP(INFO "METADATA", "", INFO "WHEEL", "");
    EXPECT_ERROR(check(WHEEL), CKPT_MISSING, WHEEL, .item = INFO "RECORD");
    WRITE_WHEEL("", "other-1.dist-info/METADATA", "");
    EXPECT_ERROR(check(WHEEL), CKPT_MALFORMED, WHEEL, .item = "other-1.dist-info/METADATA");
    WRITE_WHEEL("a.py,sha256=47DE", "a.py", "");
    EXPECT_ERROR(check(WHEEL), CKPT_TRUNCATED, WHEEL "!/" INFO "RECORD");
}

Test(wheel, an_error_page_is_a_placeholder)
{
    write_error_page(WHEEL);
    EXPECT_ERROR(check("."), CKPT_PLACEHOLDER, WHEEL);
}
