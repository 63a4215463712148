/*
 * What model.save(zipped=False) writes, and what Keras uploads to the Hub: the members of a .keras
 * file in a folder. Nothing has a checksum, and nothing lists the assets.
 */
#include "formats.h"
#include "keras/names.h"
#include "keras/parts.h"

/* Any two of the three files identify the folder, so that damage to the third shows. */
static ckpt_bid bid(ckpt_job *job, ckpt_entry *folder)
{
    ckpt_entry *config = ckpt_child(job, folder, CKPT_KERAS_CONFIG);
    bool has_weights = ckpt_child(job, folder, CKPT_KERAS_WEIGHTS) != NULL;
    if (!config && !has_weights)
        return (ckpt_bid){CKPT_BID_NONE};
    bool has_metadata =
        ckpt_keras_mentions(job, folder, CKPT_KERAS_METADATA, "\"keras_version\"") &&
        ckpt_keras_mentions(job, folder, CKPT_KERAS_METADATA, "\"date_saved\"");
    if (!has_metadata &&
        !(has_weights && ckpt_keras_mentions(job, folder, CKPT_KERAS_CONFIG, "\"class_name\"")))
        return (ckpt_bid){CKPT_BID_NONE};
    return (ckpt_bid){ckpt_keras_is_foreign(job, config) ? CKPT_BID_NONE : CKPT_BID_MAGIC};
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_entry *folder = subject->entry;
    ckpt_declare_save(job, NULL);
    if (ckpt_child(job, folder, CKPT_KERAS_METADATA))
        ckpt_keras_read_metadata(job,
                                 ckpt_require(job, folder, CKPT_KERAS_METADATA, CKPT_ROLE_INDEX));
    ckpt_keras_load_object(job, ckpt_require(job, folder, CKPT_KERAS_CONFIG, CKPT_ROLE_INDEX));

    if (!ckpt_child(job, folder, CKPT_KERAS_WEIGHTS) &&
        ckpt_child(job, folder, CKPT_KERAS_NPZ_WEIGHTS))
        ckpt_keras_include(job, folder, CKPT_KERAS_NPZ_WEIGHTS, NULL);
    else
        ckpt_keras_include(job, folder, CKPT_KERAS_WEIGHTS, &ckpt_format_hdf5);
    ckpt_entry *assets = ckpt_child(job, folder, CKPT_KERAS_ASSETS);
    if (ckpt_is_folder(assets))
        ckpt_take_tree(job, assets, CKPT_ROLE_INDEX);
}

const ckpt_format ckpt_format_keras_folder = {
    .name = "keras-folder",
    .title = "Keras model folder",
    .stage = CKPT_STAGE_FOLDER,
    .bid = bid,
    .describe = describe,
};
