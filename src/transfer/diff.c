#include "transfer/diff.h"

#include "store/remote/remote.h"

typedef struct tensor {
    const ckpt_listing *listing;
    const char *name; /* with '.' for '/', since formats differ in how they spell nesting */
    const char *file; /* below the target */
    struct tensor *partner, *next_alike;
} tensor;

typedef CKPT_LIST(tensor) tensors;

/* Tensors with equal keys are partners. NULL stands for no key. */
typedef const char *key_maker(ckpt_arena *arena, const tensor *own);

static const char *by_file(ckpt_arena *arena, const tensor *own)
{
    return ckpt_arena_printf(arena, "%s\n%s", own->file, own->name);
}

static const char *by_folder(ckpt_arena *arena, const tensor *own)
{
    int length = (int)(ckpt_path_name(own->file) - own->file);
    return ckpt_arena_printf(arena, "%.*s\n%s", length, own->file, own->name);
}

static const char *by_name(ckpt_arena *arena, const tensor *own)
{
    (void)arena;
    return own->name;
}

static const char *by_content(ckpt_arena *arena, const tensor *own)
{
    const ckpt_listing *listing = own->listing;
    if (listing->print.kind == CKPT_PRINT_NONE || listing->size == 0)
        return NULL;
    ckpt_bytes shape = {(const uint8_t *)listing->shape, listing->rank * sizeof *listing->shape};
    return ckpt_arena_printf(arena, "%s %s %d %" PRIx64, listing->type,
                             ckpt_hex_encode(arena, shape), listing->print.kind,
                             listing->print.sum);
}

/* Among equal keys, the first of one side goes with the first of the other. */
static void pair_by(ckpt_arena *parent, const tensors sides[], key_maker *key_of)
{
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, parent);
    ckpt_map waiting = {0};
    for (size_t i = sides[CKPT_SIDE_B].count; i-- > 0;) {
        tensor *b = &sides[CKPT_SIDE_B].items[i];
        const char *key = b->partner ? NULL : key_of(&arena, b);
        ckpt_map_value *first =
            key ? ckpt_map_put(&arena, &waiting, ckpt_bytes_of(key), NULL) : NULL;
        if (first) {
            b->next_alike = first->pointer;
            first->pointer = b;
        }
    }
    CKPT_EACH (a, &sides[CKPT_SIDE_A]) {
        const char *key = a->partner ? NULL : key_of(&arena, a);
        ckpt_map_value *first = key ? ckpt_map_get(&waiting, ckpt_bytes_of(key)) : NULL;
        if (first && first->pointer) {
            a->partner = first->pointer;
            a->partner->partner = a;
            first->pointer = a->partner->next_alike;
        }
    }
    ckpt_arena_release(&arena);
}

/* A bare tensor has no name, so its reader made one up, or took that of its file or folder. */
static bool is_nameless(const tensors *side, const char *target)
{
    if (side->count != 1)
        return false;
    const char *name = side->items->listing->name, *own = ckpt_path_name(target);
    return ckpt_text_is(name, "tensor") || ckpt_text_is(name, "array") ||
           (ckpt_text_starts(own, name) && strchr(".", own[strlen(name)]));
}

static void pair(ckpt_arena *arena, tensors sides[], const char *const targets[])
{
    static key_maker *const keys[] = {by_file, by_folder, by_name, by_content};
    tensors *a = &sides[CKPT_SIDE_A], *b = &sides[CKPT_SIDE_B];
    if (a->count == b->count &&
        (is_nameless(a, targets[CKPT_SIDE_A]) || is_nameless(b, targets[CKPT_SIDE_B])))
        b->items->name = a->items->name;
    for (size_t i = 0; i < CKPT_COUNT(keys); i++)
        pair_by(arena, sides, keys[i]);
}

/* False if the tensor and its partner are the same. */
static bool find_kind(const tensor *own, ckpt_difference_kind *kind)
{
    const ckpt_listing *a = own->listing, *b = own->partner ? own->partner->listing : NULL;
    if (!b)
        *kind = CKPT_DIFFERENCE_REMOVED;
    else if (a->rank != b->rank || memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) != 0)
        *kind = CKPT_DIFFERENCE_SHAPE;
    else if (strcmp(a->type, b->type) != 0)
        *kind = CKPT_DIFFERENCE_DTYPE;
    else if (a->print.kind == CKPT_PRINT_NONE || a->print.kind != b->print.kind)
        *kind = CKPT_DIFFERENCE_UNCOMPARED;
    else if (a->print.sum != b->print.sum) /* one array has many encodings */
        *kind = a->print.kind == CKPT_PRINT_ENCODED ? CKPT_DIFFERENCE_UNCOMPARED
                                                    : CKPT_DIFFERENCE_VALUES;
    else if (strcmp(own->name, own->partner->name) != 0)
        *kind = CKPT_DIFFERENCE_RENAMED;
    else
        return false;
    return true;
}

