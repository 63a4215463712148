/* Follows botocore's configloader.py, and Python's configparser beneath it. */
#include "store/remote/s3/profile.h"

#include <errno.h>
#include <strings.h>

#include "base/text.h"
#include "net/settings.h"

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

/* Returns where the word ends; NULL for an open quote. */
static const char *take_word(const char *text, char **out)
{
    char quote = 0;
    for (; *text && (quote || !is_blank(*text)); text++) {
        bool escapes =
            *text == '\\' && text[1] && (!quote || (quote == '"' && strchr("\"\\", text[1])));
        if (escapes)
            *(*out)++ = *++text;
        else if (*text == quote)
            quote = 0;
        else if (!quote && (*text == '"' || *text == '\''))
            quote = *text;
        else
            *(*out)++ = *text;
    }
    *(*out)++ = 0;
    return quote ? NULL : text;
}

const char *const *ckpt_aws_split_words(ckpt_arena *arena, const char *text)
{
    ckpt_strings words = {0};
    char *out = ckpt_arena_alloc(arena, strlen(text) + 1);
    while (out && text && *text) {
        if (is_blank(*text))
            text++;
        else
            text = CKPT_PUSH(arena, &words, out) ? take_word(text, &out) : NULL;
    }
    return out && text && CKPT_PUSH(arena, &words, NULL) ? words.items : NULL;
}

static const char *section_of(ckpt_arena *arena, ckpt_bytes heading)
{
    ckpt_bytes rest = ckpt_bytes_after(heading, 1);
    const char *inside = ckpt_arena_text(arena, ckpt_bytes_split(&rest, ']'));
    const char *const *words = ckpt_aws_split_words(arena, inside);
    if (!words || !words[0] || !words[1] || words[2])
        return words && words[0] && !words[1] ? words[0] : inside;
    return ckpt_arena_printf(arena, "%s %s", words[0], words[1]);
}

ckpt_aws_file ckpt_aws_parse_file(ckpt_arena *arena, ckpt_bytes text)
{
    ckpt_aws_file file = {0};
    ckpt_aws_line last = {"", "", ""}; /* that was not nested */
    size_t last_indent = 0;
    while (text.size) {
        ckpt_bytes raw = ckpt_bytes_split(&text, '\n'), line = ckpt_bytes_trim(raw);
        if (line.size == 0 || line.data[0] == '#' || line.data[0] == ';')
            continue;
        size_t indent = (size_t)(line.data - raw.data);
        size_t sign = ckpt_min(ckpt_bytes_find(line, CKPT_LITERAL("=")),
                               ckpt_bytes_find(line, CKPT_LITERAL(":")));
        ckpt_aws_line entry = {
            .section = last.section,
            .key = ckpt_arena_text(arena, ckpt_bytes_trim(ckpt_bytes_first(line, sign))),
            .value = ckpt_arena_text(arena, ckpt_bytes_trim(ckpt_bytes_after(line, sign + 1))),
        };
        if (last.key[0] && indent > last_indent) {
            entry.key = ckpt_arena_printf(arena, "%s.%s", last.key, entry.key);
        } else {
            if (line.data[0] == '[')
                entry = (ckpt_aws_line){section_of(arena, line), "", ""};
            last = entry;
            last_indent = indent;
        }
        if (!CKPT_PUSH(arena, &file, entry))
            break;
    }
    return file;
}

/* `kind` is the word before the name, with its space. Each section inherits from [DEFAULT]. */
static const ckpt_aws_line *find(const ckpt_aws_file *file, const char *kind, const char *name,
                                 const char *key)
{
    const ckpt_aws_line *found = NULL, *inherited = NULL;
    bool has_section = false;
    CKPT_EACH (line, file) {
        bool is_inside = ckpt_text_starts(line->section, kind) &&
                         ckpt_text_is(line->section + strlen(kind), name);
        has_section |= is_inside;
        if (strcasecmp(line->key, key) != 0)
            continue;
        found = is_inside ? line : found;
        inherited = ckpt_text_is(line->section, "DEFAULT") ? line : inherited;
    }
    return found || !has_section ? found : inherited;
}

static const ckpt_aws_line *find_in_config(const ckpt_aws_profile *profile, const char *key)
{
    const ckpt_aws_line *line = find(&profile->config, "profile ", profile->name, key);
    if (!line && ckpt_text_is(profile->name, "default"))
        line = find(&profile->config, "", profile->name, key);
    return line;
}

static const char *value_of(const ckpt_aws_line *line)
{
    return line && line->value[0] ? line->value : NULL;
}

