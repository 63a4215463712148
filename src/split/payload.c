/*
 * Versions 1 and 2 of a part's payload. Its layout is the order of the fields in code_part and the
 * functions that it calls, each of which both writes and reads its structure:
 *
 *     number, flag   a varint
 *     text, bytes    the size, then the bytes; after a flag, if it is optional
 *     list           the count, then the items
 *     enumeration    its name, as text
 *     options        three lists, indexed by the public ids, which only grow at their end
 *
 * Stored reports must merge in every later release: a change needs a new CKPT_PART_VERSION, beside
 * the reading of the earlier ones, which the samples in tests/samples/parts pin.
 */
#include "common/model_names.h"
#include "engine/diagnosis/causes.h"
#include "split/part.h"
#include "wire/cursor.h"

typedef struct {
    ckpt_arena *arena;
    uint64_t version;
    ckpt_cursor *in; /* NULL while writing */
    ckpt_buffer out;
    bool is_invalid;
} coder;

static bool goes_on(const coder *self)
{
    return !self->is_invalid && self->arena->state == CKPT_ARENA_OK;
}

/* Writes `value` and returns it, or returns what it reads. */
static uint64_t code_number(coder *self, uint64_t value, uint64_t most)
{
    if (self->in) {
        self->is_invalid =
            self->is_invalid || !ckpt_cursor_varint(self->in, &value) || value > most;
        return self->is_invalid ? 0 : value;
    }
    uint8_t bytes[10];
    size_t size = 0;
    for (uint64_t rest = value; rest || size == 0; rest >>= 7)
        bytes[size++] = (uint8_t)((rest & 0x7f) | (rest > 0x7f ? 0x80 : 0));
    ckpt_buffer_append(self->arena, &self->out, (ckpt_bytes){bytes, size});
    return value;
}

#define BOUNDED(field, most) ((field) = (__typeof__(field))code_number(self, field, most))
#define NUMBER(field) BOUNDED(field, UINT64_MAX)
#define FLAG(field) BOUNDED(field, 1)

/* A list grows only as its items arrive, so a false count allocates nothing. */
#define LIST(list, code_item)                                                                      \
    for (uint64_t at = 0, total = code_number(self, (list).count, UINT64_MAX);                     \
         at < total && goes_on(self) &&                                                            \
         (!self->in || CKPT_PUSH(self->arena, &(list), (__typeof__(*(list).items)){0}));           \
         at++)                                                                                     \
    code_item(self, &(list).items[at])

static void code_bytes(coder *self, ckpt_bytes *bytes)
{
    uint64_t size = code_number(self, bytes->size, UINT64_MAX);
    if (!self->in)
        ckpt_buffer_append(self->arena, &self->out, *bytes);
    else if (!ckpt_cursor_take(self->in, size, bytes))
        self->is_invalid = true;
    else
        *bytes = ckpt_arena_copy(self->arena, *bytes);
}

static void code_text(coder *self, const char **text)
{
    ckpt_bytes bytes = ckpt_bytes_of(*text ? *text : "");
    code_bytes(self, &bytes);
    if (self->in)
        *text = bytes.size ? (const char *)bytes.data : "";
}

static void code_optional(coder *self, const char **text)
{
    if (code_number(self, *text != NULL, 1))
        code_text(self, text);
}

/* `name_at` gives NULL past the last value. */
static unsigned code_name(coder *self, unsigned value, const char *(*name_at)(unsigned))
{
    const char *name = self->in ? "" : name_at(value);
    code_text(self, &name);
    for (unsigned each = 0; name_at(each); each++)
        if (ckpt_text_is(name, name_at(each)))
            return each;
    self->is_invalid = true;
    return 0;
}

#define NAMED(field, name_at) ((field) = code_name(self, field, name_at))

#define NAMES(function, ...)                                                                       \
    static const char *function(unsigned value)                                                    \
    {                                                                                              \
        static const char *const names[] = {__VA_ARGS__};                                          \
        return value < CKPT_COUNT(names) ? names[value] : NULL;                                    \
    }

NAMES(crc_at, [CKPT_CRC_NONE] = "", [CKPT_CRC32] = "crc32", [CKPT_CRC32C] = "crc32c")
NAMES(state_at, [CKPT_SLOT_WAITING] = "waiting", [CKPT_SLOT_READ] = "read",
      [CKPT_SLOT_DAMAGED] = "damaged", [CKPT_SLOT_UNREAD] = "unread")
NAMES(values_at, [CKPT_VALUES_UNSTATED] = "", [CKPT_VALUES_SCANNED] = "scanned",
      [CKPT_VALUES_SEALED] = "sealed", [CKPT_VALUES_UNSCANNED] = "unscanned")

static const char *code_at(unsigned value)
{
    return ckpt_code_name(value);
}

static const char *severity_at(unsigned value)
{
    return ckpt_severity_name(value);
}

static void code_key(coder *self, uint64_t *key)
{
    NUMBER(*key);
}

