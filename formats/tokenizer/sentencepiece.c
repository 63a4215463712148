/*
 * SentencePiece models: google/sentencepiece, src/sentencepiece_model.proto. All versions.
 *
 * A bare protobuf: the pieces, then the trainer's settings, the normaliser, and perhaps self-test
 * samples and a denormaliser. A cut between two fields still parses, and often loads, so it is told
 * by the settings that the trainer always writes last. Editors leave `vocab_size` stale in both
 * directions, so it says nothing.
 *
 * There is no checksum: a changed score or text goes unseen, as does a lost denormaliser. The
 * self-test samples are not encoded.
 */
#include "formats.h"
#include "tokenizer/charsmap.h"
#include "tokenizer/neighbours.h"
#include "wire/protobuf.h"

enum { MODEL_PIECE = 1, MODEL_TRAINER, MODEL_NORMALIZER, MODEL_SELF_TEST, MODEL_DENORMALIZER };
enum { PIECE_TEXT = 1, PIECE_SCORE, PIECE_TYPE };
enum { TRAINER_ALGORITHM = 3, TRAINER_SAMPLE_COUNT = 6, TRAINER_BYTE_FALLBACK = 35 };
enum { NORMALIZER_CHARSMAP = 2, SELF_TEST_SAMPLE = 1 };

enum { NORMAL = 1, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE };
enum { UNIGRAM = 1, BPE, WORD, CHARACTER };

/* The loader keeps two tables of pieces, and a text may stand once in each. */
enum { ORDINARY_TABLE = 1, RESERVED_TABLE = 2 };

enum { BYTE_COUNT = 256, LONGEST_PIECE = 8000 };

typedef struct {
    ckpt_bytes text;
    uint64_t offset;
    uint32_t score; /* the bits of a float */
    uint32_t type;
} model_piece;

typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    CKPT_LIST(model_piece) pieces;
    uint64_t type_counts[BYTE + 1];
    uint64_t algorithm;
    bool has_trainer, has_normalizer, has_self_test;
    bool promises_self_test, has_byte_fallback;
} piece_model;

static bool is_promised(const char *name)
{
    static const char *const names[] = {"tokenizer.model",
                                        "tokenizer.model.v[0-9]",
                                        "spiece.model",
                                        "sentencepiece.model",
                                        "sentencepiece.bpe.model",
                                        "spm.model",
                                        "spm_char.model",
                                        "source.spm",
                                        "target.spm",
                                        "vocabulary.spm",
                                        NULL};
    return ckpt_text_matches_any(name, names);
}

/* Many protobufs begin with a nested string, so a piece must have more, and nothing foreign. */
static bool looks_like_piece(ckpt_proto_field *outer)
{
    ckpt_proto_field field;
    if (!ckpt_proto_is(outer, MODEL_PIECE, CKPT_PROTO_BYTES) ||
        !ckpt_proto_next(&outer->body, &field) ||
        !ckpt_proto_is(&field, PIECE_TEXT, CKPT_PROTO_BYTES) || !ckpt_cursor_left(&outer->body))
        return false;
    while (ckpt_proto_next(&outer->body, &field))
        if (!ckpt_proto_is(&field, PIECE_SCORE, CKPT_PROTO_FIXED32) &&
            !ckpt_proto_is(&field, PIECE_TYPE, CKPT_PROTO_VARINT))
            return false;
    return !ckpt_cursor_failed(&outer->body);
}

static bool looks_like_model(ckpt_bytes head)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(head, 0, &fault);
    ckpt_proto_field field;
    return ckpt_proto_next(&cursor, &field) && looks_like_piece(&field);
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    if (!ckpt_may_be_tokenizer_model(entry))
        return (ckpt_bid){CKPT_BID_NONE};
    if (looks_like_model(ckpt_head(job, entry)))
        return (ckpt_bid){CKPT_BID_LIKELY};
    return (ckpt_bid){is_promised(entry->name) ? CKPT_BID_NAME : CKPT_BID_NONE};
}

/* As in any proto2 message, an unknown value of an enumeration is passed over. */
static void read_piece(piece_model *model, ckpt_proto_field *outer)
{
    ckpt_arena *scratch = ckpt_scratch(model->job);
    model_piece read = {.offset = outer->offset, .type = NORMAL};
    ckpt_proto_field field;
    while (ckpt_proto_next(&outer->body, &field)) {
        if (ckpt_proto_is(&field, PIECE_TEXT, CKPT_PROTO_BYTES))
            read.text = ckpt_arena_copy(scratch, ckpt_proto_bytes(&field));
        else if (ckpt_proto_is(&field, PIECE_SCORE, CKPT_PROTO_FIXED32))
            read.score = (uint32_t)field.value;
        else if (ckpt_proto_is(&field, PIECE_TYPE, CKPT_PROTO_VARINT) && field.value >= NORMAL &&
                 field.value <= BYTE)
            read.type = (uint32_t)field.value;
    }
    model->type_counts[read.type]++;
    if (!CKPT_PUSH(scratch, &model->pieces, read))
        ckpt_cursor_fail(&outer->body, CKPT_FAULT_INTERRUPTED, NULL);
}

