/* Statements that other writers make, or that none should. */
#include "seal/signing.h"

SUITE(signed_statements);

#define FILES "'method':'files','hash_type':'sha256','allow_symlinks':false"
#define SHARDS "'method':'shards','hash_type':'sha256','allow_symlinks':false,'shard_size':4.0"

typedef struct {
    const char *name, *content;
} resource;

static const char *statement_of(const char *settings, const resource *resources)
{
    ckpt_buffer digests = {0};
    const char *listed = "";
    for (const resource *each = resources; each->name; each++) {
        uint8_t digest[CKPT_HASH_MAX_SIZE];
        cr_assert(ckpt_hash(CKPT_SHA256, ckpt_bytes_of(each->content), digest));
        ckpt_buffer_append(test_arena(), &digests, (ckpt_bytes){digest, CKPT_SHA256_SIZE});
        listed = text_of("%s%s{'name':'%s','algorithm':'sha256%s','digest':'%s','more':1}", listed,
                         listed[0] ? "," : "", each->name,
                         strstr(settings, "shards") ? "-sharded-4" : "",
                         sha256_of(ckpt_bytes_of(each->content)));
    }
    char *text = (char *)text_of("{'_type':'" CKPT_STATEMENT_TYPE
                                 "','subject':[{'name':'any','digest':{'sha256':'%s'}}],"
                                 "'predicateType':'" CKPT_PREDICATE_TYPE "',"
                                 "'predicate':{'serialization':{%s},'resources':[%s]}}",
                                 sha256_of(ckpt_buffer_bytes(&digests)), settings, listed);
    for (char *quote; (quote = strchr(text, '\''));)
        *quote = '"';
    return text;
}

#define SIGN(settings, ...)                                                                        \
    sign_payload("m/model.sig", statement_of(settings, (resource[]){__VA_ARGS__, {NULL}}))

static void make_files(void)
{
    trust_new_key();
    write_text("m/a/b", "inner");
    write_text("m/a:1", "outer");
}

Test(signed_statements, any_order_and_no_hint_will_do)
{
    make_files();
    SIGN(FILES, {"a:1", "outer"}, {"a/b", "inner"});
    expect_sound(check("m"), CKPT_VERIFIED);
    make_keys("me", "P-256", NULL);
    EXPECT_ERROR(check("m"), CKPT_CHECKSUM, "m/model.sig", .says = "another key, or altered");
}

Test(signed_statements, one_file_may_go_by_its_name)
{
    make_files();
    SIGN(FILES, {"a:1", "outer"});
    expect_sound(check("m/a:1"), CKPT_VERIFIED);
}

Test(signed_statements, shards_cover_a_file_from_end_to_end)
{
    make_files();
    write_text("m/empty", "");
    write_text("m/c", "one");
    SIGN(SHARDS, {"a:1:4:5", "r"}, {"a:1:0:4", "oute"}, {"a/b:0:4", "inne"}, {"a/b:4:5", "r"},
         {"c:0:3", "one"});
    expect_sound(check("m"), CKPT_VERIFIED);
    expect_sound(check("m/a/b"), CKPT_VERIFIED);
    write_text("m/a/b", "inneR");
    EXPECT_ERROR(check("m/a/b"), CKPT_CHECKSUM, "m/a/b", .offset = AT(4));
    write_text("m/a/b", "inner+");
    EXPECT_ERROR(check("m"), CKPT_CHECKSUM, "m/a/b", .offset = AT(5));
    write_text("m/a/b", "inne");
    EXPECT_ERROR(check("m"), CKPT_TRUNCATED, "m/a/b");
    SIGN(SHARDS, {"a/b:1:4", "nne"});
    EXPECT_ERROR(check("m"), CKPT_MALFORMED, "m/model.sig", .says = "only in part");
}

Test(signed_statements, shards_serve_as_checksums_without_a_key)
{
    make_files();
    SIGN(SHARDS, {"a:1:0:4", "oute"}, {"a:1:4:5", "r"}, {"a/b:0:4", "inne"}, {"a/b:4:5", "r"});
    test_options()->rules[CKPT_RULE_KEY].count = 0;
    cr_assert_eq(ckpt_report_exit_status(check("m")), 0);
    write_text("m/a/b", "inneR");
    EXPECT_ERROR(check("m"), CKPT_CHECKSUM, "m/a/b", .offset = AT(4));
}

Test(signed_statements, names_stay_plain_and_inside)
{
    make_files();
    const char *names[] = {"/a", "../m/a:1", "a//b", "a/./b", "a/", "", "a/b", "."};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        SIGN(FILES, {"a/b", "inner"}, {names[i], "inner"});
        EXPECT_ERROR(check("m"), CKPT_MALFORMED, "m/model.sig");
    }
}

Test(signed_statements, each_fixed_member_is_checked)
{
    make_files();
    const char *good =
        statement_of(FILES, (resource[]){{"a/b", "inner"}, {"a:1", "outer"}, {NULL}});
    const char *changes[][2] = {
        {"Statement/v1", "Statement/v2"},
        {"signature/v1.0", "signature/v9.0"},
        {"\"files\"", "\"heaps\""},
        {"false", "0"},
        {"}}],", "}},{}],"},
        {"\"algorithm\":\"sha256", "\"algorithm\":\"sha1"},
        {"\"resources\"", "\"others\""},
        {sha256_of(CKPT_LITERAL("inner")), sha256_of(CKPT_LITERAL("other"))},
    };
    for (size_t i = 0; i < CKPT_COUNT(changes); i++) {
        write_text("payload", good);
        replace_text("payload", changes[i][0], changes[i][1]);
        sign_payload("m/model.sig", ckpt_arena_text(test_arena(), read_file("payload")));
        EXPECT_ERROR(check("m"), CKPT_MALFORMED, "m/model.sig");
    }
}

Test(signed_statements, an_unknown_hash_fails_and_is_named)
{
    make_files();
    SIGN("'method':'files','hash_type':'blake3','allow_symlinks':false", {"a/b", "inner"});
    EXPECT_ERROR(check("m"), CKPT_MISSING, "m/model.sig");
    cr_assert(strstr(json_of(check("m")), "hashed with blake3"));
}

Test(signed_statements, the_first_layout_fails_and_is_named)
{
    make_files();
    sign_payload("m/model.sig", "{\"predicateType\":\"https://model_signing/Digests/v0.1\"}");
    make_keys("me", "P-256", NULL); /* its message was miscoded, so it never verifies */
    EXPECT_ERROR(check("m"), CKPT_MISSING, "m/model.sig");
    cr_assert(strstr(json_of(check("m")), "model-signing 0.2"));
}
