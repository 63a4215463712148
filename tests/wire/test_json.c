#include "support/support.h"
#include "wire/json_pull.h"

SUITE(json);

static const char document[] =
    "{\"numbers\": [0, -1.5e+10, 123456789012345678], \"words\": [true, false, null, {}, []],\n"
    " \"text\": \"more than sixteen plain bytes, é€😀 \\n\\u00e9\\ud83d\\ude00\"}";

/* Through a window, and insists that validating the same bytes ends alike. */
static const ckpt_json *parse(const char *text, ckpt_json_dialect dialect, ckpt_fault *fault)
{
    ckpt_fault validated = *fault = (ckpt_fault){0};
    ckpt_window window = {ckpt_source_of(ckpt_bytes_of(text)), test_arena()};
    ckpt_cursor cursor = {.end = window.source.size, .fault = fault, .window = &window};
    const ckpt_json *value = ckpt_json_parse(&cursor, test_arena(), dialect);
    cr_assert_eq(ckpt_json_validate(ckpt_bytes_of(text), 0, dialect, &validated), value != NULL);
    cr_assert(validated.kind == fault->kind && validated.offset == fault->offset, "%s", text);
    return value;
}

static ckpt_fault fault_in(const char *text, ckpt_json_dialect dialect)
{
    ckpt_fault fault;
    parse(text, dialect, &fault);
    return fault;
}

Test(json, the_tree_holds_values_with_their_offsets)
{
    ckpt_fault fault;
    const ckpt_json *root = parse(document, CKPT_JSON_STRICT, &fault);
    const ckpt_json *numbers = ckpt_json_member(root, "numbers");
    uint64_t number;
    cr_assert(root->count == 3 && numbers->count == 3 && numbers->offset == 12);
    cr_assert_not(ckpt_json_u64(numbers->first->next, &number));
    cr_assert(ckpt_json_u64(numbers->first->next->next, &number) && number == 123456789012345678);
    cr_assert_str_eq(ckpt_json_string(ckpt_json_member(root, "text")),
                     "more than sixteen plain bytes, é€😀 \né😀");
    cr_assert_null(ckpt_json_member(numbers, "text"));
}

Test(json, the_last_of_two_members_counts)
{
    ckpt_fault fault;
    const ckpt_json *root =
        parse("{\"a\":\"first\",\"\\u0061\":\"last\"}", CKPT_JSON_STRICT, &fault);
    cr_assert_str_eq(ckpt_json_string(ckpt_json_member(root, "a")), "last");
}

Test(json, every_beginning_of_a_document_is_a_cut)
{
    for (int size = 0; size < (int)strlen(document); size++) {
        ckpt_fault fault = fault_in(text_of("%.*s", size, document), CKPT_JSON_STRICT);
        cr_assert(fault.kind == CKPT_FAULT_CUT && fault.offset == (uint64_t)size, "at %d", size);
    }
}

Test(json, a_token_may_straddle_the_window_anywhere)
{
    enum { FIRST_READ = 4096 };
    for (int inside = 0; inside <= (int)strlen(document); inside++) {
        ckpt_fault fault;
        const ckpt_json *root =
            parse(text_of("%*s%s", FIRST_READ - inside, "", document), CKPT_JSON_STRICT, &fault);
        cr_assert_not_null(root, "at %d", inside);
        cr_assert(ckpt_bytes_is(ckpt_json_member(root, "numbers")->first->next->text, "-1.5e+10"));
    }
}

Test(json, what_no_more_input_could_mend_is_malformed)
{
    static const struct {
        const char *text;
        uint64_t offset;
    } cases[] = {{"[1,]", 3},       {"{\"a\":1,}", 7},  {"[01", 2},        {"[1.e", 3},
                 {"[-x", 2},        {"{1", 1},          {"{\"a\" 1", 5},   {"[1}", 2},
                 {"1 2", 2},        {"trux", 3},        {"\"\t", 1},       {"\"\\x", 2},
                 {"\"\\u12g", 5},   {"\"\xc0", 1},      {"\"\xe0\x80", 2}, {"\"\xed\xa0", 2},
                 {"\"\xf4\x90", 2}, {"\"\xe2\x82\"", 3}};
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        ckpt_fault fault = fault_in(cases[i].text, CKPT_JSON_PYTHON);
        cr_assert(fault.kind == CKPT_FAULT_MALFORMED && fault.offset == cases[i].offset, "%s",
                  cases[i].text);
    }
}

Test(json, long_text_is_judged_as_single_characters_are)
{
    static const uint8_t edges[] = {'a',  0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf, 0xc1,
                                    0xc2, 0xdf, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5};
    for (unsigned choice = 0; choice <= UINT16_MAX; choice++) {
        uint8_t text[] = "\"éand enough text for two vectors and a rest\"";
        for (unsigned i = 0; i < 4; i++)
            text[strlen("\"é") + choice % 37 + i] = edges[choice >> 4 * i & 0xf];
        ckpt_bytes bytes = {text, sizeof text - 1};
        ckpt_fault fault = {0};
        if (ckpt_json_validate(bytes, 0, CKPT_JSON_STRICT, &fault) !=
            (ckpt_utf8_valid_size(bytes) == bytes.size))
            cr_assert_fail("choice %x", choice);
    }
}

Test(json, only_python_takes_nan_and_lone_surrogates)
{
    static const char *const cases[] = {"NaN",         "Infinity",    "-Infinity",
                                        "\"\\ud800\"", "\"\\udc00\"", "\"\\ud800\\u0041\""};
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        cr_assert_eq(fault_in(cases[i], CKPT_JSON_PYTHON).kind, CKPT_FAULT_NONE);
        cr_assert_eq(fault_in(cases[i], CKPT_JSON_STRICT).kind, CKPT_FAULT_MALFORMED);
    }
}

Test(json, a_byte_order_mark_is_named)
{
    cr_assert(strstr(fault_in("\xef\xbb\xbf{}", CKPT_JSON_PYTHON).reason, "BOM"));
    cr_assert(strstr(fault_in("\xff\xfe{", CKPT_JSON_PYTHON).reason, "UTF-16"));
}

Test(json, nesting_has_a_limit)
{
    char text[2 * CKPT_JSON_MAX_DEPTH + 1] = {0};
    memset(text, ']', sizeof text - 1);
    memset(text, '[', CKPT_JSON_MAX_DEPTH);
    cr_assert_eq(fault_in(text, CKPT_JSON_STRICT).kind, CKPT_FAULT_NONE);
    cr_assert_eq(fault_in(text_of("[%s]", text), CKPT_JSON_STRICT).kind, CKPT_FAULT_LIMIT);
}

Test(json, skipping_passes_over_one_whole_value)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor =
        ckpt_cursor_over(CKPT_LITERAL("[[1,{\"a\":[]}],\"\\u00e9\"]"), 100, &fault);
    ckpt_json_reader reader = ckpt_json_begin(&cursor, CKPT_JSON_STRICT);
    ckpt_json_token token;
    cr_assert(ckpt_json_next(&reader, &token));
    cr_assert(ckpt_json_next(&reader, &token));
    ckpt_json_skip(&reader, &token);
    cr_assert(ckpt_json_next(&reader, &token) && token.offset == 114);
    cr_assert(ckpt_json_token_is(&token, "é") && !ckpt_json_token_is(&token, "éa"));
    cr_assert_not(ckpt_json_next(&reader, &token));
    cr_assert(ckpt_json_finish(&reader));
}
