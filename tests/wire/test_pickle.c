#include "support/support.h"
#include "wire/pickle.h"

SUITE(pickle_machine);

static ckpt_fault fault;

static ckpt_unpickling parse_within(ckpt_bytes bytes, uint64_t budget)
{
    fault = (ckpt_fault){0};
    ckpt_cursor cursor = ckpt_cursor_over(bytes, 0, &fault);
    ckpt_unpickling result = {.budget = budget};
    bool parsed = ckpt_pickle_parse(&cursor, test_arena(), &result);
    cr_assert_eq(parsed, fault.kind == CKPT_FAULT_NONE);
    return result;
}

#define PARSE(literal) parse_within(CKPT_LITERAL(literal), CKPT_UNKNOWN).root

static bool note_path(void *context, ckpt_pickle *node, ckpt_bytes path)
{
    (void)node;
    const char **paths = context;
    *paths = text_of("%s<%s>", *paths, ckpt_arena_text(test_arena(), path));
    return true;
}

static const char *paths_in(ckpt_pickle *root)
{
    static const char *const unspoken[] = {"hidden", NULL};
    const char *paths = "";
    cr_assert(ckpt_pickle_walk(root, test_arena(), unspoken, note_path, &paths));
    return paths;
}

static ckpt_bytes repeated(const char *start, const char *middle, size_t count, const char *end)
{
    ckpt_buffer buffer = {0};
    ckpt_buffer_append(test_arena(), &buffer, ckpt_bytes_of(start));
    while (count--)
        ckpt_buffer_append(test_arena(), &buffer, ckpt_bytes_of(middle));
    ckpt_buffer_append(test_arena(), &buffer, ckpt_bytes_of(end));
    return ckpt_buffer_bytes(&buffer);
}

Test(pickle_machine, reads_numbers_in_every_spelling)
{
    const ckpt_pickle *tuple = PARSE("(K\7M\1\1J\xff\xff\xff\xff\x8a\5\0\0\0\0\1I-3\nL9L\n\x88t.");
    const int64_t wanted[] = {7, 257, -1, INT64_C(1) << 32, -3, 9, 1};
    cr_assert_eq(ckpt_pickle_count(tuple), CKPT_COUNT(wanted));
    for (size_t i = 0; i < CKPT_COUNT(wanted); i++)
        cr_expect_eq(ckpt_pickle_at(tuple, i)->number, wanted[i]);
}

Test(pickle_machine, fills_containers_that_the_memo_already_holds)
{
    const ckpt_pickle *pair = PARSE("]\x94h\0K\1a\x86.");
    cr_expect_eq(ckpt_pickle_count(ckpt_pickle_at(pair, 0)), 1);
    cr_expect_eq(ckpt_pickle_at(pair, 0), ckpt_pickle_at(pair, 1));
}

Test(pickle_machine, joins_a_global_from_the_memo)
{
    const ckpt_pickle *call = PARSE("\x8c\2os\x94"
                                    "0h\0\x8c\6system\x93)R.");
    cr_expect_str_eq(ckpt_pickle_callee(call), "os.system");
}

Test(pickle_machine, names_the_items_of_an_ordered_dict_from_python_2)
{
    ckpt_pickle *dict = PARSE("ccollections\nOrderedDict\nq\1]](U\6weightK\0Qea\x85R.");
    cr_expect_str_eq(paths_in(dict), "<><weight>");
}

Test(pickle_machine, builds_paths_from_keys_indexes_and_states)
{
    ckpt_pickle *root = PARSE("}(K\3](NK\0QeU\1mcm\nC\n)\x81}U\6hidden}U\1wK\0Qssbu.");
    cr_expect_str_eq(paths_in(root), "<3.1><m><m.w>");
}

Test(pickle_machine, refuses_what_no_pickler_writes)
{
    const char *const cases[] = {".",   "NN.",      "(N.",  "t.",    "h\1.",        "}(Nu.",
                                 "NR.", "\x80\6N.", "\xff", "Ix\n.", "\x8c\1\xff.", "(o."};
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        parse_within(ckpt_bytes_of(cases[i]), CKPT_UNKNOWN);
        cr_expect_eq(fault.kind, CKPT_FAULT_MALFORMED, "case %zu", i);
    }
}

Test(pickle_machine, a_string_may_hold_a_surrogate_but_not_just_its_first_byte)
{
    cr_expect(ckpt_pickle_is(PARSE("\x8c\3\xed\xa0\x80."), CKPT_PICKLE_STRING));
    cr_expect_null(PARSE("\x8c\3\xedxy."));
    cr_expect(fault.kind == CKPT_FAULT_MALFORMED && fault.offset == 2);
}

Test(pickle_machine, takes_a_huge_length_for_a_cut)
{
    cr_expect_null(PARSE("\x8e\xff\xff\xff\xff\xff\xff\xff\xff."));
    cr_expect_eq(fault.kind, CKPT_FAULT_CUT);
    cr_expect_null(PARSE("\x80\4\x95\xff\xff\xff\xff\xff\xff\xff\xffN."));
    cr_expect_eq(fault.kind, CKPT_FAULT_CUT);
}

Test(pickle_machine, stores_a_huge_memo_index_in_little_memory)
{
    cr_expect(ckpt_pickle_is(PARSE("Nr\xff\xff\xff\xff"
                                   "0j\xff\xff\xff\xff."),
                             CKPT_PICKLE_NONE));
}

Test(pickle_machine, walks_deep_and_exploding_graphs_once)
{
    ckpt_bytes deep = repeated("NQ", "\x85", 100000, ".");
    cr_expect_gt(strlen(paths_in(parse_within(deep, CKPT_UNKNOWN).root)), 1000);
    ckpt_bytes doubling = repeated("NQ", "2\x86", 100, ".");
    cr_expect_lt(strlen(paths_in(parse_within(doubling, CKPT_UNKNOWN).root)), 1000);
    cr_expect_str_eq(paths_in(PARSE("]\x94(h\0NQe.")), "<1>");
}

Test(pickle_machine, still_checks_what_it_cannot_keep)
{
    ckpt_bytes whole = repeated("]",
                                "]\x94"
                                "a",
                                100000, "j\1\1\1\1a.");
    uint64_t used = test_arena()->used;
    cr_expect(parse_within(whole, CKPT_KIB).is_partial);
    cr_expect_eq(fault.kind, CKPT_FAULT_NONE);
    cr_expect_lt(test_arena()->used - used, 256 * CKPT_KIB);
    parse_within(ckpt_bytes_first(whole, whole.size - 1), CKPT_KIB);
    cr_expect_eq(fault.kind, CKPT_FAULT_CUT);
}