static void read_trainer(piece_model *model, ckpt_cursor *message)
{
    ckpt_proto_field field;
    model->has_trainer = true;
    while (ckpt_proto_next(message, &field)) {
        if (field.type != CKPT_PROTO_VARINT)
            continue;
        if (field.number == TRAINER_ALGORITHM && field.value >= UNIGRAM && field.value <= CHARACTER)
            model->algorithm = field.value;
        else if (field.number == TRAINER_SAMPLE_COUNT)
            model->promises_self_test = (int32_t)field.value > 0;
        else if (field.number == TRAINER_BYTE_FALLBACK)
            model->has_byte_fallback = field.value != 0;
    }
}

static void read_normalizer(ckpt_cursor *message)
{
    ckpt_proto_field field;
    while (ckpt_proto_next(message, &field))
        if (ckpt_proto_is(&field, NORMALIZER_CHARSMAP, CKPT_PROTO_BYTES))
            ckpt_charsmap_check(&field.body);
}

static void read_self_test(ckpt_cursor *message)
{
    ckpt_proto_field sample, field;
    while (ckpt_proto_next(message, &sample))
        while (sample.number == SELF_TEST_SAMPLE && ckpt_proto_next(&sample.body, &field))
            continue;
}

static void read_model(piece_model *model, ckpt_cursor *cursor)
{
    ckpt_proto_field field;
    if (ckpt_cursor_left(cursor) == 0)
        ckpt_cursor_overrun(cursor);
    while (ckpt_proto_next(cursor, &field)) {
        if (field.type != CKPT_PROTO_BYTES)
            continue;
        model->has_normalizer |= field.number == MODEL_NORMALIZER;
        model->has_self_test |= field.number == MODEL_SELF_TEST;
        if (field.number == MODEL_PIECE)
            read_piece(model, &field);
        else if (field.number == MODEL_TRAINER)
            read_trainer(model, &field.body);
        else if (field.number == MODEL_NORMALIZER || field.number == MODEL_DENORMALIZER)
            read_normalizer(&field.body);
        else if (field.number == MODEL_SELF_TEST)
            read_self_test(&field.body);
    }
}

/* Says whether the file reaches as far as the trainer's files do. */
static bool check_end(const piece_model *model)
{
    ckpt_place end = ckpt_at(model->file, model->file->stat.size);
    if (model->has_normalizer) {
        if (model->promises_self_test && !model->has_self_test)
            ckpt_lower(ckpt_flag(model->job, CKPT_TRUNCATED, end,
                                 "lacks the self-test samples that its settings promise"),
                       CKPT_WARNING);
        return true;
    }
    ckpt_flag(model->job, CKPT_TRUNCATED, end,
              "ends after %s, without the %s; it may load, but it tokenizes wrongly",
              ckpt_count_text(model->pieces.count, "piece").text,
              model->has_trainer ? "normaliser" : "trainer's settings and the normaliser");
    return false;
}

static bool is_byte_spelling(ckpt_bytes text)
{
    return text.size == strlen("<0xHH>") &&
           ckpt_text_matches((const char *)text.data, "<0x[0123456789ABCDEF][0123456789ABCDEF]>");
}

static const char *why_refused(const piece_model *model, const model_piece *piece, bool is_repeated)
{
    if (piece->text.size == 0)
        return "is empty";
    if (is_repeated)
        return "is already defined";
    if (piece->type == BYTE && !model->has_byte_fallback)
        return "is a byte piece, although byte_fallback is off";
    if (piece->type == BYTE && !is_byte_spelling(piece->text))
        return "is a byte piece, but is not spelled <0xHH>";
    return NULL;
}

/* What version 0.2.1 of the loader takes, and 0.2.3 does not. */
static const char *why_refused_lately(const piece_model *model, const model_piece *piece,
                                      bool in_both_tables)
{
    const uint32_t exponent = UINT32_C(0x7f800000);
    if (memchr(piece->text.data, 0, piece->text.size))
        return "holds a NUL";
    if (piece->text.size > LONGEST_PIECE)
        return "is too long";
    if (model->algorithm == UNIGRAM && (piece->score & exponent) == exponent)
        return "has a score that is not finite";
    if (model->algorithm == BPE && in_both_tables)
        return "is both an ordinary and a reserved piece";
    return NULL;
}

