/* Trainers agree on no layout, but they do use the same words. */
#include <inttypes.h>
#include <limits.h>
#include <strings.h>

#include "saves/names.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A name matches by any of the first three lists, unless it has one of the last list's words. */
static const struct {
    const char *const *words, *const *globs, *const *first_words, *const *unless;
} conventions[] = {
    /* "temp" and "partial" within a name more likely tell of a temperature or of frozen layers. */
    [CKPT_NAME_TEMPORARY] = {LIST("tmp*", "tempstate", "incomplete", "unfinished", "unusable"),
                             LIST(".*", "temp[._-]*", "*[._-]temp", "*[._-]temp.[a-z]*", "*.part",
                                  "*.partial", "*.replaced", "*.replaced-[0-9]*")},
    [CKPT_NAME_SAVE] = {LIST("checkpoint*", "ckpt*", "chkpt*", "snapshot*", "step", "steps", "iter",
                             "iters", "iteration*", "epoch*")},
    [CKPT_NAME_LAST] = {LIST("last", "latest")},
    [CKPT_NAME_FINAL] = {LIST("final")},
    [CKPT_NAME_SELECTED] = {LIST("best", "init*", "pretrain*", "base", "export*", "avg")},
    [CKPT_NAME_WEIGHTS] = {LIST("pt", "pth", "safetensors", "h5", "keras", "distcp", "msgpack",
                                "latest", "ocdbt", "pdparams")},
    [CKPT_NAME_MARKER] = {.globs = LIST("latest_checkpointed*", "_ROOT_METADATA", "_METADATA",
                                        ".metadata", "commit_success.txt", "trainer_state.json",
                                        "*model*.bin", "*.seal", ".tmp*")},
    [CKPT_NAME_STATE] = {LIST("optim", "optimizer*", "optimiser*", "sched*", "lr_sched*", "rng",
                              "random_state*", "scaler"),
                         .unless = LIST("model*", "weights", "params")},
    [CKPT_NAME_SETTINGS] = {LIST("state", "states", "progress", "meta", "metadata", "config",
                                 "args", "hparams", "scheduler"),
                            .unless = LIST("eval*", "test", "metric*", "result*", "log*")},
    [CKPT_NAME_EXTRA] = {LIST("opt", "ema")},
    [CKPT_NAME_BYPRODUCT] = {.globs = LIST("lost+found"),
                             .first_words = LIST(
                                 "sample*", "pred", "preds", "predictions", "eval", "evals",
                                 "evaluation", "metrics", "results", "logits", "features", "cache",
                                 "embeddings", "replay", "losses", "history", "wandb", "dataset*"),
                             .unless = LIST("checkpoint*", "ckpt*", "model*")},
    [CKPT_NAME_MODEL] = {LIST("model", "weights", "params", "parameters", "state_dict",
                              "train_state", "lora", "adapter*"),
                         LIST("best.*", "last.*", "latest.*", "final.*")},
    [CKPT_NAME_MODEL_FOLDER] = {.globs = LIST("checkpoint", "checkpoints", "ckpt", "ckpts", "model",
                                              "weights", "params")},
    [CKPT_NAME_DATA] = {LIST("data", "dataset*", "input*", "output*", "pred", "preds",
                             "prediction*", "logits", "labels", "targets", "scores", "metrics",
                             "losses", "history", "results", "stats", "samples", "features")},
    [CKPT_NAME_DOCUMENT] = {.globs = LIST("*.log", "*.txt", "*.csv", "*.png", "*.jpg", "*.py",
                                          "*.sh", "*.yaml", "*.yml", "*.md", "*.out", "*.err")},
    [CKPT_NAME_EXPENDABLE] = {.globs = LIST("lost+found", "*.pyc", "*.jsonl", "*tfevents*")},
    [CKPT_NAME_RUN] = {LIST("run*", "exp*", "job", "log*", "lr", "stage")},
    [CKPT_NAME_RESTART] = {.globs = LIST("version_*")},
    [CKPT_NAME_DATED] = {.globs = LIST("*20[0-9][0-9][-_][01][0-9][-_][0-3][0-9]*",
                                       "*20[0-9][0-9][01][0-9][0-3][0-9][-_T][0-2][0-9][0-5]*")},
    [CKPT_WORD_COUNTER] = {LIST("checkpoint", "ckpt", "chkpt", "model", "weights", "snapshot",
                                "state", "save", "it")},
    [CKPT_WORD_PROGRESS] = {LIST("step*", "iter*", "epoch*", "batch*", "update*", "tok*", "sample*",
                                 "ppl", "val*", "score"),
                            LIST("?", "??", "*[Ss]tep*", "*[Ii]ter*", "*[Ee]poch*", "*[Ll]oss",
                                 "*[Aa]cc")},
    [CKPT_WORD_SIBLING] = {LIST("rank", "shard", "part", "of", "worker", "node", "dp", "mp", "pp",
                                "tp", "stage", "layer", "expert", "seed", "fold", "run", "trial",
                                "version")},
    [CKPT_WORD_NO_STEP] = {LIST("h", "hdf", "pt", "fp", "bf", "int", "v", "rank", "shard", "part",
                                "of", "worker", "node", "seed", "fold", "run", "trial", "version",
                                "acc", "loss", "lr", "bs")},
};

