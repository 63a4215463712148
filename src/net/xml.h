/* The small XML documents that services answer with, as trees. Attributes are dropped. */
#ifndef CKPT_NET_XML_H
#define CKPT_NET_XML_H

#include "base/arena.h"

typedef struct ckpt_xml ckpt_xml;
struct ckpt_xml {
    const char *name; /* without a namespace prefix */
    const char *text; /* "" for an element that has children */
    ckpt_xml *children, *next;
};

/* The root. NULL for a document that is cut, malformed, too deep or has a DTD. */
const ckpt_xml *ckpt_xml_parse(ckpt_arena *arena, ckpt_bytes bytes);

/* These accept NULL. Names match in any case, since servers differ. */
bool ckpt_xml_is(const ckpt_xml *element, const char *name);

/* The first such child, or its text; NULL if there is none. */
const ckpt_xml *ckpt_xml_child(const ckpt_xml *parent, const char *name);
const char *ckpt_xml_text(const ckpt_xml *parent, const char *name);

/* False unless the child is there and is a decimal number. */
CKPT_MUST_USE bool ckpt_xml_number(const ckpt_xml *parent, const char *name, uint64_t *value);

/* As it may stand between two tags. */
const char *ckpt_xml_escape(ckpt_arena *arena, const char *text);

#endif
