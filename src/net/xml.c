#include "net/xml.h"

#include <expat.h>
#include <limits.h>
#include <strings.h>

#include "base/list.h"

enum { MAX_DEPTH = 16 };

typedef struct {
    ckpt_arena *arena;
    XML_Parser parser;
    ckpt_xml *root;
    ckpt_xml *open[MAX_DEPTH];
    ckpt_xml **ends[MAX_DEPTH + 1]; /* where the next element of each depth is attached */
    size_t depth;
    ckpt_buffer text;
    bool has_stopped; /* expat may still call a handler afterwards */
} builder;

static void stop(builder *tree)
{
    tree->has_stopped = true;
    (void)XML_StopParser(tree->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    builder *tree = context;
    bool has_room = !tree->has_stopped && tree->depth < MAX_DEPTH;
    ckpt_xml *element = has_room ? CKPT_NEW(tree->arena, ckpt_xml) : NULL;
    if (!element) {
        stop(tree);
        return;
    }
    const char *colon = strrchr(name, ':');
    element->name = ckpt_arena_string(tree->arena, colon ? colon + 1 : name);
    *tree->ends[tree->depth] = element;
    tree->ends[tree->depth] = &element->next;
    tree->open[tree->depth++] = element;
    tree->ends[tree->depth] = &element->children;
    tree->text.count = 0;
}

static void on_end(void *context, const char *name)
{
    (void)name;
    builder *tree = context;
    if (tree->has_stopped)
        return;
    ckpt_xml *element = tree->open[--tree->depth];
    element->text =
        element->children ? "" : ckpt_arena_text(tree->arena, ckpt_buffer_bytes(&tree->text));
}

static void on_text(void *context, const char *text, int size)
{
    builder *tree = context;
    ckpt_bytes bytes = {(const uint8_t *)text, (size_t)size};
    if (!ckpt_buffer_append(tree->arena, &tree->text, bytes))
        stop(tree);
}

/* Without a DTD there are no entities to expand or to fetch. */
static void on_doctype(void *context, const char *name, const char *system, const char *public,
                       int has_subset)
{
    (void)name, (void)system, (void)public, (void)has_subset;
    stop(context);
}

const ckpt_xml *ckpt_xml_parse(ckpt_arena *arena, ckpt_bytes bytes)
{
    /* A slow reply is kept alive with white space, which may precede even the declaration. */
    bytes = ckpt_bytes_trim(bytes);
    if (bytes.size == 0 || bytes.size > INT_MAX)
        return NULL;
    builder tree = {.arena = arena, .parser = XML_ParserCreate(NULL)};
    if (!tree.parser)
        return NULL;
    tree.ends[0] = &tree.root;
    XML_SetUserData(tree.parser, &tree);
    XML_SetElementHandler(tree.parser, on_start, on_end);
    XML_SetCharacterDataHandler(tree.parser, on_text);
    XML_SetStartDoctypeDeclHandler(tree.parser, on_doctype);
    bool is_whole = XML_Parse(tree.parser, (const char *)bytes.data, (int)bytes.size, XML_TRUE) ==
                    XML_STATUS_OK;
    XML_ParserFree(tree.parser);
    return is_whole && arena->state == CKPT_ARENA_OK ? tree.root : NULL;
}

bool ckpt_xml_is(const ckpt_xml *element, const char *name)
{
    return element && strcasecmp(element->name, name) == 0;
}

const ckpt_xml *ckpt_xml_child(const ckpt_xml *parent, const char *name)
{
    const ckpt_xml *child = parent ? parent->children : NULL;
    while (child && !ckpt_xml_is(child, name))
        child = child->next;
    return child;
}

const char *ckpt_xml_text(const ckpt_xml *parent, const char *name)
{
    const ckpt_xml *child = ckpt_xml_child(parent, name);
    return child ? child->text : NULL;
}

bool ckpt_xml_number(const ckpt_xml *parent, const char *name, uint64_t *value)
{
    const char *text = ckpt_xml_text(parent, name);
    return text && ckpt_bytes_decimal(ckpt_bytes_trim(ckpt_bytes_of(text)), value);
}

const char *ckpt_xml_escape(ckpt_arena *arena, const char *text)
{
    ckpt_buffer escaped = {0};
    for (; *text; text++) {
        const char *entity = *text == '&'   ? "&amp;"
                             : *text == '<' ? "&lt;"
                             : *text == '>' ? "&gt;"
                                            : NULL;
        ckpt_bytes piece = entity ? ckpt_bytes_of(entity) : (ckpt_bytes){(const uint8_t *)text, 1};
        if (!ckpt_buffer_append(arena, &escaped, piece))
            return "";
    }
    return ckpt_arena_text(arena, ckpt_buffer_bytes(&escaped));
}
