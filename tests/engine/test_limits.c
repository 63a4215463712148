/* What declares more than a limit allows is refused before it is read. */
#include <unistd.h>

#include "formats/data/pack.h"
#include "formats/tensorflow/builder.h"
#include "support/tensors.h"

SUITE(limits);

/* With 32 MiB of memory, one piece of metadata may have 8. */
#define MEMORY (32 * CKPT_MIB)
#define PAST_A_PIECE (9 * CKPT_MIB)

static void pad_with_a_hole(const char *path, uint64_t size)
{
    REQUIRE(truncate(path, (off_t)size) == 0, "%s cannot be extended", path);
    set_mtime(path, SAMPLE_TIME);
}

static void expect_past_memory(const char *target)
{
    ckpt_options_set_number(test_options(), CKPT_NUMBER_MAX_MEMORY, MEMORY);
    EXPECT_TROUBLE(check(target), CKPT_LIMIT, NULL, .next = "--max-memory");
}

Test(limits, a_piece_past_a_quarter_of_the_memory_is_never_read)
{
    const struct {
        const char *name;
        ckpt_bytes start;
    } cases[] = {
        {"m.pyc", CKPT_LITERAL("\xa7\r\r\n")},
        {"ckptcheck.seal", CKPT_LITERAL("")},
        {"checkpoint_1", CKPT_LITERAL("\x81\xdb\x00\x88\x00\x00")},
    };
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        write_file(cases[i].name, cases[i].start);
        pad_with_a_hole(cases[i].name, PAST_A_PIECE);
        expect_past_memory(cases[i].name);
        cr_expect_lt(ckpt_report_bytes_read(check(cases[i].name)), CKPT_MIB, "%s", cases[i].name);
        remove_path(cases[i].name);
    }
}

Test(limits, a_document_or_a_list_stops_at_a_quarter_of_the_memory)
{
    const char *index = "model.safetensors.index.json";
    write_file(index, joined(CKPT_LITERAL("["), repeated(CKPT_LITERAL("0,"), 150000)));
    expect_past_memory(index);
    /* A graph, its initializer, and two million dimensions. */
    write_file("m.onnx", CKPT_LITERAL("\x08\x08\x3a\x80\x80\x82\x01\x2a\x80\x80\x81\x01"
                                      "\x0a\x80\x80\x80\x01"));
    pad_with_a_hole("m.onnx", 3 * CKPT_MIB);
    expect_past_memory("m.onnx");
}

/* Returns where the directory says how large the deflated config.json is. */
static uint64_t write_keras_config(uint64_t size)
{
    ckpt_bytes spaces = repeated(repeated(CKPT_LITERAL(" "), CKPT_KIB), size / CKPT_KIB);
    pack_members("m.zip", (const test_member[]){{"config.json", spaces}, {NULL}});
    move_path("m.zip", "m.keras");
    return offset_of("m.keras", CKPT_LITERAL("PK\1\2")) + 24;
}

Test(limits, a_member_is_unpacked_no_further_than_it_declares)
{
    uint64_t size_field = write_keras_config(PAST_A_PIECE);
    expect_past_memory("m.keras");
    overwrite("m.keras", size_field, CKPT_LITERAL("\x10\0\0\0"));
    EXPECT_ERROR(check("m.keras"), CKPT_MALFORMED, "m.keras", .says = "more than it declares");
}

Test(limits, a_garbled_size_is_damage_and_no_limit)
{
    overwrite("m.keras", write_keras_config(CKPT_KIB), CKPT_LITERAL("\0\0\0\x70"));
    expect_artifact(check("m.keras"), "m.keras", "keras", CKPT_DAMAGED);
}

Test(limits, a_stream_that_declares_too_much_is_not_unpacked_to_the_limit)
{
    /* A zstd frame of 2 TiB, of which there are only 40 blocks of 128 KiB. */
    ckpt_bytes header = CKPT_LITERAL("\x28\xb5\x2f\xfd\xc0\x50\0\0\0\0\0\2\0\0");
    write_file("a.jsonl.zst", joined(header, repeated(CKPT_LITERAL("\2\0\x10 "), 40)));
    EXPECT_TROUBLE(check("a.jsonl.zst"), CKPT_LIMIT, "a.jsonl.zst", .says = "--max-unpacked");
}

Test(limits, gguf_counts_are_bounded)
{
    write_file("m.gguf", CKPT_LITERAL("GGUF\3\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0"
                                      "\1\0\0\0\0\0\0\0k\x09\0\0\0\x08\0\0\0\0\0\0\2\0\0\0\0"));
    pad_with_a_hole("m.gguf", CKPT_GIB);
    EXPECT_TROUBLE(check("m.gguf"), CKPT_LIMIT, "m.gguf", .says = "33,554,432 items");
}

/* An ONNX model whose initializers all lie in the same MiB of external data. */
static const ckpt_report *check_overlapping(size_t count)
{
    enum { GRAPH = 7, INITIALIZER = 5 };
    enum { DIMS = 1, DATA_TYPE = 2, NAME = 8, EXTERNAL_DATA = 13, DATA_LOCATION = 14 };
    ckpt_bytes external_floats = TF_JOIN(tf_number(DIMS, CKPT_MIB / sizeof(float)),
                                         tf_number(DATA_TYPE, 1), tf_number(DATA_LOCATION, 1));
    ckpt_bytes location = tf_message(EXTERNAL_DATA, TF_JOIN(tf_message(1, CKPT_LITERAL("location")),
                                                            tf_message(2, CKPT_LITERAL("m.data"))));
    ckpt_bytes graph = CKPT_LITERAL("");
    for (size_t i = 0; i < count; i++) {
        ckpt_bytes name = tf_message(NAME, ckpt_bytes_of(text_of("w%zu", i)));
        graph = TF_JOIN(graph, tf_message(INITIALIZER, TF_JOIN(external_floats, name, location)));
    }
    write_file("m.onnx", TF_JOIN(CKPT_LITERAL("\x08\x02"), tf_message(GRAPH, graph)));
    write_file("m.data", (ckpt_bytes){(uint8_t *)dense_values(CKPT_MIB / sizeof(float)), CKPT_MIB});
    return check("m.onnx");
}

Test(limits, tensors_may_share_their_bytes_but_not_without_end)
{
    expect_sound(check_overlapping(64), CKPT_WELLFORMED);
    const ckpt_report *report = check_overlapping(400);
    EXPECT_TROUBLE(report, CKPT_LIMIT, "m.data", .says = "overlap");
    cr_assert_eq(ckpt_report_exit_status(report), 2);
}
