#include "upload/withheld.h"

#include "check/credentials.h"
#include "check/secrets.h"
#include "seal/seal.h"

/* More than this behind one link may be data that the user counts on. */
#define MOST_LEFT_BEHIND CKPT_MIB

typedef struct {
    ckpt_transfer *transfer;
    ckpt_arena *arena; /* the transfer's */
    ckpt_secrets secrets;
    ckpt_map explained; /* the addresses of parity files whose seal is known */
} withholding;

/* What the files of one record come to. */
typedef struct {
    bool has_sent;
    const char *missed;  /* the first without which the record calls the copy damaged */
    const char *private; /* the first that nobody must be able to rebuild */
} coverage;

static void obstruct(ckpt_transfer *transfer, const char *sentence)
{
    transfer->obstacle = transfer->obstacle ? transfer->obstacle : sentence;
}

static void leave_secrets(withholding *self, ckpt_survey *survey)
{
    ckpt_transfer *transfer = self->transfer;
    ckpt_entries files = {0};
    CKPT_EACH (entry, &survey->wanted)
        if (ckpt_is_file(*entry) && ckpt_inventory_find(transfer, *entry))
            (void)CKPT_PUSH(&survey->arena, &files, *entry);
    self->secrets = ckpt_secrets_find(survey, files);
    CKPT_EACH (entry, &files) {
        const ckpt_secret *secret = ckpt_secret_of(&self->secrets, *entry);
        if (secret)
            ckpt_inventory_leave(ckpt_inventory_find(transfer, *entry),
                                 secret->is_link ? "it lies outside the target" : secret->reason);
    }
    CKPT_EACH (each, &self->secrets.all)
        if ((*each)->size > MOST_LEFT_BEHIND && transfer->purpose == CKPT_PURPOSE_PUSH) {
            const char *path = ckpt_entry_path(self->arena, (*each)->entry);
            obstruct(transfer,
                     ckpt_arena_printf(
                         self->arena,
                         "%s leads out of the target, to %s of no artifact; %s sends that too, "
                         "and --exclude %s leaves it behind",
                         path, ckpt_size_text((*each)->size).text,
                         ckpt_secret_permission(self->arena, *each),
                         ckpt_shell_quote(self->arena, ckpt_glob_quote(self->arena, path))));
        }
    if (transfer->purpose != CKPT_PURPOSE_COMPARE)
        ckpt_secrets_publish(&self->secrets, survey,
                             transfer->purpose == CKPT_PURPOSE_PUSH ? "it stays behind" : NULL);
}

static bool may_be_missing(const withholding *self, const char *path)
{
    ckpt_finding finding = {CKPT_MISSING, .file = path};
    ckpt_options_grade(&self->transfer->options, &finding, path);
    return finding.is_allowed;
}

static void cover(withholding *self, coverage *sum, const ckpt_entry *file, bool is_dispensable)
{
    bool is_withheld =
        ckpt_is_marked_above(file, CKPT_MARK_EXCLUDED) || ckpt_secret_of(&self->secrets, file);
    sum->has_sent |= !is_withheld;
    if (!is_withheld || sum->missed)
        return;
    const char *path = ckpt_entry_path(self->arena, file);
    sum->private = sum->private ? sum->private : path;
    sum->missed = is_dispensable || may_be_missing(self, path) ? NULL : path;
}

/* Parity also rebuilds a file that has been deleted since. */
static void cover_deleted(withholding *self, coverage *sum, const ckpt_transfer_file *list,
                          const ckpt_seal *seal)
{
    int above = (int)(ckpt_path_name(list->name) - list->name);
    const char *folder = ckpt_entry_path(self->arena, seal->entry->parent);
    for (const ckpt_sealed_file *sealed = seal->files; sealed < seal->files + seal->file_count;
         sealed++) {
        const char *name =
            ckpt_arena_printf(self->arena, "%.*s%s", above, list->name, sealed->path);
        if (sum->private || ckpt_map_get(&self->transfer->by_name, ckpt_bytes_of(name)))
            continue;
        if (!(sealed->flags & CKPT_SEALED_DISPENSABLE) || ckpt_names_credentials(sealed->path) ||
            ckpt_options_exclude_below(&self->transfer->options, self->arena, folder, sealed->path))
            sum->private = ckpt_path_join(self->arena, folder, sealed->path);
    }
}

