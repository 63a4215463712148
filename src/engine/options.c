#include "engine/options.h"

#include "registry.h"

void ckpt_options_init(ckpt_options *options)
{
    *options = (ckpt_options){
        .numbers = {[CKPT_NUMBER_MAX_MEMORY] = CKPT_GIB,
                    [CKPT_NUMBER_MAX_DEPTH] = 4,
                    [CKPT_NUMBER_MAX_UNPACKED] = 1024 * CKPT_GIB,
                    [CKPT_NUMBER_MAX_WINDOW] = 2 * CKPT_GIB,
                    [CKPT_NUMBER_MAX_SPOOL] = 256 * CKPT_GIB,
                    [CKPT_NUMBER_INTERVAL_MS] = 2000,
                    [CKPT_NUMBER_OLDER_THAN_MS] = CKPT_NO_NUMBER},
        .file_system = &ckpt_local_store,
    };
    ckpt_arena_init(&options->arena, NULL, CKPT_UNKNOWN);
}

ckpt_options *ckpt_options_new(void)
{
    ckpt_options *options = malloc(sizeof *options);
    if (options)
        ckpt_options_init(options);
    return options;
}

void ckpt_options_free(ckpt_options *options)
{
    if (options)
        ckpt_arena_release(&options->arena);
    free(options);
}

ckpt_error ckpt_options_set_flag(ckpt_options *options, ckpt_flag_id id, bool on)
{
    if ((size_t)id >= CKPT_FLAG_COUNT)
        return CKPT_ERROR_ARGUMENT;
    options->flags[id] = on;
    options->flags[CKPT_FLAG_LISTINGS] |= options->flags[CKPT_FLAG_STATS];
    return CKPT_OK;
}

ckpt_error ckpt_options_set_number(ckpt_options *options, ckpt_number_id id, uint64_t value)
{
    if ((size_t)id >= CKPT_NUMBER_COUNT)
        return CKPT_ERROR_ARGUMENT;
    options->numbers[id] = value;
    return CKPT_OK;
}

void ckpt_options_set_phase_observer(ckpt_options *options, ckpt_phase_observer *observer,
                                     void *context)
{
    options->phase_observer = observer;
    options->phase_context = context;
}

void ckpt_options_set_progress(ckpt_options *options, ckpt_progress *progress, void *context)
{
    options->progress = progress;
    options->progress_context = context;
}

const char *ckpt_format_name(size_t index)
{
    const ckpt_format *const *format = ckpt_registry;
    for (; *format && index; index--)
        format++;
    return *format ? (*format)->name : NULL;
}

/* What follows the code in CODE or CODE:GLOB; NULL if the rule is about another code. */
static const char *after_code(const char *rule, ckpt_code code)
{
    const char *name = ckpt_code_name(code);
    const char *rest = ckpt_text_starts(rule, name) ? rule + strlen(name) : NULL;
    return rest && (rest[0] == '\0' || rest[0] == ':') ? rest : NULL;
}

static bool is_valid(ckpt_rule_id id, const char *rule)
{
    bool about_code = id == CKPT_RULE_ALLOW || id == CKPT_RULE_DENY;
    for (ckpt_code code = 0; about_code && ckpt_code_name(code); code++)
        if (after_code(rule, code))
            return true;
    for (size_t i = 0; id == CKPT_RULE_ONLY && ckpt_registry[i]; i++)
        if (ckpt_text_is(rule, ckpt_registry[i]->name))
            return true;
    return !about_code && id != CKPT_RULE_ONLY && (size_t)id < CKPT_RULE_COUNT;
}

ckpt_error ckpt_options_add_rule(ckpt_options *options, ckpt_rule_id id, const char *rule)
{
    if (!rule || !is_valid(id, rule))
        return CKPT_ERROR_ARGUMENT;
    /* A shell completes the name of a folder with a slash, which reports do not show. */
    const char *copy = ckpt_path_trim(&options->arena, rule);
    bool added = (copy[0] || !rule[0]) && CKPT_PUSH(&options->arena, &options->rules[id], copy);
    return added ? CKPT_OK : CKPT_ERROR_MEMORY;
}

ckpt_settings ckpt_options_settings(const ckpt_options *options)
{
    const uint64_t *numbers = options->numbers;
    return (ckpt_settings){
        .quick = options->flags[CKPT_FLAG_QUICK],
        .deep = options->flags[CKPT_FLAG_DEEP],
        .max_memory = numbers[CKPT_NUMBER_MAX_MEMORY],
        .max_depth = numbers[CKPT_NUMBER_MAX_DEPTH],
        .max_spool = numbers[CKPT_NUMBER_MAX_SPOOL],
        .codec = {numbers[CKPT_NUMBER_MAX_UNPACKED], numbers[CKPT_NUMBER_MAX_WINDOW]},
    };
}

bool ckpt_path_matches(const char *path, const char *glob)
{
    while (ckpt_text_starts(glob, "./"))
        glob += 2;
    for (const char *end = path; end; end = end ? end + 1 : NULL) {
        if (ckpt_text_matches(end, glob))
            return true;
        end = strchr(end, '/');
    }
    return false;
}

bool ckpt_options_exclude(const ckpt_options *options, const char *path)
{
    CKPT_EACH (glob, &options->rules[CKPT_RULE_EXCLUDE])
        if (ckpt_path_matches(path, *glob))
            return true;
    return false;
}

bool ckpt_options_exclude_below(const ckpt_options *options, ckpt_arena *arena, const char *folder,
                                const char *below)
{
    ckpt_bytes rest = ckpt_bytes_of(below);
    while (options->rules[CKPT_RULE_EXCLUDE].count && rest.size) {
        folder =
            ckpt_path_join(arena, folder, ckpt_arena_text(arena, ckpt_bytes_split(&rest, '/')));
        if (ckpt_options_exclude(options, folder))
            return true;
    }
    return false;
}

static bool any_rule_covers(const ckpt_strings *rules, const ckpt_finding *finding,
                            const char *path)
{
    CKPT_EACH (rule, rules) {
        const char *rest = after_code(*rule, finding->code);
        if (rest && (!rest[0] || ckpt_path_matches(path, rest + 1) ||
                     (finding->file && ckpt_path_matches(finding->file, rest + 1)) ||
                     (finding->item && ckpt_path_matches(finding->item, rest + 1))))
            return true;
    }
    return false;
}

void ckpt_options_grade(const ckpt_options *options, ckpt_finding *finding, const char *path)
{
    finding->is_allowed = any_rule_covers(&options->rules[CKPT_RULE_ALLOW], finding, path);
    if (finding->is_allowed) {
        finding->severity = CKPT_NOTE;
        return;
    }
    bool denies_warning =
        options->flags[CKPT_FLAG_STRICT] || (options->denied_warnings >> finding->code & 1);
    finding->is_denied = finding->severity != CKPT_ERROR &&
                         ((denies_warning && finding->severity == CKPT_WARNING) ||
                          any_rule_covers(&options->rules[CKPT_RULE_DENY], finding, path));
}
