#include "saves/holding.h"

#include "saves/names.h"

/* Enough for the chunk of an array in a save, and too few to reach a project's own name. */
enum { MOST_FOLDERS = 3 };

static bool names_data(const char *name)
{
    return ckpt_name_is(name, CKPT_NAME_DATA) || ckpt_name_is(name, CKPT_NAME_BYPRODUCT);
}

static ckpt_holding of_file(const char *name)
{
    if (ckpt_name_is(name, CKPT_NAME_STATE) || ckpt_text_starts(name, "opt_"))
        return CKPT_HOLDS_STATE;
    if (names_data(name))
        return CKPT_HOLDS_DATA;
    bool is_model = ckpt_name_is(name, CKPT_NAME_MODEL) || ckpt_name_is(name, CKPT_NAME_SAVE) ||
                    ckpt_name_is(name, CKPT_NAME_EXTRA);
    return is_model ? CKPT_HOLDS_WEIGHTS : CKPT_HOLDS_ANYTHING;
}

/* A folder's name is chosen more freely, so one word in it says less. */
static bool lies_in_a_save(const ckpt_entry *file)
{
    const ckpt_entry *folder = file->parent;
    for (int i = 0; folder && i < MOST_FOLDERS; i++, folder = folder->parent) {
        if (ckpt_name_is_numbered_save(folder->name, false) ||
            ckpt_name_is(folder->name, CKPT_NAME_MODEL_FOLDER))
            return true;
        if (names_data(folder->name))
            break;
    }
    return false;
}

ckpt_holding ckpt_holding_by_name(const ckpt_entry *file)
{
    ckpt_holding holding = of_file(file->name);
    return !holding && lies_in_a_save(file) ? CKPT_HOLDS_WEIGHTS : holding;
}
