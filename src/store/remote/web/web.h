/* Any web server. It may have no listing, so files are also found by their names. */
#ifndef CKPT_STORE_REMOTE_WEB_WEB_H
#define CKPT_STORE_REMOTE_WEB_WEB_H

#include "store/remote/service.h"

/* Its `stat` gives EISDIR where the server redirects to the name with a '/' after it. */
extern const ckpt_service_kind ckpt_web_kind;

/* These need no network. */

/*
 * Adds the names that a page of HTML links to directly within the folder at `path`, which begins
 * and ends with '/'. A folder's name ends with '/'.
 */
void ckpt_web_linked_names(ckpt_arena *arena, ckpt_bytes page, const char *path,
                           ckpt_strings *names);

/* Adds the names that go with `name`: the rest of a numbered set, and the index of a prefix. */
void ckpt_web_related_names(ckpt_arena *arena, const char *name, ckpt_strings *names);

#endif
