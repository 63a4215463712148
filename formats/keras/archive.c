/*
 * The .keras file of Keras 2.13 and later, as keras/src/saving/saving_lib.py writes it: a zip of
 * metadata.json, config.json, model.weights.h5 and any assets, all stored without compression.
 *
 * Each member's CRC-32 covers it, though Keras does not test that of stored weights. Whether the
 * weights fit the architecture cannot be told without building the model.
 */
#include "common/zip_members.h"
#include "formats.h"
#include "keras/names.h"
#include "keras/parts.h"

static ckpt_bid bid(ckpt_job *job, ckpt_entry *entry)
{
    bool is_promised = ckpt_text_ends(entry->name, ".keras");
    if (!ckpt_zip_has_magic(job, entry))
        return (ckpt_bid){is_promised ? CKPT_BID_NAME : CKPT_BID_NONE};
    if (ckpt_text_is(ckpt_zip_first_name(job, entry), CKPT_KERAS_METADATA) &&
        ckpt_bytes_contain(ckpt_head(job, entry), "{\"keras_version\": "))
        return (ckpt_bid){CKPT_BID_MAGIC};
    return (ckpt_bid){is_promised ? CKPT_BID_LIKELY : CKPT_BID_NONE};
}

static ckpt_finding *flag_absent(ckpt_job *job, const ckpt_zip *zip, const char *name,
                                 const char *explanation)
{
    return ckpt_flag(job, CKPT_MISSING, ckpt_item(ckpt_in(zip->file), name),
                     "the archive has no such member%s", explanation);
}

static void describe_documents(ckpt_job *job, const ckpt_zip *zip)
{
    const ckpt_zip_member *metadata = ckpt_zip_find(zip, CKPT_KERAS_METADATA);
    const ckpt_zip_member *config = ckpt_zip_find(zip, CKPT_KERAS_CONFIG);
    if (metadata)
        ckpt_keras_read_metadata(job, ckpt_zip_entry(job, zip, metadata));
    else
        ckpt_lower(flag_absent(job, zip, CKPT_KERAS_METADATA, ", but Keras does not read it"),
                   CKPT_NOTE);
    if (config) /* json.loads gets it as bytes, and then skips a byte order mark */
        ckpt_keras_load_object(job, ckpt_without_bom(job, ckpt_zip_entry(job, zip, config)));
    else
        flag_absent(job, zip, CKPT_KERAS_CONFIG, "");
}

static void describe_weights(ckpt_job *job, const ckpt_zip *zip)
{
    const ckpt_zip_member *weights = ckpt_zip_find(zip, CKPT_KERAS_WEIGHTS);
    if (!weights) {
        if (!ckpt_zip_find(zip, CKPT_KERAS_NPZ_WEIGHTS))
            flag_absent(job, zip, CKPT_KERAS_WEIGHTS,
                        ", as happens when saving raises an exception");
        return;
    }
    /* HDF5 is read at random, so a deflated member has to be held in memory. */
    if (weights->method != CKPT_ZIP_STORED &&
        weights->size > ckpt_arena_largest_piece(ckpt_lasting(job))) {
        ckpt_flag(job, CKPT_LIMIT, ckpt_item(ckpt_in(zip->file), weights->name),
                  "it is compressed and would fill over a quarter of --max-memory, so only its "
                  "CRC-32 is checked");
        return;
    }
    ckpt_entry *file = ckpt_zip_entry(job, zip, weights);
    if (file)
        ckpt_include_as(job, file, &ckpt_format_hdf5);
}

static void describe(ckpt_job *job, const ckpt_subject *subject)
{
    ckpt_take(job, subject->entry, CKPT_ROLE_DATA);
    ckpt_declare_save(job, NULL);
    ckpt_zip zip;
    if (!ckpt_zip_open(job, subject->entry, CKPT_ZIP_MAY_SHIFT, &zip))
        return;
    describe_documents(job, &zip);
    describe_weights(job, &zip);
    ckpt_zip_add_rest(job, &zip);
}

const ckpt_format ckpt_format_keras = {
    .name = "keras",
    .title = "Keras model",
    .stage = CKPT_STAGE_FILE,
    .bid = bid,
    .describe = describe,
};
