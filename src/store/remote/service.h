/*
 * What a bucket, a Hub repository or a web server offers. One store, in remote.c, turns any of
 * them into folders and files.
 *
 * A key has no leading '/'. Operations may be called from several threads at once, allocate from
 * the arena that they are given, and return false with a failure: ENOENT for an absent object, and
 * ESTALE for one that is not of the version asked for.
 */
#ifndef CKPT_STORE_REMOTE_SERVICE_H
#define CKPT_STORE_REMOTE_SERVICE_H

#include <pthread.h>

#include "net/http.h"
#include "store/remote/proof.h"

/* As an object's `error_text`; or with ENOTSUP, where a listing did not show it. */
#define CKPT_PACKED_ERROR                                                                          \
    "it is stored packed (Content-Encoding), so its size and checksum are not the "                \
    "file's; check a download of it"

typedef struct {
    uint64_t size;
    int64_t mtime;       /* as in ckpt_stat */
    const char *version; /* an ETag or a generation, which pins reads; NULL if there is none */
    ckpt_sums sums;
    bool has_all_sums;      /* `stat` would tell no more of them, nor of the proof */
    const char *error_text; /* a constant: why it can be neither read nor measured; or NULL */
    ckpt_proof proof;
} ckpt_object;

/* `object` is NULL for a folder. Both last for the call. Returns false to stop the listing. */
typedef bool ckpt_object_visitor(void *context, const char *name, const ckpt_object *object);

/* Bytes that were verified, to be stored under a key. */
typedef struct {
    const char *key;
    const char *replaces; /* the version that must be there; NULL if nothing may be */
    ckpt_source body;
    const ckpt_source *uncounted; /* the body, for reads that are no progress; may be NULL */

    /* Of the verified bytes: their three CRCs, and the CRCs of each `part_size` of them. */
    ckpt_sums sums;
    const ckpt_sums *parts;
    uint64_t part_size;
    ckpt_crc_kind preferred; /* the kind that the file's own checksums have */
    ckpt_crc_kind embedded;  /* as for ckpt_sums_identify */
    const ckpt_proof *proof; /* to keep with the object; may be NULL */

    /* Runs the steps in parallel, and returns when all have. */
    void (*in_parallel)(void *context, size_t count, void (*step)(void *, size_t), void *argument);

    /*
     * An upload in parts has a resume token, with which a later run resumes it. `keep_resume_token`
     * gets it before the first part is sent, and NULL once that upload is finished or aborted.
     */
    const char *resume_token;
    void (*keep_resume_token)(void *context, const char *resume_token);
    void *context;

    bool is_removed_first; /* the caller removes `replaces` between `stage` and `put` */
    ckpt_bytes staged; /* for `put`: what `stage` gave, whose resume token is in `resume_token` */
} ckpt_put_request;

/* An object to be copied within its store, over whatever has the new key. */
typedef struct {
    const char *from, *to;
    ckpt_object object; /* the size and the version that `from` must have */
    void (*in_parallel)(void *context, size_t count, void (*step)(void *, size_t), void *argument);
    void *context;
} ckpt_copy_request;

/* An implementation embeds this as its first member. */
typedef struct ckpt_service ckpt_service;
struct ckpt_service {
    ckpt_http *http;
    ckpt_arena arena;     /* for what lasts as long as the service */
    pthread_mutex_t lock; /* over that, and over whatever else the service learns */
    bool lists_partly;    /* so that only `stat` can tell that an object is absent */
    const char *root;     /* as reports show it, if that is not just the start of the URL */

    /* One level below `prefix`, which is "" or ends in '/'. */
    bool (*list)(ckpt_service *service, ckpt_arena *arena, const char *prefix,
                 ckpt_object_visitor *visit, void *context, ckpt_failure *failure);
    /* The same at every level: only objects, whose names may hold slashes. May be NULL. */
    bool (*list_deep)(ckpt_service *service, ckpt_arena *arena, const char *prefix,
                      ckpt_object_visitor *visit, void *context, ckpt_failure *failure);
    /* With every checksum that the service has of the whole object. */
    bool (*stat)(ckpt_service *service, ckpt_arena *arena, const char *key, ckpt_object *object,
                 ckpt_failure *failure);
    /* Exactly `size` bytes, which lie within the object. */
    bool (*read)(ckpt_service *service, ckpt_arena *arena, const char *key,
                 const ckpt_object *object, uint64_t offset, void *buffer, size_t size,
                 ckpt_failure *failure);
    /*
     * All of an object that is not empty, by a request that also tells what `stat` would, and adds
     * that to `object`. NULL if a listing tells as much.
     */
    bool (*read_whole)(ckpt_service *service, ckpt_arena *arena, const char *key,
                       ckpt_object *object, void *buffer, ckpt_failure *failure);
    /* With `root`: the key that another URL has here, or NULL if it lies elsewhere. */
    const char *(*key_of)(const ckpt_service *service, const char *url);
    /* NULL if it owns nothing beyond the members above. It follows a failed `configure` too. */
    void (*release)(ckpt_service *service);

    /* The rest are NULL for a service that is only read. */

    /* EBADMSG if the service refuses the bytes, and ESTALE if `replaces` does not hold. */
    bool (*put)(ckpt_service *service, ckpt_arena *arena, const ckpt_put_request *put_request,
                ckpt_failure *failure);
    /*
     * Sends a body that is not empty, but leaves the upload open, so that the object stays as it
     * is. With `*staged`, `put` completes the upload and does not read the body.
     */
    bool (*stage)(ckpt_service *service, ckpt_arena *arena, const ckpt_put_request *put_request,
                  ckpt_bytes *staged, ckpt_failure *failure);
    bool (*abort)(ckpt_service *service, ckpt_arena *arena, const char *key,
                  const char *resume_token, ckpt_failure *failure);
    bool (*remove)(ckpt_service *service, ckpt_arena *arena, const char *key, const char *version,
                   ckpt_failure *failure);
    /* The bytes do not pass through this machine. */
    bool (*copy)(ckpt_service *service, ckpt_arena *arena, const ckpt_copy_request *request,
                 ckpt_failure *failure);
};

typedef struct {
    ckpt_http_settings http;
    const ckpt_heap *heap;
    bool may_ask_instance; /* for credentials */
    bool writes;
    uint64_t max_spool; /* for objects that only come whole; 0 for no limit */
} ckpt_service_settings;

typedef struct {
    size_t size; /* of the implementation's struct */
    ckpt_service operations;

    /* As ckpt_service_open, for a service that has no `http` yet, and may change its settings. */
    bool (*configure)(ckpt_service *service, const char *url, ckpt_service_settings *settings,
                      const char **key, ckpt_failure *failure);
} ckpt_service_kind;

/*
 * Opens the service that `url` lies in, and sends nothing yet. `*key` points into `url`, at what
 * follows the service's root; or into the service, if it had to be unescaped. NULL with a failure.
 */
ckpt_service *ckpt_service_open(const char *url, const ckpt_service_settings *settings,
                                const char **key, ckpt_failure *failure);
void ckpt_service_free(ckpt_service *service);

/* In either of its spellings. */
bool ckpt_url_is_gcs(const char *url);

#endif