/* From the first after CKPT_CAUSE_NONE. */
static const char *cause_at(unsigned index)
{
    return index < CKPT_CAUSE_COUNT - 1 ? ckpt_causes[index + 1].name : NULL;
}

static void code_finding(coder *self, ckpt_finding *finding)
{
    NAMED(finding->code, code_at);
    NAMED(finding->severity, severity_at);
    FLAG(finding->is_allowed);
    FLAG(finding->is_denied);
    FLAG(finding->has_own_next);
    code_optional(self, &finding->file);
    code_optional(self, &finding->item);
    finding->cause = code_number(self, finding->cause != CKPT_CAUSE_NONE, 1)
                         ? 1 + code_name(self, finding->cause - 1, cause_at)
                         : CKPT_CAUSE_NONE;
    code_text(self, &finding->message);
    code_optional(self, &finding->next);
    NUMBER(finding->offset);
    NUMBER(finding->length);
    if (self->version >= 2)
        FLAG(finding->is_in_weights);
}

static void code_scan_finding(coder *self, ckpt_scan_finding *found)
{
    NUMBER(found->entry_key);
    code_finding(self, &found->finding);
    NAMED(found->finding.crc_kind, crc_at);
    BOUNDED(found->finding.crc_difference, UINT32_MAX);
}

static void code_result(coder *self, ckpt_reading_result *result)
{
    NUMBER(result->key);
    NUMBER(result->difference);
    NAMED(result->state, state_at);
    FLAG(result->is_unproven);
    code_bytes(self, &result->hash);
}

static void code_cut(coder *self, ckpt_cut *cut)
{
    NUMBER(cut->key);
    NUMBER(cut->offset);
    NUMBER(cut->length);
    code_text(self, &cut->file);
    code_optional(self, &cut->item);
    NAMED(cut->kind, crc_at);
    self->is_invalid |= cut->kind == CKPT_CRC_NONE && !cut->item;
    BOUNDED(cut->stored, UINT32_MAX);
}

static void code_zeros(coder *self, ckpt_zero_pages *zeros)
{
    NUMBER(zeros->key);
    NUMBER(zeros->start);
    NUMBER(zeros->end);
}

static const char *dtype_at(unsigned id)
{
    return id < CKPT_DTYPE_COUNT ? ckpt_dtypes[id].name : NULL;
}

static void code_huge(coder *self, ckpt_huge_values *huge)
{
    NUMBER(huge->count);
    NUMBER(huge->large_count);
    NUMBER(huge->negative_count);
    NUMBER(huge->least);
    NUMBER(huge->most);
    NUMBER(huge->first);
    NUMBER(huge->last);
    NUMBER(huge->slot);
    NUMBER(huge->index);
    NUMBER(huge->offset);
}

static void code_tensor(coder *self, ckpt_odd_tensor *tensor)
{
    NUMBER(tensor->slot);
    code_text(self, &tensor->file);
    code_text(self, &tensor->name);
    NUMBER(tensor->element_count);
    FLAG(tensor->is_quantised);
    NUMBER(tensor->found.nan_count);
    NUMBER(tensor->found.first_nan);
    NUMBER(tensor->found.inf_count);
    NUMBER(tensor->found.first_inf);
    NUMBER(tensor->found.negative_inf_count);
    if (self->version < 2)
        return;
    code_huge(self, &tensor->found.huge);
    FLAG(tensor->is_data);
    NAMED(tensor->dtype, dtype_at);
    code_optional(self, &tensor->huge_file);
}

static void code_blank(coder *self, ckpt_blank_bytes *blank)
{
    NUMBER(blank->slot);
    NUMBER(blank->size);
}

static void code_total(coder *self, ckpt_blank_total *total)
{
    NUMBER(total->size);
    NUMBER(total->blank_size);
    NUMBER(total->count);
    code_optional(self, &total->first);
}

static void code_share(coder *self, ckpt_share *share)
{
    NUMBER(share->key);
    NUMBER(share->digest);
    NUMBER(share->size);
    NUMBER(share->total_size);
    code_text(self, &share->title);
    code_optional(self, &share->unit);
    NUMBER(share->count);
    NUMBER(share->tensor_count);
    NUMBER(share->counted);
    NUMBER(share->own_size);
    NUMBER(share->hashes_matched);
    FLAG(share->is_downgraded);
    FLAG(share->is_final);
    FLAG(share->has_open_zeros);
    LIST(share->results, code_result);
    LIST(share->cuts, code_cut);
    LIST(share->zeros, code_zeros);
    LIST(share->tensors, code_tensor);
    LIST(share->findings, code_scan_finding);
    if (self->version < 2)
        return;
    LIST(share->blanks, code_blank);
    code_total(self, &share->totals.weights);
    code_total(self, &share->totals.adapter);
}

NAMES(save_kind_at, [CKPT_SAVE_UNSTATED] = "", [CKPT_SAVE_WHOLE_FILE] = "whole file",
      [CKPT_SAVE_WEIGHTS_ONLY] = "weights only")

