#include "fuzz/actions.h"

#include "base/text.h"

const fuzz_action *fuzz_action_named(const char *name)
{
    const fuzz_action *const lists[] = {fuzz_verbs, fuzz_parsers, fuzz_services, fuzz_reports};
    for (size_t i = 0; i < CKPT_COUNT(lists); i++)
        for (const fuzz_action *action = lists[i]; action->name; action++)
            if (ckpt_text_is(name, action->name))
                return action;
    return NULL;
}

static fuzz_outcome perform(ckpt_arena *arena, const fuzz_case *input, const char *home,
                            uint64_t failing)
{
    fuzz_outcome outcome = {.exit_status = -1};
    const fuzz_action *action = fuzz_action_named(input->action);
    if (!action || !input->files.count)
        return outcome;
    memory_store store;
    memory_store_init(&store, arena, home, input);
    store.failing = failing;
    ckpt_options options;
    ckpt_options_init(&options);
    options.file_system = &store.store;
    options.heap = &store.heap;
    options.numbers[CKPT_NUMBER_THREADS] = 1;
    /* Unpacking a bomb is honest work, and too slow to do here. */
    options.numbers[CKPT_NUMBER_MAX_UNPACKED] = 4 * CKPT_MIB;
    options.numbers[CKPT_NUMBER_MAX_SPOOL] = 64 * CKPT_MIB;
    options.numbers[CKPT_NUMBER_MAX_WINDOW] = 8 * CKPT_MIB;
    ckpt_bytes first = input->files.items[0].content;
    uint8_t *exact = malloc(ckpt_max(first.size, 1));
    FUZZ_REQUIRE(exact);
    memcpy(exact, first.data, first.size);
    action->perform(
        &(fuzz_run){arena, input, home, &store, &options, {exact, first.size}, &outcome});
    FUZZ_REQUIRE(store.open_count == 0);
    free(exact);
    ckpt_arena_release(&options.arena);
    outcome.operations = store.operations;
    return outcome;
}

fuzz_outcome fuzz_perform(ckpt_arena *arena, const fuzz_case *input, const char *home)
{
    return perform(arena, input, home, 0);
}

void fuzz_perform_failing(const fuzz_case *input, const char *home, const fuzz_outcome *undisturbed,
                          uint64_t operation)
{
    ckpt_arena arena;
    ckpt_arena_init(&arena, NULL, CKPT_UNKNOWN);
    fuzz_outcome outcome = perform(&arena, input, home, operation);
    ckpt_arena_release(&arena);
    int status = outcome.exit_status;
    /* The search for a finding's cause may fail unnoticed, and some trouble is only a warning. */
    bool is_honest =
        status == 0 ? outcome.has_findings : status != 1 || undisturbed->exit_status == 1;
    if (!is_honest)
        (void)fprintf(stderr, "%s %s exits with %d when operation %" PRIu64 " fails\n",
                      input->action, input->files.items[0].path, status, operation);
    FUZZ_REQUIRE(is_honest);
}
