/*
 * The folder of one DeepSpeed save: save_checkpoint in deepspeed/runtime/engine.py.
 *
 *     mp_rank_MM_model_states.pt                          for each model-parallel rank, or
 *     zero_pp_rank_D_mp_rank_MM_model_states.pt           under ZeRO-3, with empty weights
 *     [bf16_]zero_pp_rank_D_mp_rank_MM_optim_states.pt    under ZeRO, for each pair of ranks
 *
 * Each is a torch file, and they record both world sizes. Nothing lists the files of pipeline
 * layers and experts, so absent ones cannot be detected.
 */
#include "formats.h"
#include "hooks.h"
#include "torch/ranks.h"

typedef enum { MODEL, ZERO3_MODEL, OPTIMIZER, BF16_OPTIMIZER, OLD_OPTIMIZER, KIND_COUNT } file_kind;

static const struct {
    const char *prefix; /* before the data-parallel rank, or NULL if the name has none */
    const char *suffix;
} kinds[KIND_COUNT] = {
    [MODEL] = {NULL, "_model_states.pt"},
    [ZERO3_MODEL] = {"zero_pp_rank_", "_model_states.pt"},
    [OPTIMIZER] = {"zero_pp_rank_", "_optim_states.pt"},
    [BF16_OPTIMIZER] = {"bf16_zero_pp_rank_", "_optim_states.pt"},
    [OLD_OPTIMIZER] = {"zero_pp_rank_", "optim_states.pt"},
};

typedef struct {
    ckpt_job *job;
    ckpt_entry *folder;
    bool has[KIND_COUNT];
    uint64_t data_ranks, model_ranks;
    const ckpt_pickle *model, *optimizer; /* from the first readable file of each */
} save;

/* KIND_COUNT for any other name. */
static file_kind kind_of(const char *name, uint64_t *data_rank, uint64_t *model_rank)
{
    for (file_kind kind = 0; kind < KIND_COUNT; kind++) {
        const char *prefix = kinds[kind].prefix;
        char pattern[64];
        snprintf(pattern, sizeof pattern, "%s%smp_rank_#%s", prefix ? prefix : "",
                 prefix ? "#_" : "", kinds[kind].suffix);
        uint64_t ranks[2] = {0};
        if (ckpt_ranks_match(name, pattern, ranks + !prefix)) {
            *data_rank = ranks[0];
            *model_rank = ranks[1];
            return kind;
        }
    }
    return KIND_COUNT;
}

static const char *name_of(const save *s, file_kind kind, uint64_t data_rank, uint64_t model_rank)
{
    ckpt_arena *arena = ckpt_scratch(s->job);
    const char *name =
        ckpt_arena_printf(arena, "mp_rank_%02" PRIu64 "%s", model_rank, kinds[kind].suffix);
    return kinds[kind].prefix
               ? ckpt_arena_printf(arena, "%s%" PRIu64 "_%s", kinds[kind].prefix, data_rank, name)
               : name;
}

