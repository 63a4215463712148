#include "engine/scan/plan.h"

#define LEAST_TASK (4 * CKPT_MIB)

enum {
    MOST_TASKS_A_FILE = 4096, /* so that the plan does not grow with the payload */
    MOST_SLOTS_IN_MEMORY = 256,
    MOST_OVERLAP = 64, /* no writer covers a byte this often; an index made to stall us does */
};

typedef struct {
    ckpt_job *job;
    ckpt_arena *arena;
    ckpt_plan plan;
    CKPT_LIST(ckpt_slot *) waiting; /* of the current file */
} planner;

static bool add_slot(planner *maker, ckpt_task *task, ckpt_slot *slot)
{
    bool added = CKPT_PUSH(maker->arena, &maker->plan.slots, slot);
    task->count += added;
    return added;
}

/* The slots that the previous task left unfinished start the next one. */
static ckpt_task continue_task(planner *maker, const ckpt_task *previous)
{
    ckpt_task task = {previous->file, previous->end, .first = maker->plan.slots.count};
    for (size_t i = previous->first; i < previous->first + previous->count; i++)
        if (ckpt_slot_end(maker->plan.slots.items[i]) > previous->end)
            add_slot(maker, &task, maker->plan.slots.items[i]);
    return task;
}

uint64_t ckpt_task_stride(const ckpt_entry *file)
{
    return (file->stat.size / MOST_TASKS_A_FILE / LEAST_TASK + 1) * LEAST_TASK;
}

static void plan_file(planner *maker, ckpt_entry *file)
{
    uint64_t stride = ckpt_task_stride(file);
    ckpt_slot **next = maker->waiting.items;
    ckpt_slot **last = next + maker->waiting.count;
    ckpt_task task = {file, .first = maker->plan.slots.count};
    while ((task.count || next < last) && maker->arena->state == CKPT_ARENA_OK) {
        if (task.count == 0)
            task.start = (*next)->offset;
        task.end = (task.start / stride + 1) * stride;
        for (; next < last && (*next)->offset < task.end && add_slot(maker, &task, *next); next++)
            if (ckpt_slot_is_ordered(*next))
                task.end = ckpt_max(task.end, ckpt_slot_end(*next));
        (void)CKPT_PUSH(maker->arena, &maker->plan.tasks, task);
        task = continue_task(maker, &task);
    }
}

static bool overlaps_too_much(planner *maker, ckpt_entry *file)
{
    uint64_t pages = 0;
    CKPT_EACH (slot, &maker->waiting)
        pages += (*slot)->size / CKPT_PAGE_SIZE;
    if (pages / MOST_OVERLAP <= (file->stat.size + LEAST_TASK) / CKPT_PAGE_SIZE)
        return false;
    ckpt_flag(maker->job, CKPT_LIMIT, ckpt_in(file),
              "its parts overlap so much that they add up to over %d times its size", MOST_OVERLAP);
    CKPT_EACH (slot, &maker->waiting)
        (*slot)->state = CKPT_SLOT_UNREAD;
    return true;
}

static void flush_file(planner *maker)
{
    if (maker->waiting.count == 0)
        return;
    ckpt_entry *file = ckpt_slot_file(maker->job, maker->waiting.items[0]);
    if (!overlaps_too_much(maker, file))
        plan_file(maker, file);
    maker->waiting.count = 0;
}

static void plan_memory(planner *maker, ckpt_slot *slot)
{
    ckpt_plan *plan = &maker->plan;
    const ckpt_task *last = plan->tasks.count ? &plan->tasks.items[plan->tasks.count - 1] : NULL;
    bool has_room =
        last && !last->file && last->count < MOST_SLOTS_IN_MEMORY && last->end < LEAST_TASK;
    if (!has_room &&
        !CKPT_PUSH(maker->arena, &plan->tasks, (ckpt_task){.first = plan->slots.count}))
        return;
    ckpt_task *task = &plan->tasks.items[plan->tasks.count - 1];
    task->end += slot->extent.size;
    add_slot(maker, task, slot);
}

static uint64_t weight(const ckpt_task *task)
{
    return (task->end - task->start) / (2 * LEAST_TASK);
}

/* Long tasks first, so that none is left to run alone at the end; otherwise in file order. */
static int compare_tasks(const void *a, const void *b)
{
    int order = ckpt_order(weight(b), weight(a));
    return order ? order : ckpt_order(((const ckpt_task *)a)->first, ((const ckpt_task *)b)->first);
}

static bool is_selected(const ckpt_job *job, const ckpt_slot *slot)
{
    const ckpt_map *names = ckpt_run_of(job)->request->filter.tensors;
    const ckpt_tensor *tensor = slot->extent.tensor;
    return !names || (tensor && ckpt_map_get(names, ckpt_bytes_of(tensor->name)));
}

ckpt_plan ckpt_plan_scan(ckpt_job *job, ckpt_arena *arena)
{
    planner maker = {job, arena};
    CKPT_EACH (slot, &job->slots) {
        if (slot->state != CKPT_SLOT_WAITING || slot->is_spared || !is_selected(job, slot))
            continue;
        slot->state = CKPT_SLOT_READ;
        if (!ckpt_slot_needs_reading(job, slot))
            continue;
        if (maker.waiting.count && maker.waiting.items[0]->member != slot->member)
            flush_file(&maker);
        if (slot->size)
            (void)CKPT_PUSH(arena, &maker.waiting, slot);
        else
            plan_memory(&maker, slot);
    }
    flush_file(&maker);
    CKPT_SORT(&maker.plan.tasks, compare_tasks);
    return maker.plan;
}