static void compare(ckpt_diff *diff, const tensors sides[])
{
    CKPT_EACH (a, &sides[CKPT_SIDE_A]) {
        ckpt_difference found = {.tensors = {a->listing, a->partner ? a->partner->listing : NULL}};
        if (find_kind(a, &found.kind))
            (void)CKPT_PUSH(&diff->arena, &diff->differences, found);
        else
            diff->same_count++;
    }
    CKPT_EACH (b, &sides[CKPT_SIDE_B])
        if (!b->partner)
            (void)CKPT_PUSH(&diff->arena, &diff->differences,
                            (ckpt_difference){CKPT_DIFFERENCE_ADDED, {NULL, b->listing}});
}

static int compare_tensors(const void *first, const void *second)
{
    const tensor *a = first, *b = second;
    int order = strcmp(a->name, b->name);
    order = order ? order : strcmp(a->file, b->file);
    return order ? order : ckpt_order((uintptr_t)a->listing, (uintptr_t)b->listing);
}

static const char *with_dots(ckpt_arena *arena, const char *name)
{
    if (!strchr(name, '/'))
        return name;
    char *copy = (char *)ckpt_arena_string(arena, name);
    for (char *slash = copy; (slash = strchr(slash, '/'));)
        *slash = '.';
    return copy;
}

static tensors tensors_of(ckpt_arena *arena, const ckpt_report *report, const char *target)
{
    tensors found = {0};
    CKPT_EACH (artifact, &report->artifacts)
        CKPT_EACH (listing, &artifact->listings) {
            if (!listing->shape)
                continue;
            const char *file = ckpt_path_below(target, listing->file);
            (void)CKPT_PUSH(arena, &found,
                            (tensor){listing, with_dots(arena, listing->name), file ? file : ""});
        }
    CKPT_SORT(&found, compare_tensors);
    return found;
}

/* Why a side may hold other tensors than were seen, or NULL. */
static const char *trouble_of(const ckpt_report *report, const tensors *found)
{
    CKPT_EACH (artifact, &report->artifacts)
        if (artifact->status == CKPT_DAMAGED)
            return "is damaged";
    CKPT_EACH (artifact, &report->artifacts)
        if (artifact->status == CKPT_UNCHECKED)
            return "could not be read whole";
    if (report->misses_target || report->has_absent_target)
        return "could not be read";
    return found->count ? NULL : "holds no tensors";
}

static void conclude(ckpt_diff *diff, const char *const targets[])
{
    ckpt_arena *arena = &diff->arena;
    tensors sides[CKPT_SIDE_COUNT];
    const char *shown[CKPT_SIDE_COUNT];
    for (size_t side = CKPT_SIDE_COUNT; side-- > 0;) {
        shown[side] = ckpt_path_trim(arena, ckpt_target_shown(arena, targets[side]));
        sides[side] = tensors_of(arena, diff->reports[side], shown[side]);
        const char *trouble = trouble_of(diff->reports[side], &sides[side]);
        if (trouble)
            diff->failure = ckpt_arena_printf(arena, "%s %s", shown[side], trouble);
    }
    if (sides[CKPT_SIDE_A].count && sides[CKPT_SIDE_B].count) {
        pair(arena, sides, shown);
        compare(diff, sides);
    }
    size_t uncompared = 0;
    CKPT_EACH (difference, &diff->differences)
        uncompared += difference->kind == CKPT_DIFFERENCE_UNCOMPARED;
    if (!diff->failure && uncompared && uncompared == diff->differences.count)
        diff->failure = ckpt_arena_printf(arena, "%s could not be compared as stored",
                                          ckpt_count_text(uncompared, "tensor").text);
    diff->exit_status = diff->failure ? 2 : diff->differences.count > 0;
}

void ckpt_diff_free(ckpt_diff *diff)
{
    if (!diff)
        return;
    for (size_t side = 0; side < CKPT_SIDE_COUNT; side++)
        ckpt_report_free(diff->reports[side]);
    ckpt_arena_release(&diff->arena);
    free(diff);
}

ckpt_error ckpt_diff_targets(ckpt_request request, const char *const targets[CKPT_SIDE_COUNT],
                             ckpt_diff **result)
{
    bool *flags = request.options.flags;
    *result = NULL;
    if (flags[CKPT_FLAG_QUICK] || request.options.rules[CKPT_RULE_PYTHON].count ||
        !targets[CKPT_SIDE_A] || !targets[CKPT_SIDE_B])
        return CKPT_ERROR_ARGUMENT;
    request.wants_prints = flags[CKPT_FLAG_LISTINGS] = true;
    flags[CKPT_FLAG_NO_VALUES] = flags[CKPT_FLAG_DEEP] = true;
    ckpt_diff *diff = calloc(1, sizeof *diff);
    if (!diff)
        return CKPT_ERROR_MEMORY;
    ckpt_arena_init(&diff->arena, request.options.heap, CKPT_UNKNOWN);
    ckpt_error error = CKPT_OK;
    for (size_t side = 0; side < CKPT_SIDE_COUNT && !error; side++)
        error = ckpt_request_run(&request, &targets[side], 1, &diff->reports[side]);
    if (!error)
        conclude(diff, targets);
    if (!error && diff->arena.state != CKPT_ARENA_OK)
        error = CKPT_ERROR_MEMORY;
    if (error)
        ckpt_diff_free(diff);
    else
        *result = diff;
    return error;
}