/* Whether the text begins with one of `words`; a final '*' there stands for any ending. */
static bool starts_with_word(const char *text, const char *const *words)
{
    for (; words && *words; words++) {
        size_t size = strcspn(*words, "*");
        if (strncasecmp(text, *words, size) == 0 && ((*words)[size] || !ckpt_is_letter(text[size])))
            return true;
    }
    return false;
}

/* Our own name is no word of any convention, though it starts like one. */
static bool has_word(const char *name, const char *const *words)
{
    for (const char *at = name; *at; at++)
        if ((at == name || !ckpt_is_letter(at[-1])) && starts_with_word(at, words) &&
            !ckpt_text_starts(at, "ckptcheck"))
            return true;
    return false;
}

bool ckpt_name_is(const char *name, ckpt_convention convention)
{
    const char *const *globs = conventions[convention].globs;
    return (has_word(name, conventions[convention].words) ||
            starts_with_word(name, conventions[convention].first_words) ||
            (globs && ckpt_text_matches_any(name, globs))) &&
           !has_word(name, conventions[convention].unless);
}

const char *ckpt_name_once_committed(ckpt_arena *arena, const char *name)
{
    static const char *const endings[] = {".tmp", ".temp", ".part", ".partial", ".incomplete"};
    ckpt_bytes whole = ckpt_bytes_of(name);
    for (size_t i = 0; i < CKPT_COUNT(endings); i++)
        if (ckpt_text_ends(name, endings[i]))
            return ckpt_arena_text(arena, ckpt_bytes_first(whole, whole.size - strlen(endings[i])));
    return name;
}

bool ckpt_name_is_companion(const char *name)
{
    const char *rank = strstr(name, "rank");
    if (rank) {
        rank += strlen("rank");
        rank += strspn(rank, "=_-0");
    }
    return ckpt_name_is(name, CKPT_NAME_STATE) || ckpt_name_is(name, CKPT_NAME_EXTRA) ||
           (rank && *rank >= '1' && *rank <= '9');
}

bool ckpt_name_is_step_folder(const char *name)
{
    return ckpt_step_in_name(name).kind > CKPT_STEP_VAGUE &&
           (ckpt_name_is(name, CKPT_NAME_SAVE) || !ckpt_name_is(name, CKPT_NAME_RUN));
}

bool ckpt_name_suggests_save(const char *name)
{
    if ((name[0] && name[strspn(name, "0123456789")] == '\0') ||
        ckpt_name_is(name, CKPT_NAME_MARKER))
        return true;
    return !ckpt_name_is(name, CKPT_NAME_DOCUMENT) &&
           (ckpt_name_is(name, CKPT_NAME_SAVE) || ckpt_name_is(name, CKPT_NAME_WEIGHTS));
}

