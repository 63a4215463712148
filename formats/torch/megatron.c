/*
 * The folder of one Megatron save, iter_NNNNNNN or release: megatron/training/checkpointing.py.
 *
 *     mp_rank_TT[_PPP][_EEE]/model_optim_rng.pt    by tensor, pipeline and expert rank, or
 *     a distributed checkpoint (see dcp.c) with common.pt, committed by metadata.json
 *
 * The sizes of the three axes come from the arguments saved in a rank file. Without them only gaps
 * among the ranks show, and none where experts are split by a tensor size of their own.
 */
#include "formats.h"
#include "hooks.h"
#include "torch/ranks.h"

#define RANK_FILE "model_optim_rng.pt"
#define OPTIMIZER_FILE "distrib_optim.pt"
#define COMMON_FILE "common.pt"
#define CONFIG_FILE "metadata.json"

enum { AXIS_COUNT = 3 };

typedef struct {
    size_t axes; /* how many numbers a folder's name has */
    uint64_t sizes[AXIS_COUNT];
    bool is_regular; /* every combination of ranks writes a folder */
    bool has_optimizer;
} grid;

/* The number of ranks in the name, or 0 if it is no rank's folder. */
static size_t ranks_in(const ckpt_entry *folder, uint64_t ranks[AXIS_COUNT])
{
    static const char *const patterns[] = {"mp_rank_#", "mp_rank_#_#", "mp_rank_#_#_#"};
    for (size_t i = 0; i < AXIS_COUNT && ckpt_is_folder(folder); i++)
        if (ckpt_ranks_match(folder->name, patterns[i], ranks))
            return i + 1;
    return 0;
}

static bool is_iteration(const ckpt_entry *folder)
{
    uint64_t iteration;
    return ckpt_ranks_match(folder->name, "iter_#", &iteration);
}

static bool has_rank_files(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entries children = ckpt_children_from(job, folder, "mp_rank_");
    uint64_t ranks[AXIS_COUNT];
    bool all_empty = children.count > 0;
    CKPT_EACH (child, &children) {
        if (ranks_in(*child, ranks) && ckpt_child(job, *child, RANK_FILE))
            return true;
        all_empty &= ranks_in(*child, ranks) && ckpt_children(job, *child).count == 0;
    }
    return all_empty && is_iteration(folder);
}

static bool is_distributed(ckpt_job *job, ckpt_entry *folder)
{
    bool has_common = ckpt_children_from(job, folder, COMMON_FILE).count > 0;
    if (!ckpt_dcp_is_folder(job, folder) && !(has_common && is_iteration(folder)))
        return false;
    ckpt_entry *config = ckpt_child(job, folder, CONFIG_FILE);
    if (!ckpt_is_file(config))
        return has_common;
    /* Other backends, such as zarr, keep their tensors in folders that are checked alone. */
    ckpt_bytes head = ckpt_head(job, config);
    return ckpt_bytes_contain(head, "\"torch_dist\"") ||
           (has_common && ckpt_dcp_is_folder(job, folder));
}

static ckpt_bid bid(ckpt_job *job, ckpt_entry *folder)
{
    bool is_ours = has_rank_files(job, folder) || is_distributed(job, folder);
    return (ckpt_bid){is_ours ? CKPT_BID_MAGIC : CKPT_BID_NONE};
}

/* An axis of size 1 has no place in the names, apart from the first. */
static void apply_arguments(const ckpt_pickle *arguments, grid *g)
{
    uint64_t tensor = ckpt_ranks_number(arguments, "tensor_model_parallel_size", 0);
    uint64_t pipeline = ckpt_ranks_number(arguments, "pipeline_model_parallel_size", 1);
    uint64_t expert = ckpt_ranks_number(arguments, "expert_model_parallel_size", 1);
    grid stated = {1, {tensor, 1, 1}};
    if (pipeline > 1)
        stated.sizes[stated.axes++] = pipeline;
    if (expert > 1) {
        stated.sizes[stated.axes++] = expert;
        g->has_optimizer = false;
        g->is_regular &=
            ckpt_ranks_number(arguments, "expert_tensor_parallel_size", tensor) == tensor;
    }
    /* Converters leave the arguments of the layout that they started from. */
    if (tensor && stated.axes == g->axes)
        memcpy(g->sizes, stated.sizes, sizeof g->sizes);
}

