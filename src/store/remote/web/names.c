/* The names that a folder on a web server may hold. */
#include "base/text.h"
#include "net/url.h"
#include "store/remote/web/web.h"

#define DIGITS "0123456789"

enum { LARGEST_SET = 100000 };

/* The characters that servers write as entities in a link. */
static const char *without_entities(ckpt_arena *arena, ckpt_bytes text)
{
    static const char *const entities[][2] = {{"&amp;", "&"}, {"&#x27;", "'"}, {"&#39;", "'"}};
    ckpt_buffer plain = {0};
    while (text.size) {
        ckpt_bytes spelled = ckpt_bytes_first(text, 1);
        ckpt_bytes meant = spelled;
        for (size_t i = 0; i < CKPT_COUNT(entities); i++) {
            if (ckpt_bytes_starts(text, ckpt_bytes_of(entities[i][0]))) {
                spelled = ckpt_bytes_of(entities[i][0]);
                meant = ckpt_bytes_of(entities[i][1]);
            }
        }
        ckpt_buffer_append(arena, &plain, meant);
        text = ckpt_bytes_after(text, spelled.size);
    }
    return ckpt_url_unescape(arena, ckpt_buffer_bytes(&plain));
}

static const char *name_in_link(ckpt_arena *arena, ckpt_bytes link, const char *path)
{
    if (ckpt_bytes_contain(link, "?") || ckpt_bytes_contain(link, "://") ||
        ckpt_bytes_starts(link, CKPT_LITERAL("#")))
        return NULL;
    const char *name = without_entities(arena, link);
    name += ckpt_text_starts(name, path) ? strlen(path) : ckpt_text_starts(name, "./") ? 2 : 0;
    size_t size = strcspn(name, "/");
    bool is_inside = size > strspn(name, ".") && (!name[size] || !name[size + 1]);
    return is_inside ? name : NULL;
}

void ckpt_web_linked_names(ckpt_arena *arena, ckpt_bytes page, const char *path,
                           ckpt_strings *names)
{
    const ckpt_bytes start = CKPT_LITERAL("href=\"");
    for (size_t at; (at = ckpt_bytes_find(page, start)) < page.size;) {
        page = ckpt_bytes_after(page, at + start.size);
        const char *name = name_in_link(arena, ckpt_bytes_split(&page, '"'), path);
        if (name)
            (void)CKPT_PUSH(arena, names, name);
    }
}

/* Sets are numbered from 0 or from 1, so both ends are tried. */
static void add_set(ckpt_arena *arena, const char *name, const char *of, ckpt_strings *names)
{
    const char *number = of;
    while (number > name && strchr(DIGITS, number[-1]))
        number--;
    const char *total = of + strlen("-of-");
    uint64_t count = 0;
    if (number == of ||
        !ckpt_bytes_decimal(ckpt_bytes_first(ckpt_bytes_of(total), strspn(total, DIGITS)),
                            &count) ||
        count > LARGEST_SET)
        return;
    for (uint64_t i = 0; i <= count; i++)
        (void)CKPT_PUSH(arena, names,
                        ckpt_arena_printf(arena, "%.*s%0*" PRIu64 "%s", (int)(number - name), name,
                                          (int)(of - number), i, of));
}

void ckpt_web_related_names(ckpt_arena *arena, const char *name, ckpt_strings *names)
{
    (void)CKPT_PUSH(arena, names, name);
    (void)CKPT_PUSH(arena, names, ckpt_arena_printf(arena, "%s.index", name));
    const char *dot = strrchr(name, '.');
    if (dot)
        (void)CKPT_PUSH(arena, names,
                        ckpt_arena_printf(arena, "%.*s.index", (int)(dot - name), name));
    const char *of = strstr(name, "-of-");
    if (of)
        add_set(arena, name, of, names);
}