/* The ending of "resnet_50.ckpt" says nothing of its number. */
bool ckpt_path_is_in_series(const char *path)
{
    const char *name = ckpt_path_name(path), *ending = strrchr(name, '.');
    if (!ckpt_name_is_step_folder(name) || ckpt_name_is(name, CKPT_NAME_BYPRODUCT))
        return false;
    char words[2 * NAME_MAX + 2];
    const char *start = name,
               *end = ending && !strpbrk(ending, "0123456789") ? ending : strchr(name, '\0');
    /* In "checkpoints/900", the folder has the word. */
    if (start > path && start + strspn(start, "0123456789") == end)
        for (start--; start > path && start[-1] != '/';)
            start--;
    (void)snprintf(words, sizeof words, "%.*s", (int)(end - start), start);
    return ckpt_name_is(words, CKPT_NAME_SAVE);
}

bool ckpt_path_may_be_in_series(const char *path)
{
    char name[NAME_MAX + 1];
    for (ckpt_bytes rest = ckpt_bytes_of(path); rest.size;) {
        ckpt_bytes part = ckpt_bytes_split(&rest, '/');
        (void)snprintf(name, sizeof name, "%.*s", (int)part.size, (const char *)part.data);
        if (ckpt_step_in_name(name).kind)
            return true;
    }
    return false;
}

ckpt_remains ckpt_remains_in(const char *path)
{
    static const char *const globs[][3] = {
        [CKPT_REMAINS_ASIDE] = {".ckptcheck-tmp-*"},
        [CKPT_REMAINS_UNUSABLE] = {"*.unusable", "*.unusable-[0-9]*"},
        [CKPT_REMAINS_REPLACED] = {"*.replaced", "*.replaced-[0-9]*"}};
    char name[NAME_MAX + 1];
    bool may_match =
        strstr(path, ".ckptcheck-tmp-") || strstr(path, ".unusable") || strstr(path, ".replaced");
    for (ckpt_bytes rest = ckpt_bytes_of(path); may_match && rest.size;) {
        ckpt_bytes part = ckpt_bytes_split(&rest, '/');
        (void)snprintf(name, sizeof name, "%.*s", (int)part.size, (const char *)part.data);
        for (size_t kind = CKPT_REMAINS_ASIDE; kind < CKPT_COUNT(globs); kind++)
            if (ckpt_text_matches_any(name, globs[kind]))
                return (ckpt_remains){(ckpt_remains_kind)kind, (const char *)part.data};
    }
    return (ckpt_remains){CKPT_REMAINS_NONE};
}

/* A number alone does not make a file a save: it may count shards, which must change together. */
bool ckpt_name_is_numbered_save(const char *name, bool is_whole)
{
    return ckpt_name_is_step_folder(name) && (is_whole || ckpt_name_is(name, CKPT_NAME_SAVE));
}

const char *ckpt_save_key(ckpt_arena *arena, const char *path, bool is_whole, ckpt_save_step *step)
{
    for (ckpt_bytes rest = ckpt_bytes_of(path); rest.size;) {
        int above = (int)((const char *)rest.data - path);
        const char *name = ckpt_arena_text(arena, ckpt_bytes_split(&rest, '/'));
        bool is_folder = is_whole || rest.size;
        if (ckpt_name_is_numbered_save(name, is_folder)) {
            *step = ckpt_step_in_name(name);
            return ckpt_arena_printf(arena, "%.*s/%" PRIu64 " %" PRIu64, above, path, step->number,
                                     step->epoch);
        }
        if (is_folder &&
            (ckpt_name_is(name, CKPT_NAME_LAST) || ckpt_name_is(name, CKPT_NAME_SELECTED)))
            return ckpt_arena_printf(arena, "%.*s/%s", above, path,
                                     ckpt_name_is(name, CKPT_NAME_LAST) ? "last" : "chosen");
    }
    return "";
}
