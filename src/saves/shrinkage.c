/* A save that lacks what an earlier one had was cut short in a way that no format can show. */
#include "saves/saves.h"

enum {
    LOSS_SHARE = 10, /* a save may lose one element in so many */
    SIDE_SHARE = 10, /* a side file has less than this share of the largest artifact's elements */
};

typedef struct {
    ckpt_members weights; /* its artifacts, without small side files */
    uint64_t element_count, name_count, size;
} contents;

static contents contents_of(ckpt_arena *arena, const ckpt_save *save)
{
    contents all = {.size = save->unknown_size};
    uint64_t most = 0;
    CKPT_EACH (member, &save->members)
        most = ckpt_max(most, (*member)->element_count);
    CKPT_EACH (member, &save->members) {
        all.size += (*member)->size;
        if ((*member)->save.is_abandoned ||
            ((*member)->size < CKPT_LARGE_FILE && (*member)->element_count < most / SIDE_SHARE))
            continue;
        all.element_count += (*member)->element_count;
        all.name_count += (*member)->tensor_names.count;
        (void)CKPT_PUSH(arena, &all.weights, *member);
    }
    return all;
}

static ckpt_strings names_of(ckpt_arena *arena, contents all)
{
    ckpt_strings names = {0};
    CKPT_EACH (member, &all.weights)
        CKPT_EACH (name, &(*member)->tensor_names)
            (void)CKPT_PUSH(arena, &names, *name);
    return names;
}

/* The size of what all names begin with, up to a separator. */
static size_t common_prefix(ckpt_strings names)
{
    size_t size = names.count ? strlen(names.items[0]) : 0;
    CKPT_EACH (name, &names) {
        size_t same = 0;
        while (same < size && (*name)[same] == names.items[0][same])
            same++;
        size = same;
    }
    while (size && !strchr("./", names.items[0][size - 1]))
        size--;
    return size;
}

/* Without the levels that torch.compile, DDP and FSDP put around a model or its parts. */
static ckpt_bytes unwrapped(ckpt_arena *arena, const char *name)
{
    static const char *const wrappers[] = {"_orig_mod", "module", "_*_wrapped_module", NULL};
    ckpt_buffer plain = {0};
    while (*name) {
        ckpt_bytes level = {(const uint8_t *)name, strcspn(name, "./")};
        bool is_wrapper = ckpt_text_matches_any(ckpt_arena_text(arena, level), wrappers);
        level.size += name[level.size] != '\0';
        if (!is_wrapper)
            ckpt_buffer_append(arena, &plain, level);
        name += level.size;
    }
    return ckpt_buffer_bytes(&plain);
}

/* What `before` has beyond `now`. Nothing if `now` has a name of its own, as after a renaming. */
static ckpt_strings beyond(ckpt_arena *arena, ckpt_strings now, size_t now_prefix,
                           ckpt_strings before, size_t before_prefix)
{
    ckpt_map present = {0}, known = {0};
    ckpt_strings lost = {0};
    CKPT_EACH (name, &now)
        ckpt_map_put(arena, &present, unwrapped(arena, *name + now_prefix), NULL);
    CKPT_EACH (name, &before) {
        ckpt_bytes key = unwrapped(arena, *name + before_prefix);
        bool is_new = false;
        ckpt_map_put(arena, &known, key, &is_new);
        if (is_new && !ckpt_map_get(&present, key))
            (void)CKPT_PUSH(arena, &lost, *name);
    }
    return known.count == present.count + lost.count ? lost : (ckpt_strings){0};
}

static ckpt_strings lost_tensors(ckpt_arena *arena, contents now, contents before)
{
    ckpt_strings lost = {0};
    if (now.name_count >= before.name_count || now.element_count == before.element_count)
        return lost;
    ckpt_strings ours = names_of(arena, now), theirs = names_of(arena, before);
    size_t our_prefix = common_prefix(ours), their_prefix = common_prefix(theirs);
    for (unsigned strips = 0; strips < 4 && lost.count == 0; strips++)
        lost =
            beyond(arena, ours, strips & 1 ? our_prefix : 0, theirs, strips & 2 ? their_prefix : 0);
    return lost;
}

static bool stands(const ckpt_options *options, const ckpt_save *save, ckpt_finding finding)
{
    ckpt_options_grade(options, &finding, ckpt_main_artifact(save)->path);
    return !finding.is_allowed;
}

static ckpt_finding loss_of(ckpt_arena *arena, const ckpt_options *options, const ckpt_save *save,
                            const ckpt_save *older)
{
    ckpt_finding loss = ckpt_finding_make(CKPT_SHRUNK, NULL, NULL);
    contents now = contents_of(arena, save), before = contents_of(arena, older);
    ckpt_strings lost = lost_tensors(arena, now, before);
    /* One by one while the user's globs forgive them; the first that stands speaks for all. */
    for (size_t i = 0; i < lost.count && !loss.message; i++) {
        loss.item = lost.items[i];
        if (stands(options, save, loss))
            loss.message =
                ckpt_arena_printf(arena, "this save lacks %s that %s has",
                                  ckpt_count_text(lost.count - i, "tensor").text, older->path);
    }
    if (lost.count || !stands(options, save, loss))
        return loss;
    uint64_t half = older->large_unknown_size / 2;
    if (now.element_count < before.element_count - before.element_count / LOSS_SHARE)
        loss.message =
            ckpt_arena_printf(arena, "this save has %s, where %s has %s",
                              ckpt_count_text(now.element_count, "element").text, older->path,
                              ckpt_count_text(before.element_count, "").text);
    else if (save->unknown_size < half && now.size < before.size - half)
        loss.message = ckpt_arena_printf(
            arena, "this save has %s in files of unknown formats, where %s has %s",
            ckpt_size_text(save->unknown_size).text, older->path,
            ckpt_size_text(older->unknown_size).text);
    /* A side file may come and go, but no trainer resumes from JSON that was never written. */
    else if (save->empty_settings && !older->empty_settings)
        loss.message = ckpt_arena_printf(arena, "this save has an empty %s, unlike %s",
                                         save->empty_settings, older->path);
    return loss;
}

ckpt_artifact *ckpt_main_artifact(const ckpt_save *save)
{
    ckpt_artifact *main = save->members.items[0];
    CKPT_EACH (member, &save->members)
        main = (*member)->size > main->size && !(*member)->save.is_abandoned ? *member : main;
    return main;
}

bool ckpt_is_shrunk(ckpt_saves *saves, const ckpt_save *save, const ckpt_save *older,
                    ckpt_report *report)
{
    if (!older || save->members.count == 0)
        return false;
    const ckpt_options *options = &saves->request.options;
    ckpt_arena arena;
    ckpt_arena_init_child(&arena, &saves->arena);
    ckpt_finding loss = loss_of(&arena, options, save, older);
    if (loss.message && report) {
        ckpt_artifact_amend(report, ckpt_main_artifact(save), options, loss);
        report->fuller_save = ckpt_arena_string(&report->arena, older->path);
    }
    ckpt_arena_release(&arena);
    return loss.message != NULL;
}
