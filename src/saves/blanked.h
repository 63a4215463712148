#ifndef CKPT_SAVES_BLANKED_H
#define CKPT_SAVES_BLANKED_H

#include "saves/saves.h"

/* Adds `zeros` to the report of a save for a blank matrix that was dense in the older save. */
ckpt_error ckpt_flag_blanked(ckpt_saves *saves, ckpt_report *report, const ckpt_save *save,
                             const ckpt_save *older);

#endif
