#include "store/local/ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/text.h"
#include "digest/crc.h"
#include "store/local/ledger_log.h"
#include "store/local/state.h"

enum {
    MOST_SCOPES = 8,
    SLACK = 16,     /* of entries and of logs, before it is worth tidying up */
    SWEEP_SHARE = 4 /* so many logs are looked at for each that is made */
};

/* The entries of one name, the oldest first. */
typedef ckpt_log_entries history;

/* One log, in memory. */
typedef struct {
    const char *folder, *path;
    CKPT_LIST(history) names;
    ckpt_map by_name; /* indexes in `names` */
    bool exists;
} page;

struct ckpt_ledger {
    ckpt_arena arena;
    const char *home, *book;
    int home_error; /* of the last look at it */
    size_t log_count, unswept_count;

    pthread_mutex_t lock;
    ckpt_arena cache;
    ckpt_map pages; /* by folder */
    size_t loaded_count, added_count;
};

ckpt_ledger *ckpt_ledger_open(const char *book, const char *const *targets, size_t target_count,
                              const char **reason)
{
    ckpt_ledger *ledger = calloc(1, sizeof *ledger);
    *reason = "there is not enough memory";
    if (!ledger)
        return NULL;
    ckpt_arena_init(&ledger->arena, NULL, CKPT_UNKNOWN);
    ckpt_arena_init(&ledger->cache, NULL, CKPT_UNKNOWN);
    pthread_mutex_init(&ledger->lock, NULL);
    ledger->book = ckpt_arena_string(&ledger->arena, book);
    ledger->home = ckpt_state_folder(&ledger->arena, "receipts");
    if (ledger->arena.state == CKPT_ARENA_OK)
        *reason = ledger->home ? NULL : "you have no home folder";
    for (size_t i = 0; !*reason && i < target_count; i++)
        if (ckpt_state_folder_lies_in(ledger->home, targets[i]))
            *reason = "the state folder lies in a target, which is only read";
    if (*reason) {
        ckpt_ledger_close(ledger);
        return NULL;
    }
    ledger->home_error = ckpt_state_folder_test(ledger->home);
    return ledger;
}

void ckpt_ledger_close(ckpt_ledger *ledger)
{
    if (!ledger)
        return;
    pthread_mutex_destroy(&ledger->lock);
    ckpt_arena_release(&ledger->cache);
    ckpt_arena_release(&ledger->arena);
    free(ledger);
}

const char *ckpt_ledger_path(const ckpt_ledger *ledger)
{
    return ledger->home;
}

static const char *path_of(const ckpt_ledger *ledger, ckpt_arena *arena, const char *folder)
{
    return ckpt_arena_printf(arena, "%s/%s-1-%016" PRIx64, ledger->home, ledger->book,
                             ckpt_crc64_update(0, ckpt_bytes_of(folder)));
}

static void enter(ckpt_arena *arena, page *self, ckpt_log_entry entry)
{
    bool is_new = false;
    ckpt_map_value *index = ckpt_map_put(arena, &self->by_name, ckpt_bytes_of(entry.name), &is_new);
    if (is_new)
        index->number = CKPT_PUSH(arena, &self->names, (history){0}) ? self->names.count : 0;
    if (!index || !index->number)
        return;
    history *all = &self->names.items[index->number - 1];
    size_t kept = 0;
    for (size_t i = all->count == MOST_SCOPES; entry.body.size && i < all->count; i++)
        if (all->items[i].scope != entry.scope)
            all->items[kept++] = all->items[i];
    all->count = kept;
    if (entry.body.size)
        (void)CKPT_PUSH(arena, all, entry);
}

static bool is_anchored(ckpt_arena *arena, const ckpt_ledger_key *key, const char *anchor)
{
    struct stat status;
    if (key->has)
        return key->has(key->context, anchor);
    return key->folder[0] != '/' ||
           lstat(ckpt_path_join(arena, key->folder, anchor), &status) == 0 || errno != ENOENT;
}

static void compact(ckpt_ledger *ledger, const page *self, const ckpt_ledger_key *key)
{
    ckpt_arena scratch;
    ckpt_arena_init_child(&scratch, &ledger->cache);
    ckpt_log_entries live = {0};
    CKPT_EACH (all, &self->names)
        CKPT_EACH (entry, all)
            if (is_anchored(&scratch, key, entry->anchor))
                (void)CKPT_PUSH(&scratch, &live, *entry);
    if (ledger->cache.state == CKPT_ARENA_OK)
        (void)ckpt_log_write(&scratch, self->path, self->folder, live);
    ckpt_arena_release(&scratch);
}