static ckpt_transfer_file *sent_file(withholding *self, const ckpt_entry *entry)
{
    ckpt_transfer_file *file = entry ? ckpt_inventory_find(self->transfer, entry) : NULL;
    return file && file->outcome != CKPT_OUTCOME_LEFT ? file : NULL;
}

/* The file that holds the record's list, if it is among those to be sent. */
static ckpt_transfer_file *list_of(withholding *self, const ckpt_job *record)
{
    CKPT_EACH (member, &record->members)
        if (member->role == CKPT_ROLE_INDEX && ckpt_is_file(member->entry))
            return sent_file(self, member->entry);
    return NULL;
}

static void object_to(withholding *self, const ckpt_transfer_file *list, bool is_seal,
                      const ckpt_transfer_file *parity, const coverage *sum)
{
    ckpt_arena *arena = self->arena;
    const char *pattern =
        ckpt_arena_printf(arena, "%s%s", ckpt_glob_quote(arena, list->path), is_seal ? "*" : "");
    const char *advice = ckpt_arena_printf(
        arena, "%s, or leave it behind too with --exclude %s",
        is_seal
            ? "write the seal again without that file ('ckptcheck seal' leaves out secrets, and "
              "takes --exclude)"
            : "renew the list",
        ckpt_shell_quote(arena, pattern));
    if (parity && sum->private)
        obstruct(self->transfer,
                 ckpt_arena_printf(arena,
                                   "%s stays behind, but anyone could rebuild it from %s; %s",
                                   sum->private, parity->path, advice));
    else if (sum->missed && self->transfer->purpose == CKPT_PURPOSE_PUSH)
        obstruct(self->transfer,
                 ckpt_arena_printf(arena,
                                   "%s stays behind, but %s lists it and would call the copy "
                                   "damaged; %s",
                                   sum->missed, list->path, advice));
}

static void weigh_record(withholding *self, const ckpt_job *record)
{
    ckpt_transfer_file *list = list_of(self, record), *parity = NULL;
    const ckpt_seal *seal = ckpt_seal_of(record);
    if (!list || record->expectations.count == 0)
        return;
    coverage sum = {0};
    CKPT_EACH (each, &record->expectations) {
        const ckpt_sealed_file *sealed = ckpt_sealed_by(*each);
        if (seal && sealed == &seal->parity)
            parity = sent_file(self, (*each)->file);
        else
            cover(self, &sum, (*each)->file, sealed && sealed->flags & CKPT_SEALED_DISPENSABLE);
    }
    if (!sum.has_sent && !list->is_needed) {
        ckpt_inventory_leave(list, "all that it lists stays behind");
        return;
    }
    if (parity && ckpt_map_put_number(self->arena, &self->explained, (uintptr_t)parity, NULL))
        cover_deleted(self, &sum, list, seal);
    object_to(self, list, seal != NULL, parity, &sum);
}

void ckpt_withhold(ckpt_transfer *transfer, ckpt_survey *survey)
{
    withholding self = {transfer, &transfer->arena};
    leave_secrets(&self, survey);
    CKPT_EACH (claim, &survey->records)
        weigh_record(&self, claim->record);
    /* Nothing tells whose bytes such parity holds. */
    CKPT_EACH (file, &transfer->files)
        if (ckpt_names_parity((*file)->name) &&
            !ckpt_map_get_number(&self.explained, (uintptr_t)*file))
            ckpt_inventory_leave(*file, "it is parity, and its seal does not go");
}
