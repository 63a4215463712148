#include "support/support.h"

SUITE(hub_safetensors);

#define MODEL "model.safetensors"
#define ENTRY "{\"dtype\":\"F32\",\"shape\":[1],\"data_offsets\":[0,4]}"

static void write_model(const char *header, size_t data_size)
{
    uint8_t length[8];
    ckpt_store_le(length, strlen(header), sizeof length);
    write_file(MODEL, (ckpt_bytes){length, sizeof length});
    append_bytes(MODEL, ckpt_bytes_of(header));
    append_bytes(MODEL, ckpt_bytes_first(CKPT_LITERAL("0123456789abcdef"), data_size));
}

Test(hub_safetensors, a_sound_file_is_only_wellformed)
{
    copy_sample("hub/good-model.safetensors", MODEL);
    const ckpt_artifact *model =
        expect_artifact(check(MODEL), MODEL, "safetensors", CKPT_WELLFORMED);
    cr_assert(strstr(ckpt_artifact_description(model), "5 tensors"));
}

Test(hub_safetensors, a_header_that_is_too_long_for_the_loader_is_an_error)
{
    write_model(text_of("{}%*s", 100000000 - 2, ""), 0);
    expect_sound(check(MODEL), CKPT_WELLFORMED);
    write_model(text_of("{}%*s", 100000000 - 1, ""), 0);
    EXPECT_ERROR(check(MODEL), CKPT_MALFORMED, MODEL, .offset = AT(8), .next = "split");
}

Test(hub_safetensors, is_known_by_content_under_another_name)
{
    copy_sample("hub/good-model.safetensors", "m/pytorch_model.bin");
    expect_artifact(check("m"), "m/pytorch_model.bin", "safetensors", CKPT_WELLFORMED);
}

Test(hub_safetensors, accepts_what_the_loader_accepts)
{
    static const struct {
        const char *header;
        size_t data_size;
    } cases[] = {
        {"{}", 0},
        {" \n{\"a\":" ENTRY "}\t ", 4},
        {"{\"__metadata__\":null,\"\\u00e9\\ud83d\\ude00\":" ENTRY "}", 4},
        {"{\"a\":[\"F32\",[],[0,4]]}", 4},
        {"{\"a\":[{\"F32\":null},[1],[0,4]]}", 4},
        {"{\"a\":[\"F32\",[7],[0,9]],\"a\":" ENTRY "}", 4},
        {"{\"a\":{\"x\":[{}],\"data_offsets\":[0,4],\"shape\":[1],\"dtype\":\"F32\"}}", 4},
        {"{\"b\":[\"U8\",[1],[4,5]],\"a\":" ENTRY ",\"c\":[\"U8\",[0],[4,4]],"
         "\"d\":[\"U8\",[0],[4,4]]}",
         5},
        {"{\"a\":[\"F4\",[3,10],[0,15]]}", 15},
        {"{\"a\":[\"F6_E2M3\",[4],[0,3]]}", 3},
        {"{\"a\":[\"F32\",[0,4294967296,4294967296],[0,0]]}", 0},
    };
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        write_model(cases[i].header, cases[i].data_size);
        expect_sound(check(MODEL), CKPT_WELLFORMED);
    }
}

Test(hub_safetensors, a_newer_type_is_neither_damage_nor_a_pass)
{
    write_model("{\"a\":[\"F3_NEW\",[5],[0,2]]}", 2);
    EXPECT_WARNING(check(MODEL), CKPT_UNSUPPORTED, MODEL, .item = "a");
    cr_assert_eq(ckpt_report_exit_status(check(MODEL)), 2);
}

