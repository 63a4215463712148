#include "saves/history.h"

#include "store/remote/remote.h"
#include "wire/fields.h"

typedef struct {
    ckpt_usability verdict;
    uint64_t size, stamp, other_stamp, touch_stamp;
    int64_t mtime;
} telling;

typedef struct {
    const ckpt_saves *saves;
    ckpt_arena arena;
    ckpt_map names; /* of the saves, once they are asked for */
} lookup;

ckpt_history ckpt_history_open(ckpt_arena *arena, const ckpt_options *options, const char *folder)
{
    const ckpt_strings *words = &options->rules[CKPT_RULE_WATCH_NAME];
    uint64_t name = 0;
    CKPT_EACH (word, words)
        name = ckpt_crc64_update(name, (ckpt_bytes){(const uint8_t *)*word, strlen(*word) + 1});
    char resolved[PATH_MAX];
    const char *reason, *book = ckpt_arena_printf(arena, "told-%016" PRIx64, name);
    const char *place = ckpt_is_url(folder)
                            ? ckpt_path_trim(arena, ckpt_target_shown(arena, folder))
                            : ckpt_arena_string(arena, realpath(folder, resolved));
    bool is_kept = words->count && place && arena->state == CKPT_ARENA_OK;
    return (ckpt_history){is_kept ? ckpt_ledger_open(book, &folder, 1, &reason) : NULL, place};
}

void ckpt_history_close(ckpt_history *history)
{
    ckpt_ledger_close(history->ledger);
    history->ledger = NULL;
}

static void telling_fields(ckpt_fields *fields, telling *told)
{
    CKPT_FIELD(fields, told->verdict, CKPT_UNDECIDED);
    CKPT_FIELD(fields, told->size, UINT64_MAX);
    CKPT_FIELD(fields, told->stamp, UINT64_MAX);
    CKPT_FIELD(fields, told->other_stamp, UINT64_MAX);
    CKPT_FIELD(fields, told->touch_stamp, UINT64_MAX);
    CKPT_FIELD(fields, told->mtime, UINT64_MAX);
}

static const char *name_of(const ckpt_saves *saves, const ckpt_save *save)
{
    const char *name = ckpt_path_below(saves->groups.folder, save->path);
    return name ? name : ".";
}

static bool has_save(void *context, const char *name)
{
    lookup *work = context;
    if (work->names.count == 0)
        CKPT_EACH (save, &work->saves->list)
            ckpt_map_put(&work->arena, &work->names, ckpt_bytes_of(name_of(work->saves, save)),
                         NULL);
    return work->arena.state != CKPT_ARENA_OK || ckpt_map_get(&work->names, ckpt_bytes_of(name));
}

static ckpt_ledger_key begin_lookup(lookup *work, const ckpt_history *history,
                                    const ckpt_saves *saves, const ckpt_save *save)
{
    *work = (lookup){saves};
    ckpt_arena_init(&work->arena, NULL, CKPT_UNKNOWN);
    const char *name = name_of(saves, save);
    return (ckpt_ledger_key){history->folder, name, 0, name, has_save, work};
}

/* A stamp holds inode numbers, which a mount may deal out anew; the ctimes then show the same. */
static bool is_as_told(const telling *told, const ckpt_save *save)
{
    if (save->touch_stamp && told->touch_stamp == save->touch_stamp && told->size == save->size &&
        told->mtime == save->mtime)
        return true;
    return told->stamp == save->stamp &&
           (told->verdict == CKPT_USABLE || told->other_stamp == save->other_stamp);
}

bool ckpt_history_has(const ckpt_history *history, const ckpt_saves *saves, const ckpt_save *save,
                      ckpt_usability verdict)
{
    if (!history->ledger)
        return false;
    lookup work;
    ckpt_ledger_key key = begin_lookup(&work, history, saves, save);
    ckpt_fields fields =
        ckpt_fields_to_read(&work.arena, ckpt_ledger_get(history->ledger, &key, &work.arena));
    telling told = {0};
    telling_fields(&fields, &told);
    bool has = ckpt_fields_end(&fields) && told.verdict == verdict && is_as_told(&told, save);
    ckpt_arena_release(&work.arena);
    return has;
}

void ckpt_history_add(const ckpt_history *history, const ckpt_saves *saves, const ckpt_save *save,
                      ckpt_usability verdict)
{
    if (!history->ledger)
        return;
    lookup work;
    ckpt_ledger_key key = begin_lookup(&work, history, saves, save);
    ckpt_fields fields = {&work.arena};
    telling_fields(&fields, &(telling){verdict, save->size, save->stamp, save->other_stamp,
                                       save->touch_stamp, save->mtime});
    if (ckpt_fields_end(&fields))
        (void)ckpt_ledger_put(history->ledger, &key, ckpt_buffer_bytes(&fields.written));
    ckpt_arena_release(&work.arena);
}