bool ckpt_deepspeed_is_save(ckpt_job *job, ckpt_entry *folder)
{
    static const char *const prefixes[] = {"mp_rank_", "zero_pp_rank_", "bf16_zero_pp_rank_"};
    for (size_t i = 0; i < CKPT_COUNT(prefixes); i++) {
        ckpt_entries files = ckpt_children_from(job, folder, prefixes[i]);
        uint64_t data_rank, model_rank;
        CKPT_EACH (file, &files)
            if (kind_of((*file)->name, &data_rank, &model_rank) != KIND_COUNT)
                return true;
    }
    return false;
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *folder)
{
    return (ckpt_bid){ckpt_deepspeed_is_save(job, folder) ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

static void survey(save *s)
{
    ckpt_entries children = ckpt_children(s->job, s->folder);
    CKPT_EACH (file, &children) {
        uint64_t data_rank, model_rank;
        file_kind kind = kind_of((*file)->name, &data_rank, &model_rank);
        if (kind == KIND_COUNT)
            continue;
        s->has[kind] = true;
        s->data_ranks = ckpt_max(s->data_ranks, data_rank + 1);
        s->model_ranks = ckpt_max(s->model_ranks, model_rank + 1);
        const ckpt_pickle **object = kind >= OPTIMIZER ? &s->optimizer : &s->model;
        if (!*object)
            *object = ckpt_torch_peek(s->job, *file);
    }
}

static const ckpt_pickle *optimizer_state(const save *s)
{
    return ckpt_pickle_get(s->optimizer, "optimizer_state_dict");
}

/* The optimizer's count comes first: it may be split over fewer ranks than the data. */
static uint64_t recorded_data_ranks(const save *s)
{
    const ckpt_pickle *counts = ckpt_pickle_get(optimizer_state(s), "partition_count");
    uint64_t most = 0, count;
    for (size_t i = 0; i < ckpt_pickle_count(counts); i++)
        if (ckpt_pickle_u64(ckpt_pickle_at(counts, i), &count))
            most = ckpt_max(most, count);
    if (most || ckpt_pickle_u64(counts, &most))
        return most;
    return ckpt_ranks_number(s->model, "dp_world_size", 0);
}

static void require_ranks(const save *s, file_kind kind)
{
    uint64_t data_ranks = kinds[kind].prefix ? s->data_ranks : 1, absent = 0;
    for (uint64_t m = 0; m < s->model_ranks; m++)
        for (uint64_t d = 0; d < data_ranks; d++) {
            const char *name = name_of(s, kind, d, m);
            if (ckpt_child(s->job, s->folder, name))
                continue;
            ckpt_flag(s->job, CKPT_MISSING, ckpt_absent(s->folder, name),
                      "the save was made by %" PRIu64 " data-parallel and %" PRIu64
                      " model-parallel ranks, and lacks the file of this one",
                      s->data_ranks, s->model_ranks);
            if (++absent == CKPT_MOST_ABSENT_RANKS || ckpt_interrupted(s->job))
                return;
        }
}

static bool has_optimizer(const save *s)
{
    return s->has[OPTIMIZER] || s->has[BF16_OPTIMIZER] || s->has[OLD_OPTIMIZER];
}

/*
 * Under ZeRO-3 the optimizer's files hold the weights, and under any stage load_checkpoint needs
 * them. An engine without an optimizer saves None for the shapes, and a universal checkpoint has a
 * folder for each parameter instead.
 */
static void flag_absent_optimizer(const save *s)
{
    const ckpt_pickle *shapes = ckpt_pickle_get(s->model, "param_shapes");
    const ckpt_pickle *zero =
        ckpt_pickle_get(ckpt_pickle_get(s->model, "ds_config"), "zero_optimization");
    bool has_stage = ckpt_ranks_number(zero, "stage", 0) > 0;
    bool is_universal = ckpt_is_folder(ckpt_child(s->job, s->folder, "zero"));
    if (is_universal || (shapes ? ckpt_pickle_count(shapes) == 0 : !has_stage))
        return;
    ckpt_finding *finding =
        ckpt_flag(s->job, CKPT_MISSING, ckpt_absent(s->folder, name_of(s, OPTIMIZER, 0, 0)),
                  "the save was made under ZeRO and has none of its optimizer files, %s",
                  s->has[ZERO3_MODEL] ? "which hold the weights" : "so training cannot resume");
    if (!s->has[ZERO3_MODEL] && !has_stage)
        ckpt_lower(finding, CKPT_WARNING);
}

static void check_ranks(save *s)
{
    const ckpt_pickle *config = ckpt_pickle_get(s->model ? s->model : s->optimizer, "ds_config");
    if (ckpt_ranks_number(ckpt_pickle_get(config, "checkpoint"), "use_node_local_storage", 0)) {
        ckpt_flag(s->job, CKPT_REMARK, ckpt_in(s->folder),
                  "each node saved to its own disk, so absent ranks were not looked for");
        return;
    }
    /* Files beyond the recorded sizes are left from a larger run, and the loader ignores them. */
    uint64_t data_ranks = recorded_data_ranks(s);
    s->data_ranks = data_ranks ? data_ranks : s->data_ranks;
    s->model_ranks = ckpt_max(1, ckpt_ranks_number(s->model, "mp_world_size", s->model_ranks));
    bool is_stage_3 = ckpt_ranks_number(optimizer_state(s), "zero_stage", 0) == 3;
    if (!s->has[MODEL] && !s->has[ZERO3_MODEL])
        s->has[is_stage_3 ? ZERO3_MODEL : MODEL] = true;
    for (file_kind kind = 0; kind < KIND_COUNT; kind++)
        if (s->has[kind])
            require_ranks(s, kind);
    if (!has_optimizer(s))
        flag_absent_optimizer(s);
}

static void advise_consolidation(const save *s)
{
    ckpt_job *job = s->job;
    ckpt_arena *arena = ckpt_scratch(job);
    const char *path = ckpt_path_of(job, s->folder);
    ckpt_declare_title(job, "raw DeepSpeed ZeRO%s save", s->has[ZERO3_MODEL] ? "-3" : "");
    /* zero_to_fp32 cannot join model-parallel ranks. */
    if (s->model_ranks > 1 || !s->folder->parent)
        ckpt_declare_advice(
            job,
            "to consolidate its ranks: python -m deepspeed.checkpoint.ds_to_universal "
            "--input_folder %s --output_folder consolidated",
            ckpt_shell_path(arena, path));
    else
        ckpt_declare_advice(job,
                            "to consolidate its ranks: python -m deepspeed.utils.zero_to_fp32 %s "
                            "consolidated --tag %s",
                            ckpt_shell_path(arena, ckpt_path_of(job, s->folder->parent)),
                            ckpt_shell_quote(arena, s->folder->name));
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    save s = {job, subject->entry};
    ckpt_declare_save(job, NULL);
    survey(&s);
    uint64_t step = ckpt_ranks_number(s.model, "global_steps", CKPT_UNKNOWN);
    if (step != CKPT_UNKNOWN)
        ckpt_declare_step(job, step);
    check_ranks(&s);
    ckpt_ranks_include_files(job, s.folder, "_states.pt");
    if (has_optimizer(&s))
        advise_consolidation(&s);
}

const ckpt_format ckpt_format_deepspeed = {
    .name = "deepspeed",
    .title = "DeepSpeed checkpoint",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
    .repoint = ckpt_repoint_deepspeed,
};