static void load(ckpt_ledger *ledger, page *self, const ckpt_ledger_key *key)
{
    ckpt_log log = ckpt_log_read(&ledger->cache, self->path);
    self->exists = ckpt_text_is(log.header.folder, self->folder);
    if (!self->exists)
        return;
    /* What follows the garbled place may have revoked any entry before it. */
    if (log.is_garbled)
        log.entries.count = 0;
    CKPT_EACH (entry, &log.entries)
        enter(&ledger->cache, self, *entry);
    ledger->loaded_count += log.entries.count;
    if (log.is_garbled || log.entries.count > 2 * log.header.entry_count + SLACK)
        compact(ledger, self, key);
}

/* NULL if memory is short. With the lock held. */
static page *page_of(ckpt_ledger *ledger, const ckpt_ledger_key *key)
{
    ckpt_arena *cache = &ledger->cache;
    /* A watch runs for months, and its logs are tidied only when they are loaded. */
    if (ledger->added_count > ledger->loaded_count + SLACK) {
        ckpt_arena_release(cache);
        ledger->pages = (ckpt_map){0};
        ledger->loaded_count = ledger->added_count = 0;
    }
    page *self = ckpt_map_find(&ledger->pages, ckpt_bytes_of(key->folder));
    if (!self && (self = CKPT_NEW(cache, page))) {
        *self = (page){ckpt_arena_string(cache, key->folder), path_of(ledger, cache, key->folder)};
        ckpt_map_value *slot =
            ckpt_map_put(cache, &ledger->pages, ckpt_bytes_of(self->folder), NULL);
        if (slot)
            slot->pointer = self;
        if (!ledger->home_error)
            load(ledger, self, key);
        ledger->added_count += !self->exists;
    }
    return cache->state == CKPT_ARENA_OK ? self : NULL;
}

ckpt_bytes ckpt_ledger_get(ckpt_ledger *ledger, const ckpt_ledger_key *key, ckpt_arena *arena)
{
    ckpt_bytes body = {0};
    pthread_mutex_lock(&ledger->lock);
    const page *self = page_of(ledger, key);
    const ckpt_map_value *index =
        self ? ckpt_map_get(&self->by_name, ckpt_bytes_of(key->name)) : NULL;
    history all = index && self->names.items ? self->names.items[index->number - 1] : (history){0};
    CKPT_EACH (entry, &all)
        if (entry->scope == key->scope)
            body = ckpt_arena_copy(arena, entry->body);
    pthread_mutex_unlock(&ledger->lock);
    return body;
}

static int create(ckpt_ledger *ledger, ckpt_arena *scratch, page *self, ckpt_log_entry entry)
{
    if ((ledger->home_error = ckpt_state_folder_make(ledger->home)))
        return ledger->home_error;
    int error = ckpt_log_write(scratch, self->path, self->folder, (ckpt_log_entries){&entry, 1});
    self->exists = !error;
    if (!error && ++ledger->unswept_count > ledger->log_count / SLACK) {
        ledger->log_count = ckpt_logs_sweep(ledger->home, self->folder,
                                            SLACK + SWEEP_SHARE * ledger->unswept_count);
        ledger->unswept_count = 0;
    }
    return error;
}

/* Another run may have made the log since it was looked for. One that is garbled stays so. */
static int add(ckpt_ledger *ledger, ckpt_arena *scratch, page *self, ckpt_log_entry entry)
{
    if (ledger->home_error)
        ledger->home_error = ckpt_state_folder_test(ledger->home);
    if (!self->exists && !ledger->home_error)
        self->exists = ckpt_text_is(ckpt_log_read(scratch, self->path).header.folder, self->folder);
    int error = self->exists ? ckpt_log_append(scratch, self->path, entry) : ENOENT;
    return error == ENOENT ? create(ledger, scratch, self, entry) : error;
}

int ckpt_ledger_put(ckpt_ledger *ledger, const ckpt_ledger_key *key, ckpt_bytes body)
{
    ckpt_arena *cache = &ledger->cache, scratch;
    ckpt_arena_init(&scratch, NULL, CKPT_UNKNOWN);
    pthread_mutex_lock(&ledger->lock);
    page *self = page_of(ledger, key);
    ckpt_log_entry entry = {ckpt_arena_string(cache, key->name),
                            ckpt_arena_string(cache, key->anchor), key->scope,
                            ckpt_arena_copy(cache, body)};
    int error = ENOMEM;
    if (self && cache->state == CKPT_ARENA_OK) {
        error = add(ledger, &scratch, self, entry);
        enter(cache, self, entry);
        ledger->added_count++;
    }
    pthread_mutex_unlock(&ledger->lock);
    ckpt_arena_release(&scratch);
    return error;
}

void ckpt_ledger_revoke(ckpt_ledger *ledger, const char *folder, const char *name)
{
    ckpt_arena scratch;
    ckpt_arena_init(&scratch, NULL, CKPT_UNKNOWN);
    if (!ledger->home_error)
        (void)ckpt_log_append(&scratch, path_of(ledger, &scratch, folder),
                              (ckpt_log_entry){name, ""});
    ckpt_arena_release(&scratch);
}
