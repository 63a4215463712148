/* The verdicts that a watch has told, kept for when it is started again under the same name. */
#ifndef CKPT_SAVES_HISTORY_H
#define CKPT_SAVES_HISTORY_H

#include "saves/saves.h"
#include "store/local/ledger.h"

typedef struct {
    ckpt_ledger *ledger; /* NULL if the watch has no name, or the user no state folder */
    const char *folder;
} ckpt_history;

ckpt_history ckpt_history_open(ckpt_arena *arena, const ckpt_options *options, const char *folder);
void ckpt_history_close(ckpt_history *history);

/* Whether the last verdict told was this one, of the save as it is. */
bool ckpt_history_has(const ckpt_history *history, const ckpt_saves *saves, const ckpt_save *save,
                      ckpt_usability verdict);
void ckpt_history_add(const ckpt_history *history, const ckpt_saves *saves, const ckpt_save *save,
                      ckpt_usability verdict);

#endif
