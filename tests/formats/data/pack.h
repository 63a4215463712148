/* Makes archives and compressed files for tests, with the libraries that real tools use. */
#ifndef TESTS_PACK_H
#define TESTS_PACK_H

#include "digest/codec.h"
#include "support/support.h"

/* The name chooses the format, and `options` are libarchive's. Links stay links. */
void pack_folder(const char *folder, const char *archive);
void pack_folder_with(const char *folder, const char *archive, const char *options);

/* Members with any names, in order. */
typedef struct {
    const char *path; /* NULL ends the list */
    ckpt_bytes content;
    const char *symlink, *hard_link;
    int64_t hole; /* zeros after the content that are not stored, which makes it sparse */
} test_member;

void pack_members(const char *archive, const test_member *members);

/* One stream, with its checksum. */
ckpt_bytes packed(ckpt_codec codec, ckpt_bytes plain);

ckpt_bytes joined(ckpt_bytes first, ckpt_bytes second);
ckpt_bytes repeated(ckpt_bytes bytes, size_t times);
ckpt_bytes noise(size_t size);

#endif