static grid survey(ckpt_job *job, ckpt_entries folders)
{
    grid g = {.sizes = {1, 1, 1}, .is_regular = true};
    const ckpt_pickle *object = NULL;
    CKPT_EACH (folder, &folders) {
        uint64_t ranks[AXIS_COUNT];
        size_t axes = ranks_in(*folder, ranks);
        if (axes == 0)
            continue;
        g.is_regular &= g.axes == 0 || g.axes == axes;
        g.axes = axes;
        for (size_t i = 0; i < axes; i++)
            g.sizes[i] = ckpt_max(g.sizes[i], ranks[i] + 1);
        g.has_optimizer |= ckpt_child(job, *folder, OPTIMIZER_FILE) != NULL;
        if (!object)
            object = ckpt_torch_peek(job, ckpt_child(job, *folder, RANK_FILE));
    }
    apply_arguments(ckpt_pickle_get(object, "args"), &g);
    uint64_t step = ckpt_ranks_number(object, "iteration", CKPT_UNKNOWN);
    if (step != CKPT_UNKNOWN)
        ckpt_declare_step(job, step);
    return g;
}

/* Whether the file of that rank is there. */
static bool require_rank(ckpt_job *job, ckpt_entry *folder, const grid *g,
                         const uint64_t ranks[AXIS_COUNT], const char *name)
{
    ckpt_arena *arena = ckpt_scratch(job);
    const char *path = ckpt_arena_printf(arena, "mp_rank_%02" PRIu64, ranks[0]);
    for (size_t i = 1; i < g->axes; i++)
        path = ckpt_arena_printf(arena, "%s_%03" PRIu64, path, ranks[i]);
    path = ckpt_path_join(arena, path, name);
    if (ckpt_child(job, folder, path))
        return true;
    ckpt_flag(job, CKPT_MISSING, ckpt_absent(folder, path),
              "the model is split over %s, and the save lacks the file of this one",
              ckpt_count_text(g->sizes[0] * g->sizes[1] * g->sizes[2], "rank").text);
    return false;
}

/* Counts like an odometer. False after the last combination. */
static bool next_ranks(const grid *g, uint64_t ranks[AXIS_COUNT])
{
    for (size_t i = g->axes; i-- > 0; ranks[i] = 0)
        if (++ranks[i] < g->sizes[i])
            return true;
    return false;
}

static void describe_ranks(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entries folders = ckpt_children_from(job, folder, "mp_rank_");
    grid g = survey(job, folders);
    uint64_t ranks[AXIS_COUNT] = {0}, absent = 0;
    for (bool more = g.is_regular; more && absent < CKPT_MOST_ABSENT_RANKS;
         more = next_ranks(&g, ranks))
        absent += !require_rank(job, folder, &g, ranks, RANK_FILE) ||
                  (g.has_optimizer && !require_rank(job, folder, &g, ranks, OPTIMIZER_FILE));
    CKPT_EACH (rank, &folders)
        ckpt_ranks_include_files(job, *rank, "");
}

/* Newer releases keep the common state among the distributed items, and write no file for it. */
static bool holds_common_state(const ckpt_pickle *items)
{
    for (size_t i = 0; i < items->items.count; i += 2) {
        const char *name = ckpt_pickle_string(items->items.items[i]);
        if (name && strstr(name, "common"))
            return true;
    }
    return false;
}

static void describe_distributed(ckpt_job *job, ckpt_entry *folder)
{
    const ckpt_pickle *items = ckpt_dcp_describe(job, folder);
    ckpt_entry *config = ckpt_child(job, folder, CONFIG_FILE);
    ckpt_take(job, config, CKPT_ROLE_MARKER);
    if (config)
        ckpt_load_json(job, config);
    else if (items)
        ckpt_flag(job, CKPT_UNFINISHED, ckpt_absent(folder, CONFIG_FILE),
                  "the save lacks the file that Megatron writes last");
    if (items && !holds_common_state(items) && !ckpt_child(job, folder, COMMON_FILE))
        ckpt_flag(job, CKPT_MISSING, ckpt_absent(folder, COMMON_FILE),
                  "the save lacks the state that all ranks share");
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_declare_save(job, NULL);
    if (has_rank_files(job, subject->entry))
        describe_ranks(job, subject->entry);
    else
        describe_distributed(job, subject->entry);
    ckpt_ranks_include_files(job, subject->entry, "");
}

const ckpt_format ckpt_format_megatron = {
    .name = "megatron",
    .title = "Megatron checkpoint",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
    .repoint = ckpt_repoint_megatron,
};