/* What the verdict, and the saves of a run, go by. */
static void code_contents(coder *self, ckpt_artifact *artifact)
{
    FLAG(artifact->is_folder);
    FLAG(artifact->has_tensors);
    FLAG(artifact->has_pointer);
    FLAG(artifact->is_record);
    FLAG(artifact->is_cache);
    FLAG(artifact->save.has_recorded_step);
    NAMED(artifact->save.kind, save_kind_at);
    code_optional(self, &artifact->save.load_suffix);
    NUMBER(artifact->element_count);
    LIST(artifact->tensor_names, code_text);
}

/* Version 1 says neither what has tensors nor which files hold weights, so names must tell. */
static void infer_contents(ckpt_artifact *artifact)
{
    artifact->has_tensors = artifact->save.series != NULL;
    CKPT_EACH (finding, &artifact->findings) {
        const char *name = ckpt_path_name(finding->file ? finding->file : artifact->path);
        finding->is_in_weights =
            ckpt_names_weights(name) || (artifact->has_tensors && !ckpt_text_ends(name, ".json"));
    }
}

static void code_artifact(coder *self, ckpt_artifact *artifact)
{
    code_text(self, &artifact->path);
    code_text(self, &artifact->format);
    code_text(self, &artifact->description);
    code_optional(self, &artifact->written_by);
    code_optional(self, &artifact->advice);
    code_optional(self, &artifact->reason);
    NAMED(artifact->values, values_at);
    NUMBER(artifact->size);
    NUMBER(artifact->step);
    NUMBER(artifact->hashes_matched);
    code_optional(self, &artifact->save.series);
    NUMBER(artifact->save.mtime);
    FLAG(artifact->save.is_committed);
    FLAG(artifact->is_target);
    FLAG(artifact->is_proven);
    FLAG(artifact->is_incomplete);
    if (self->version >= 2)
        code_contents(self, artifact);
    LIST(artifact->findings, code_finding);
    if (self->version < 2 && goes_on(self))
        infer_contents(artifact);
    if (code_number(self, artifact->share != NULL, 1) && self->in)
        artifact->share = CKPT_NEW(self->arena, ckpt_share);
    if (artifact->share)
        code_share(self, artifact->share);
    if (self->version >= 2)
        LIST(artifact->blank_matrices, code_text);
    artifact->awaits_merge = true;
    ckpt_artifact_settle(artifact);
}

static void code_options(coder *self, ckpt_options *options)
{
    for (size_t id = 0, count = code_number(self, CKPT_FLAG_COUNT, CKPT_FLAG_COUNT); id < count;
         id++)
        FLAG(options->flags[id]);
    for (size_t id = 0, count = code_number(self, CKPT_NUMBER_COUNT, CKPT_NUMBER_COUNT); id < count;
         id++)
        NUMBER(options->numbers[id]);
    for (size_t id = 0, count = code_number(self, CKPT_RULE_COUNT, CKPT_RULE_COUNT); id < count;
         id++)
        LIST(options->rules[id], code_text);
}

static void code_target(coder *self, ckpt_part_target *target)
{
    code_text(self, &target->folder);
    code_optional(self, &target->complaint);
}

static void code_unclaimed(coder *self, ckpt_unclaimed_file *file)
{
    NUMBER(file->key);
    code_text(self, &file->path);
    FLAG(file->is_adopted);
}

static void code_sizes(coder *self, ckpt_report *report)
{
    CKPT_EACH (path, &report->unrecognised) {
        uint64_t size = code_number(self, ckpt_unrecognised_size(report, *path), UINT64_MAX);
        if (self->in)
            ckpt_report_note_size(self->arena, report, *path, size);
    }
}

static void code_part(coder *self, ckpt_part *part)
{
    NUMBER(part->index);
    NUMBER(part->count);
    NUMBER(part->state);
    NUMBER(part->assignment);
    code_options(self, &part->options);
    code_optional(self, &part->directory);
    LIST(part->spellings, code_text);
    LIST(part->targets, code_target);
    LIST(part->unclaimed, code_unclaimed);
    LIST(part->unadopted, code_key);
    LIST(part->report.artifacts, code_artifact);
    LIST(part->report.unrecognised, code_text);
    LIST(part->report.complaints, code_text);
    LIST(part->report.notices, code_text);
    if (self->version >= 2 && goes_on(self))
        code_sizes(self, &part->report);
}

ckpt_bytes ckpt_part_encode(ckpt_arena *arena, ckpt_part *part)
{
    coder self = {arena, CKPT_PART_VERSION};
    code_part(&self, part);
    return ckpt_buffer_bytes(&self.out);
}

bool ckpt_part_decode(ckpt_arena *arena, ckpt_bytes payload, uint64_t version, ckpt_part *part)
{
    ckpt_fault fault = {0};
    ckpt_cursor cursor = ckpt_cursor_over(payload, 0, &fault);
    coder self = {arena, version, &cursor};
    *part = (ckpt_part){0};
    code_part(&self, part);
    return goes_on(&self) && ckpt_cursor_left(&cursor) == 0;
}