Test(hub_safetensors, refuses_what_the_loader_refuses)
{
    static const struct {
        const char *header;
        size_t data_size;
        const char *item, *says;
    } cases[] = {
        {"", 0, NULL, "no whole JSON object"},
        {"[]", 0, NULL, "not a JSON object"},
        {"\xef\xbb\xbf{}", 0},
        {"{\"\\ud800\":" ENTRY "}", 4},
        {"{\"\xff\":" ENTRY "}", 4},
        {"{\"__metadata__\":{\"step\":1}}", 0, NULL, "not a string"},
        {"{\"__metadata__\":[]}", 0, NULL, "not an object"},
        {"{\"__metadata__\":{},\"__metadata__\":{}}", 0, NULL, "twice"},
        {"{\"a\":5,\"a\":" ENTRY "}", 4, "a", "not an object"},
        {"{\"a\":{\"dtype\":\"F32\",\"shape\":[1]}}", 4, "a", "lacks"},
        {"{\"a\":{\"dtype\":\"U8\",\"dtype\":\"U8\"}}", 4, "a", "more than one"},
        {"{\"a\":[\"F32\",[1],[0,4],1]}", 4, "a", "more than one"},
        {"{\"a\":[\"f32\",[1],[0,4]]}", 4, "a", "not the name of a type"},
        {"{\"a\":[\"F32\",[1.0],[0,4]]}", 4, "a", "unsigned integer"},
        {"{\"a\":[\"F32\",[NaN],[0,4]]}", 4, "a"},
        {"{\"a\":[\"F32\",[1],[0,4,4]]}", 4, "a", "two numbers"},
        {"{\"a\":[\"F32\",[1],[4,0]]}", 4, "a", "not a range"},
        {"{\"a\":[\"F32\",[2],[0,4]]}", 4, "a", "take 8 bytes"},
        {"{\"a\":[\"F4\",[3],[0,2]]}", 2, "a", "whole bytes"},
        {"{\"a\":[\"F32\",[4294967296,4294967296,0],[0,0]]}", 0, "a", "overflows"},
        {"{\"a\":[\"F32\",[1],[1,5]]}", 5, "a", "gap"},
        {"{\"a\":" ENTRY ",\"b\":[\"F32\",[1],[2,6]]}", 6, "b", "overlaps"},
        {"{\"a\":" ENTRY "}", 5, NULL, "after its last tensor"},
    };
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        write_model(cases[i].header, cases[i].data_size);
        EXPECT_ERROR(check(MODEL), CKPT_MALFORMED, MODEL, cases[i].item, .says = cases[i].says);
    }
}

Test(hub_safetensors, padding_must_be_spaces)
{
    write_model("{}  ", 0);
    zero_range(MODEL, 10, 2);
    EXPECT_ERROR(check(MODEL), CKPT_MALFORMED, MODEL, .offset = AT(10));
}

Test(hub_safetensors, a_cut_names_the_first_lost_tensor)
{
    copy_sample("hub/good-model.safetensors", MODEL);
    cut_file(MODEL, file_size(MODEL) - 1);
    EXPECT_ERROR(check(MODEL), CKPT_TRUNCATED, MODEL, "encoder.bias");
    cut_file(MODEL, 40);
    EXPECT_ERROR(check(MODEL), CKPT_TRUNCATED, MODEL, .says = "of a header");
}

Test(hub_safetensors, a_wrong_length_is_no_cut)
{
    copy_sample("hub/good-model.safetensors", MODEL);
    flip_bit(MODEL, 2);
    EXPECT_ERROR(check(MODEL), CKPT_MALFORMED, MODEL, .offset = AT(0));
}

Test(hub_safetensors, text_in_its_place_is_a_placeholder)
{
    write_lfs_pointer(MODEL);
    EXPECT_ERROR(check(MODEL), CKPT_PLACEHOLDER, MODEL, .cause = "lfs-pointer");
    write_error_page(MODEL);
    EXPECT_ERROR(check(MODEL), CKPT_PLACEHOLDER, MODEL, .cause = "error-page");
}

Test(hub_safetensors, a_length_that_begins_like_text_is_no_placeholder)
{
    write_model(text_of("%-*s", '<', "{}"), 0);
    expect_sound(check(MODEL), CKPT_WELLFORMED);
    write_model(text_of("%-*s", '{', "{}"), 0);
    expect_sound(check(MODEL), CKPT_WELLFORMED);
}

Test(hub_safetensors, survives_the_sweeps)
{
    copy_sample("hub/good-model.safetensors", MODEL);
    expect_cuts_found(MODEL, MODEL);
    expect_damage_survived(MODEL, MODEL);
    expect_failures_survived(MODEL);
}