static ckpt_finding *flag_piece(const piece_model *model, const model_piece *piece,
                                const char *reason, const char *comment)
{
    return ckpt_flag(model->job, CKPT_MALFORMED, ckpt_at(model->file, piece->offset),
                     "piece %td, %s, %s%s", piece - model->pieces.items,
                     ckpt_token_quote(model->job, piece->text), reason, comment);
}

/* Stops at the first error, because a model appended to itself repeats every piece. */
static bool check_pieces(const piece_model *model)
{
    ckpt_arena *scratch = ckpt_scratch(model->job);
    ckpt_map tables_by_text = {0};
    bool has_warned = false;
    if (!ckpt_map_reserve(scratch, &tables_by_text, model->pieces.count))
        return false;
    CKPT_EACH (piece, &model->pieces) {
        ckpt_map_value *tables = ckpt_map_put(scratch, &tables_by_text, piece->text, NULL);
        if (!tables)
            return false;
        bool is_reserved = piece->type == UNKNOWN || piece->type == CONTROL || piece->type == BYTE;
        unsigned table = is_reserved ? RESERVED_TABLE : ORDINARY_TABLE;
        const char *reason = why_refused(model, piece, tables->number & table);
        if (reason) {
            flag_piece(model, piece, reason, "");
            return false;
        }
        reason = has_warned ? NULL : why_refused_lately(model, piece, tables->number != 0);
        if (reason)
            ckpt_lower(flag_piece(model, piece, reason, ", which sentencepiece 0.2.3 refuses"),
                       CKPT_WARNING);
        has_warned |= reason != NULL;
        tables->number |= table;
    }
    return true;
}

static void check_counts(const piece_model *model)
{
    const uint64_t *counts = model->type_counts;
    ckpt_place place = ckpt_in(model->file);
    if (counts[UNKNOWN] != 1)
        ckpt_flag(model->job, CKPT_MALFORMED, place,
                  "has %s of the type unknown, where exactly one is needed",
                  ckpt_count_text(counts[UNKNOWN], "piece").text);
    if (model->has_byte_fallback && counts[BYTE] != BYTE_COUNT)
        ckpt_flag(model->job, CKPT_MALFORMED, place, "has %s, where byte_fallback needs all 256",
                  ckpt_count_text(counts[BYTE], "byte piece").text);
    if (model->algorithm == UNIGRAM && counts[NORMAL] + counts[USER_DEFINED] + counts[UNUSED] == 0)
        ckpt_flag(model->job, CKPT_MALFORMED, place,
                  "is a unigram model with only reserved pieces");
}

/* Says whether the file begins as a model does, with the tag of a piece, which is a line feed. */
static bool check_beginning(const piece_model *model)
{
    ckpt_bytes head = ckpt_head(model->job, model->file);
    if (head.size == 0 || head.data[0] == '\n' || model->pieces.count > 0)
        return true;
    ckpt_flag(model->job, CKPT_MALFORMED, ckpt_at(model->file, 0), "%s",
              ckpt_bytes_starts(head, CKPT_LITERAL("\r\n"))
                  ? "begins with CR LF, as a model does whose line ends were converted"
                  : "is neither a SentencePiece model nor a tiktoken rank file");
    return false;
}

/* Symbols at the end have the place of added tokens. */
static uint64_t base_size(const piece_model *model)
{
    const model_piece *pieces = model->pieces.items;
    uint64_t size = model->pieces.count;
    while (size > 0 && (pieces[size - 1].type == CONTROL || pieces[size - 1].type == USER_DEFINED))
        size--;
    return size;
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *file = subject->entry;
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_open(job, file, &fault);
    piece_model model = {.job = job, .file = file, .algorithm = UNIGRAM};
    read_model(&model, &cursor);
    if (!check_beginning(&model))
        return;
    if (fault.kind != CKPT_FAULT_NONE) {
        ckpt_flag_fault(job, file, &fault, NULL);
        return;
    }
    ckpt_declare_count(job, model.pieces.count);
    if (!check_end(&model) || !check_pieces(&model))
        return;
    check_counts(&model);
    if (is_promised(file->name) && !ckpt_is_superseded(job, file))
        ckpt_check_rows(job, file, base_size(&model), model.pieces.count);
}

const ckpt_format ckpt_format_sentencepiece = {
    .name = "sentencepiece",
    .title = "SentencePiece model",
    .unit = "piece",
    .remedy = CKPT_TOKENIZER_REMEDY,
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