static bool load(ckpt_arena *arena, const char *variable, const char *usual, ckpt_aws_file *file,
                 ckpt_failure *failure)
{
    const char *path = ckpt_variable(variable);
    path = ckpt_settings_path(arena, path ? path : usual);
    if (!ckpt_settings_exist(path))
        return true;
    ckpt_bytes text;
    int error = ckpt_settings_read(arena, path, &text);
    if (error)
        return ckpt_failure_set(failure, EACCES, "cannot read %s: %s", path,
                                ckpt_errno_text(error).text);
    *file = ckpt_aws_parse_file(arena, text);
    return true;
}

bool ckpt_aws_profile_load(ckpt_arena *arena, ckpt_aws_profile *profile, ckpt_failure *failure)
{
    const char *name = ckpt_variable("AWS_PROFILE");
    name = name ? name : ckpt_variable("AWS_DEFAULT_PROFILE");
    *profile = (ckpt_aws_profile){.name = name ? ckpt_arena_string(arena, name) : "default"};
    if (!load(arena, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", &profile->credentials,
              failure) ||
        !load(arena, "AWS_CONFIG_FILE", "~/.aws/config", &profile->config, failure))
        return false;
    /* Going on without it would act as somebody else, or at another store, than the user meant. */
    if (!ckpt_text_is(profile->name, "default") &&
        !find(&profile->credentials, "", profile->name, "") && !find_in_config(profile, ""))
        return ckpt_failure_set(failure, EACCES, "there is no AWS profile named %s", profile->name);
    const char *services = ckpt_aws_setting(profile, NULL, "services");
    return !services || find(&profile->config, "services ", services, "") ||
           ckpt_failure_set(
               failure, EACCES,
               "the AWS profile %s names the services section %s, which does not exist",
               profile->name, services);
}

bool ckpt_aws_named_files_exist(ckpt_arena *arena, ckpt_failure *failure)
{
    static const char *const variables[] = {"AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"};
    for (size_t i = 0; i < CKPT_COUNT(variables); i++) {
        const char *path = ckpt_variable(variables[i]);
        if (path && !ckpt_settings_exist(ckpt_settings_path(arena, path)))
            return ckpt_failure_set(failure, EACCES,
                                    "%s names %s, which is no file; for none, name /dev/null",
                                    variables[i], path);
    }
    return true;
}

const char *ckpt_aws_in_credentials(const ckpt_aws_profile *profile, const char *key)
{
    return value_of(find(&profile->credentials, "", profile->name, key));
}

const char *ckpt_aws_in_config(const ckpt_aws_profile *profile, const char *key)
{
    return value_of(find_in_config(profile, key));
}

const char *ckpt_aws_setting(const ckpt_aws_profile *profile, const char *variable, const char *key)
{
    const char *value = variable ? ckpt_variable(variable) : NULL;
    value = value ? value : ckpt_aws_in_credentials(profile, key);
    return value ? value : ckpt_aws_in_config(profile, key);
}

const char *ckpt_aws_endpoint(const ckpt_aws_profile *profile, const char *variable,
                              const char *key)
{
    const char *is_ignored = ckpt_aws_setting(profile, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
                                              "ignore_configured_endpoint_urls");
    if (is_ignored && strcasecmp(is_ignored, "true") == 0)
        return NULL;
    const char *services = ckpt_aws_setting(profile, NULL, "services");
    const char *url = ckpt_variable(variable);
    url = url ? url : ckpt_variable("AWS_ENDPOINT_URL");
    if (!url && services)
        url = value_of(find(&profile->config, "services ", services, key));
    return url ? url : ckpt_aws_setting(profile, NULL, "endpoint_url");
}

const char *ckpt_aws_region(const ckpt_aws_profile *profile)
{
    const char *region = ckpt_variable("AWS_REGION");
    region = region ? region : ckpt_aws_setting(profile, "AWS_DEFAULT_REGION", "region");
    return region ? region : "us-east-1";
}

bool ckpt_aws_is_region(const char *text)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    size_t size = text ? strspn(text, allowed) : 0;
    return size > 0 && size < CKPT_AWS_REGION_SIZE && !text[size];
}

const char *ckpt_aws_domain(const char *region)
{
    static const char *const partitions[][2] = {
        {"cn-", "amazonaws.com.cn"},    {"eusc-", "amazonaws.eu"},
        {"us-iso-", "c2s.ic.gov"},      {"us-isob-", "sc2s.sgov.gov"},
        {"eu-isoe-", "cloud.adc-e.uk"}, {"us-isof-", "csp.hci.ic.gov"}};
    for (size_t i = 0; i < CKPT_COUNT(partitions); i++)
        if (ckpt_text_starts(region, partitions[i][0]))
            return partitions[i][1];
    return "amazonaws.com";
}
