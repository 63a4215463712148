/*
 * Values that are both huge and far above the rest of their tensor.
 *
 * Trained weights are mostly below 1, so a flip of the top bit of an exponent multiplies one by
 * 2^128 (2^16 in F16), and bytes of another file give many such values in a row. Honest tensors
 * that reach so high get there by degrees, or hold one constant as a mask does.
 */
#include "engine/scan/outliers.h"

#include <math.h>

#include "engine/diagnosis/causes.h"

enum { LEAST_FOREIGN = 4 };

typedef struct {
    ckpt_dtype_id id;
    uint64_t greatest, top_bit; /* the finite magnitude, and the highest bit of the exponent */
    uint64_t beyond;            /* from this magnitude up, no large value is anywhere near */
} float_range;

static const float_range ranges[] = {
    [CKPT_FLOAT_F64] = {CKPT_F64, 0x7fefffffffffffff, UINT64_C(1) << 62, 0x43f0000000000000},
    [CKPT_FLOAT_F32] = {CKPT_F32, 0x7f7fffff, 1 << 30, 0x5f800000},
    [CKPT_FLOAT_F16] = {CKPT_F16, 0x7bff, 1 << 14, UINT64_MAX},
    [CKPT_FLOAT_BF16] = {CKPT_BF16, 0x7f7f, 1 << 14, 0x5f80},
};

/* Whether they stand close together, as the bytes of another file do. */
static bool is_cluster(const ckpt_huge_values *huge)
{
    enum { MOST_APART = 8, MOST_HUGE_APART = 128 };
    uint64_t count = huge->count + huge->large_count;
    uint64_t span = huge->last - huge->first;
    return huge->count > 1 && count >= LEAST_FOREIGN && span / MOST_APART < count &&
           span / MOST_HUGE_APART < huge->count;
}

static bool stand_out(const ckpt_huge_values *huge, const float_range *range,
                      uint64_t element_count)
{
    enum { FAR_MORE = 8, SMALL_SHARE = 16, SHARE_BEYOND_A_GAP = 4 };
    uint64_t large_count = huge->least >= range->beyond ? 0 : huge->large_count;
    if (large_count <= huge->count / FAR_MORE)
        return huge->count <= element_count / SHARE_BEYOND_A_GAP;
    /* In F16, text makes far more large values than huge ones, but they lie among those. */
    bool are_mingled = is_cluster(huge) && huge->last - huge->first >= large_count / 2;
    bool is_tail = large_count / FAR_MORE > huge->count && !are_mingled;
    return !is_tail && huge->count + large_count <= element_count / SMALL_SHARE;
}

/* One constant that fills a mask, marks what is absent, or lies along a diagonal. */
static bool is_filler(const ckpt_huge_values *huge, const float_range *range, const char *name)
{
    if (huge->least != huge->most || ckpt_names_a_weight(name))
        return false;
    bool is_scattered = huge->last - huge->first >= huge->count;
    return huge->most == range->greatest || ckpt_names_a_mask(name) ||
           (huge->count > 1 && (huge->negative_count == huge->count || is_scattered));
}

static double signed_value(const ckpt_huge_values *huge, const float_range *range,
                           uint64_t magnitude)
{
    double value = ckpt_value_of(range->id, magnitude);
    return huge->negative_count == huge->count ? -value : value;
}

static ckpt_explanation explain(ckpt_job *job, const ckpt_huge_values *huge,
                                const float_range *range)
{
    double restored = signed_value(huge, range, huge->most ^ range->top_bit);
    if (huge->count == 1 && fabs(restored) >= 0x1p-40)
        return (ckpt_explanation){
            CKPT_CAUSE_BIT_FLIP,
            ckpt_arena_printf(&job->lasting,
                              "; one flipped bit would explain it, in a value of %.3g", restored)};
    if (is_cluster(huge))
        return (ckpt_explanation){
            CKPT_CAUSE_FOREIGN_PAGE,
            "; they stand together, as when other bytes have overwritten them"};
    return (ckpt_explanation){CKPT_CAUSE_NONE, ""};
}

void ckpt_flag_outliers(ckpt_job *job, ckpt_entry *file, const ckpt_tensor_state *tensor_state)
{
    const ckpt_tensor *tensor = &tensor_state->tensor;
    const ckpt_huge_values *huge = &tensor_state->bad_values->huge;
    ckpt_float_kind kind = tensor->dtype->float_kind;
    uint64_t element_count = ckpt_element_count(tensor);
    if (huge->count == 0 || element_count < CKPT_LEAST_JUDGED || kind == CKPT_NO_FLOAT ||
        kind >= CKPT_COUNT(ranges))
        return;
    const float_range *range = &ranges[kind];
    if (!stand_out(huge, range, element_count) || is_filler(huge, range, tensor->name))
        return;
    bool is_one = huge->count == 1;
    ckpt_explanation why = explain(job, huge, range);
    const char *where = huge->index == CKPT_UNKNOWN
                            ? ""
                            : ckpt_arena_printf(&job->lasting, ", %s index %" PRIu64,
                                                is_one ? "at" : "from", huge->index);
    ckpt_finding *finding = ckpt_flag(
        job, CKPT_OUTLIER, ckpt_item(ckpt_at(file, huge->offset), tensor->name),
        "%s of %s%.3g %s far above the rest of %s%s%s", ckpt_count_text(huge->count, "value").text,
        is_one ? "" : "up to ", signed_value(huge, range, huge->most), is_one ? "is" : "are",
        ckpt_count_text(element_count, "element").text, where, why.clause);
    if (ckpt_lower(finding, ckpt_severity_for(tensor_state)))
        finding->cause = why.cause;
}
