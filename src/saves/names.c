/* Trainers agree on no layout, but they do use the same words. */
#include <strings.h>

#include "saves/names.h"

/* Whether the text begins with one of `words`; a final '*' there stands for any ending. */
static bool starts_with_word(const char *text, const char *const *words)
{
    for (; *words; words++) {
        size_t size = strcspn(*words, "*");
        if (strncasecmp(text, *words, size) == 0 && ((*words)[size] || !ckpt_is_letter(text[size])))
            return true;
    }
    return false;
}

static bool has_word(const char *name, const char *const *words)
{
    for (const char *at = name; *at; at++)
        if ((at == name || !ckpt_is_letter(at[-1])) && starts_with_word(at, words))
            return true;
    return false;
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

/* "temp" and "partial" within a name more likely tell of a temperature or of frozen layers. */
bool ckpt_name_is_temporary(const char *name)
{
    static const char *const words[] = {"tmp*",       "tempstate", "incomplete",
                                        "unfinished", "unusable",  NULL};
    static const char *const patterns[] = {
        ".*", "temp[._-]*", "*[._-]temp", "*[._-]temp.[a-z]*", "*.part", "*.partial", NULL};
    return has_word(name, words) || ckpt_text_matches_any(name, patterns);
}

bool ckpt_name_is_never_weights(const char *name)
{
    static const char *const words[] = {"optim",         "optimizer*", "optimiser*",
                                        "sched*",        "lr_sched*",  "rng",
                                        "random_state*", "scaler",     NULL};
    static const char *const weights[] = {"model*", "weights", "params", NULL};
    return has_word(name, words) && !has_word(name, weights);
}

bool ckpt_name_is_companion(const char *name)
{
    static const char *const words[] = {"opt", "ema", NULL};
    const char *rank = strstr(name, "rank");
    if (rank) {
        rank += strlen("rank");
        rank += strspn(rank, "=_-0");
    }
    return ckpt_name_is_never_weights(name) || has_word(name, words) ||
           (rank && *rank >= '1' && *rank <= '9');
}

bool ckpt_name_is_byproduct(const char *name)
{
    static const char *const words[] = {
        "sample*", "pred",    "preds",  "predictions", "eval",  "evals",      "evaluation",
        "metrics", "results", "logits", "features",    "cache", "embeddings", "replay",
        "losses",  "history", "wandb",  "dataset*",    NULL};
    static const char *const saves[] = {"checkpoint*", "ckpt*", "model*", NULL};
    return (starts_with_word(name, words) && !has_word(name, saves)) ||
           ckpt_text_is(name, "lost+found");
}

bool ckpt_name_says_save(const char *name)
{
    static const char *const words[] = {"checkpoint*", "ckpt*",  "chkpt*", "snapshot*",
                                        "step",        "steps",  "iter",   "iters",
                                        "iteration*",  "epoch*", NULL};
    return has_word(name, words);
}

bool ckpt_name_is_step_folder(const char *name)
{
    static const char *const others[] = {"run*", "exp*", "job", "log*", "lr", "stage", NULL};
    return ckpt_step_in_name(name).kind > CKPT_STEP_VAGUE &&
           (ckpt_name_says_save(name) || !has_word(name, others));
}

bool ckpt_name_is_last(const char *name)
{
    return has_word(name, (const char *const[]){"last", "latest", NULL});
}

bool ckpt_name_is_final(const char *name)
{
    return has_word(name, (const char *const[]){"final", NULL});
}

bool ckpt_name_is_chosen(const char *name)
{
    static const char *const words[] = {"best",    "init*", "pretrain*", "base",
                                        "export*", "avg",   NULL};
    return has_word(name, words);
}

bool ckpt_name_suggests_save(const char *name)
{
    static const char *const markers[] = {
        "latest_checkpointed*", "_ROOT_METADATA", "_METADATA", ".metadata", "commit_success.txt",
        "trainer_state.json",   "*model*.bin",    "*.seal",    ".tmp*",     NULL};
    static const char *const others[] = {"*.log", "*.txt", "*.csv",  "*.png", "*.jpg",
                                         "*.py",  "*.sh",  "*.yaml", "*.yml", "*.md",
                                         "*.out", "*.err", NULL};
    static const char *const weights[] = {"pt",    "pth",      "safetensors", "h5",
                                          "keras", "distcp",   "msgpack",     "latest",
                                          "ocdbt", "pdparams", NULL};
    if ((name[0] && name[strspn(name, "0123456789")] == '\0') ||
        ckpt_text_matches_any(name, markers))
        return true;
    return !ckpt_text_matches_any(name, others) &&
           (ckpt_name_says_save(name) || has_word(name, weights));
}
