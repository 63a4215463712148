/* What S3's replies mean. Nothing here sends anything. */
#ifndef CKPT_STORE_REMOTE_S3_REPLIES_H
#define CKPT_STORE_REMOTE_S3_REPLIES_H

#include "net/xml.h"
#include "store/remote/s3/checksum.h"
#include "store/remote/service.h"

enum { CKPT_S3_MAX_PARTS = 10000, CKPT_S3_ETAG_SIZE = 256 };

/* In quotes, fit for a header and shorter than CKPT_S3_ETAG_SIZE. NULL if `text` cannot be. */
const char *ckpt_s3_parse_etag(ckpt_arena *arena, const char *text);

/* Not every store heeds If-Match, so its reply is looked at too. ESTALE for another version. */
bool ckpt_s3_is_version(ckpt_arena *arena, const ckpt_reply *reply, const char *version,
                        ckpt_failure *failure);

typedef struct {
    ckpt_object object; /* its sums are those of the whole object, never a composite */
    bool is_composite;  /* a CRC, from whose parts the whole object's can be had */
    ckpt_s3_algorithm algorithm;
    uint32_t composite;
} ckpt_s3_head;

/* False if the reply gives no size. */
CKPT_MUST_USE bool ckpt_s3_parse_head(ckpt_arena *arena, const ckpt_reply *reply,
                                      ckpt_s3_head *head);

typedef struct {
    const char *name; /* below the prefix */
    bool is_folder;
    ckpt_object object;
} ckpt_s3_entry;

typedef struct {
    CKPT_LIST(ckpt_s3_entry) entries;
    const char *next; /* the token of the next page; NULL on the last */
} ckpt_s3_page;

/* A ListBucketResult. False if it is not understood in full, so that no object goes missing. */
CKPT_MUST_USE bool ckpt_s3_parse_page(ckpt_arena *arena, const ckpt_xml *root, const char *prefix,
                                      bool is_deep, ckpt_s3_page *page);

typedef struct {
    uint64_t number, size;
    const char *etag, *crc; /* either may be NULL */
} ckpt_s3_part;

typedef struct {
    CKPT_LIST(ckpt_s3_part) parts;
    bool has_more;
} ckpt_s3_parts;

/* A ListPartsResult or ObjectParts. The numbers must rise, beginning above `marker`. */
CKPT_MUST_USE bool ckpt_s3_parse_parts(ckpt_arena *arena, const ckpt_xml *element,
                                       ckpt_s3_algorithm algorithm, uint64_t marker,
                                       ckpt_s3_parts *parts);

#endif
