#include "common/pickle_signs.h"

#include "base/text.h"
#include "wire/pickle.h"

bool ckpt_has_pickle_name(const char *name)
{
    return ckpt_text_ends(name, ".pkl") || ckpt_text_ends(name, ".pickle") ||
           ckpt_text_ends(name, ".joblib");
}

bool ckpt_begins_as_pickle(ckpt_bytes head)
{
    /* How a dict, a list or an object begins in protocols 0 and 1, which Python 2 chose itself. */
    static const char *const openings[] = {
        "(dp", "(lp", "}q", "]q", "ccopy_reg\n", "ccollections\n", "cnumpy."};
    for (size_t i = 0; i < CKPT_COUNT(openings); i++)
        if (ckpt_bytes_starts(head, ckpt_bytes_of(openings[i])))
            return true;
    return ckpt_pickle_has_magic(head);
}

bool ckpt_shows_pickled_model(ckpt_bytes head)
{
    static const char *const modules[] = {"joblib.numpy_pickle", "sklearn.", "xgboost.",
                                          "lightgbm."};
    for (size_t i = 0; ckpt_pickle_has_magic(head) && i < CKPT_COUNT(modules); i++)
        if (ckpt_bytes_contain(head, modules[i]))
            return true;
    return false;
}
