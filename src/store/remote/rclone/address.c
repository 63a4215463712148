/*
 * In rclone:REMOTE:PATH, REMOTE is a name or ":BACKEND", and may go on with options:
 * https://rclone.org/docs/#connection-strings
 */
#include "base/text.h"
#include "store/remote/rclone/rclone.h"

/* Of ",NAME", ",NAME=VALUE" or ",NAME='VALUE'" with inner quotes doubled. 0 for an open quote. */
static size_t option_size(const char *text)
{
    size_t size = 1 + strcspn(text + 1, "=,:");
    if (text[size] != '=')
        return size;
    char quote = text[++size];
    if (quote != '\'' && quote != '"')
        return size + strcspn(text + size, ",:");
    while (text[size] == quote) {
        const char *end = strchr(text + size + 1, quote);
        if (!end)
            return 0;
        size = (size_t)(end + 1 - text);
    }
    return size;
}

static bool may_be_secret(ckpt_arena *arena, ckpt_bytes option)
{
    static const char *const names[] = {"*pass*",   "*secret*", "*token*",
                                        "*key*",    "*sas*",    "*credential*",
                                        "*cookie*", "*header*", "*connection_string*",
                                        NULL};
    static const char *const urls[] = {"*://*@*", "*://*[?]*", NULL};
    const char *name = ckpt_arena_text(arena, ckpt_bytes_split(&option, '='));
    return (ckpt_text_matches_any(name, names) && !ckpt_text_ends(name, "key_file")) ||
           ckpt_text_matches_any(ckpt_arena_text(arena, option), urls);
}

bool ckpt_rclone_parse_url(ckpt_arena *arena, const char *url, ckpt_rclone_address *address)
{
    if (!ckpt_text_starts(url, CKPT_RCLONE_START))
        return false;
    const char *remote = url + strlen(CKPT_RCLONE_START), *name = remote + (remote[0] == ':');
    const char *rest = name + strcspn(name, ",:/");
    if (rest == name)
        return false;
    ckpt_buffer shown = {0};
    ckpt_buffer_append(arena, &shown, (ckpt_bytes){(const uint8_t *)remote, rest - remote});
    for (size_t size; *rest == ',' && (size = option_size(rest)); rest += size) {
        ckpt_bytes option = {(const uint8_t *)rest, size};
        if (!may_be_secret(arena, option))
            ckpt_buffer_append(arena, &shown, option);
    }
    if (*rest++ != ':')
        return false;
    ckpt_buffer_append(arena, &shown, CKPT_LITERAL(":"));
    *address = (ckpt_rclone_address){ckpt_arena_printf(arena, "%.*s", (int)(rest - remote), remote),
                                     ckpt_arena_text(arena, ckpt_buffer_bytes(&shown)), "", rest};
    /* A name that is joined to "REMOTE:" with a slash would lie below the root, not the home. */
    if (!rest[0] || ckpt_text_is(rest, ".") || ckpt_text_starts(rest, "./"))
        address->top = ".";
    else if (rest[0] == '/')
        address->top = "/";
    address->key += address->top[0] == '.' && rest[0];
    address->key += strspn(address->key, "/");
    return true;
}

static const char *spell(ckpt_arena *arena, const char *remote, const ckpt_rclone_address *address)
{
    bool separates = address->top[0] == '.' && address->key[0];
    return ckpt_arena_printf(arena, CKPT_RCLONE_START "%s%s%s%s", remote, address->top,
                             separates ? "/" : "", address->key);
}

const char *ckpt_rclone_shown(ckpt_arena *arena, const char *url)
{
    ckpt_rclone_address address;
    if (ckpt_rclone_parse_url(arena, url, &address))
        return spell(arena, address.shown, &address);
    return ckpt_arena_printf(arena, "%.*s", (int)strcspn(url, ",@"), url);
}

const char *ckpt_rclone_with_secrets(ckpt_arena *arena, const char *shown, const char *given)
{
    ckpt_rclone_address ours, theirs;
    bool is_same = given && ckpt_rclone_parse_url(arena, shown, &ours) &&
                   ckpt_rclone_parse_url(arena, given, &theirs) &&
                   ckpt_text_is(ours.remote, theirs.shown);
    return is_same ? spell(arena, theirs.remote, &ours) : shown;
}
