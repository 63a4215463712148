/*
 * The entry points that libFuzzer calls, in a folder that is the fuzzer's own.
 *
 *     fuzzer --targets                       prints their names
 *     fuzzer --target=NAME [FLAG]... corpus  puts the seeds into ./corpus, and mutates them
 *     fuzzer CASE...                         runs each as the fuzzer did
 *     fuzzer --every-failure CASE...         and then with each of its operations failing
 */
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "digest/crc.h"
#include "fuzz/actions.h"
#include "fuzz/targets.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

enum { MOST_GROWTH = 256, MOST_FILES = 40, FAILING_SHARE = 8 };

static char home[PATH_MAX];
static bool tries_every_failure;
static const char *action_list = "check";

/*
 * Codecs reserve what a header asks for and touch only what they fill, so ASan just refuses their
 * huge requests. Those of the arenas come through here, and are faults.
 */
void *real_realloc(void *old, size_t size) __asm__("__real_realloc");
void *bounded_realloc(void *old, size_t size) __asm__("__wrap_realloc");
void *bounded_realloc(void *old, size_t size)
{
    FUZZ_REQUIRE(size <= 256 * CKPT_MIB);
    return real_realloc(old, size);
}

static void plant_seeds(ckpt_arena *arena, const fuzz_target *target)
{
    (void)mkdir("corpus", 0777);
    fuzz_cases seeds = fuzz_seeds(arena, target);
    for (size_t i = 0; i < seeds.count; i++) {
        ckpt_bytes bytes = fuzz_case_encode(arena, &seeds.items[i]);
        FILE *file = fopen(ckpt_arena_printf(arena, "corpus/seed-%zu", i), "wbe");
        FUZZ_REQUIRE(file && fwrite(bytes.data, bytes.size, 1, file) == 1 && fclose(file) == 0);
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *request = *argc > 1 ? (*argv)[1] : "";
    bool only_lists = ckpt_text_is(request, "--targets");
    tries_every_failure = ckpt_text_is(request, "--every-failure");
    ckpt_arena arena = {.budget = SIZE_MAX / 2};
    for (const fuzz_target *target = fuzz_targets; target->name; target++) {
        if (only_lists)
            puts(target->name);
        if (ckpt_text_is(request, ckpt_arena_printf(&arena, "--target=%s", target->name))) {
            action_list = target->actions;
            plant_seeds(&arena, target);
        }
    }
    ckpt_arena_release(&arena);
    if (only_lists)
        exit(0);
    FUZZ_REQUIRE(getcwd(home, sizeof home));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ckpt_arena arena = {.budget = SIZE_MAX / 2};
    fuzz_case input = fuzz_case_parse(&arena, (ckpt_bytes){data, size});
    fuzz_outcome outcome = fuzz_perform(&arena, &input, home);
    uint32_t lot = ckpt_crc32c(0, (ckpt_bytes){data, size});
    if (outcome.operations && lot % FAILING_SHARE == 0)
        fuzz_perform_failing(&input, home, &outcome, 1 + lot / FAILING_SHARE % outcome.operations);
    for (uint64_t i = 1; tries_every_failure && i <= outcome.operations; i++)
        fuzz_perform_failing(&input, home, &outcome, i);
    ckpt_arena_release(&arena);
    return 0;
}

typedef struct {
    ckpt_arena arena;
    unsigned seed;
    fuzz_case input;
    fuzz_file *file; /* the one to change */
} mutation;

static size_t below(mutation *self, size_t bound)
{
    return bound ? rand_r(&self->seed) % bound : 0;
}

static ckpt_bytes mutated(mutation *self, ckpt_bytes old, size_t growth)
{
    uint8_t *room = ckpt_arena_alloc(&self->arena, old.size + growth + 1);
    FUZZ_REQUIRE(room);
    memcpy(room, old.data, old.size);
    return (ckpt_bytes){room, LLVMFuzzerMutate(room, old.size, ckpt_max(old.size + growth, 1))};
}

static void splice_in(mutation *self, size_t at, size_t size, ckpt_bytes bytes)
{
    ckpt_buffer out = {0};
    ckpt_buffer_append(&self->arena, &out, ckpt_bytes_first(self->file->content, at));
    ckpt_buffer_append(&self->arena, &out, bytes);
    ckpt_buffer_append(&self->arena, &out, ckpt_bytes_after(self->file->content, at + size));
    self->file->content = ckpt_buffer_bytes(&out);
}

static void change_freely(mutation *self)
{
    self->file->content = mutated(self, self->file->content, MOST_GROWTH);
}

/* Most formats hold offsets, and refuse a file in which anything has moved. */
static void change_in_place(mutation *self)
{
    ckpt_bytes changed = mutated(self, self->file->content, 0);
    if (changed.size < self->file->content.size)
        changed = mutated(self, self->file->content, 0);
    self->file->content = changed;
}

static uint64_t extreme(mutation *self)
{
    static const unsigned powers[] = {7, 8, 15, 16, 24, 28, 30, 31, 32, 40, 61, 62, 63, 64};
    unsigned power = powers[below(self, CKPT_COUNT(powers))];
    return (power < 64 ? UINT64_C(1) << power : 0) - below(self, 3);
}

static void put_extreme_integer(mutation *self)
{
    uint8_t bytes[sizeof(uint64_t)];
    size_t width = 1U << below(self, 4);
    ckpt_store_le(bytes, extreme(self), width);
    splice_in(self, below(self, self->file->content.size), width, (ckpt_bytes){bytes, width});
}

static void put_extreme_varint(mutation *self)
{
    uint8_t bytes[10];
    size_t size = 0;
    for (uint64_t value = extreme(self); value; value >>= 7)
        bytes[size++] = (uint8_t)(value > 0x7f ? value | 0x80 : value);
    splice_in(self, below(self, self->file->content.size), size, (ckpt_bytes){bytes, size});
}

static void put_extreme_decimal(mutation *self)
{
    ckpt_bytes content = self->file->content;
    size_t at = below(self, content.size);
    while (at < content.size && (content.data[at] < '0' || content.data[at] > '9'))
        at++;
    ckpt_bytes digits = ckpt_bytes_of(ckpt_arena_printf(&self->arena, "%" PRIu64, extreme(self)));
    splice_in(self, at, 1, digits);
}

static void cut(mutation *self)
{
    self->file->content.size = below(self, self->file->content.size);
}

static void rename_file(mutation *self)
{
    self->file->path =
        ckpt_arena_text(&self->arena, mutated(self, ckpt_bytes_of(self->file->path), 16));
}

static void drop_file(mutation *self)
{
    if (self->input.files.count > 1)
        *self->file = self->input.files.items[--self->input.files.count];
}

static void copy_file(mutation *self)
{
    fuzz_file old = *self->file;
    rename_file(self);
    if (self->input.files.count < MOST_FILES)
        FUZZ_REQUIRE(CKPT_PUSH(&self->arena, &self->input.files, old));
}

static void change_action(mutation *self)
{
    ckpt_strings actions = fuzz_words(&self->arena, action_list);
    self->input.action = actions.items[below(self, actions.count)];
}

static const struct {
    size_t percent;
    void (*apply)(mutation *self);
} mutators[] = {
    {50, change_in_place},   {25, change_freely},      {8, put_extreme_integer},
    {3, put_extreme_varint}, {3, put_extreme_decimal}, {2, cut},
    {2, rename_file},        {2, drop_file},           {1, copy_file},
    {4, change_action},
};

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    mutation self = {.arena.budget = SIZE_MAX / 2, .seed = seed};
    self.input = fuzz_case_parse(&self.arena, (ckpt_bytes){data, size});
    if (self.input.files.count) {
        self.file = &self.input.files.items[below(&self, self.input.files.count)];
        size_t chosen = 0;
        for (size_t lot = below(&self, 100); lot >= mutators[chosen].percent; chosen++)
            lot -= mutators[chosen].percent;
        mutators[chosen].apply(&self);
        ckpt_bytes bytes = ckpt_bytes_first(fuzz_case_encode(&self.arena, &self.input), most);
        memcpy(data, bytes.data, size = bytes.size);
    }
    ckpt_arena_release(&self.arena);
    return size;
}
