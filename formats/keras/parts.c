#include "keras/parts.h"

bool ckpt_keras_mentions(ckpt_job *job, ckpt_entry *folder, const char *name, const char *text)
{
    ckpt_entry *file = ckpt_child(job, folder, name);
    return ckpt_is_file(file) && ckpt_bytes_contain(ckpt_head(job, file), text);
}

bool ckpt_keras_is_object(const ckpt_json *value)
{
    return ckpt_json_string_at(value, "class_name") && ckpt_json_member(value, "config");
}

bool ckpt_keras_is_foreign(ckpt_job *job, ckpt_entry *file)
{
    if (!ckpt_is_file(file))
        return false;
    const ckpt_json *value = ckpt_peek_json(job, file);
    return value && !ckpt_keras_is_object(value);
}

const ckpt_json *ckpt_keras_load_object(ckpt_job *job, ckpt_entry *file)
{
    const ckpt_json *value = file ? ckpt_load_json(job, file) : NULL;
    if (!value || ckpt_keras_is_object(value))
        return value;
    ckpt_flag(job, CKPT_MALFORMED, ckpt_at(file, value->offset),
              "expected a Keras object with \"class_name\" and \"config\", found other JSON");
    return NULL;
}

void ckpt_keras_read_metadata(ckpt_job *job, ckpt_entry *file)
{
    static const struct {
        const char *key, *product;
    } writers[] = {{"keras_hub_version", "KerasHub"},
                   {"keras_nlp_version", "KerasNLP"},
                   {"keras_cv_version", "KerasCV"},
                   {"keras_version", "Keras"}};
    const ckpt_json *metadata = file ? ckpt_load_json(job, file) : NULL;
    for (size_t i = 0; i < CKPT_COUNT(writers); i++) {
        const char *version = ckpt_json_string_at(metadata, writers[i].key);
        if (version) {
            ckpt_declare_writer(job, "%s %s", writers[i].product, version);
            return;
        }
    }
}

ckpt_entry *ckpt_keras_include(ckpt_job *job, ckpt_entry *folder, const char *path,
                               const ckpt_format *format)
{
    ckpt_entry *file = ckpt_child(job, folder, path);
    if (!ckpt_is_file(file)) {
        ckpt_require(job, folder, path, CKPT_ROLE_DATA); /* which says what is there instead */
        return NULL;
    }
    const ckpt_format *reader =
        format ? ckpt_include_as(job, file, format) : ckpt_include(job, file);
    return reader && reader == format && !ckpt_error_count(job, file) ? file : NULL;
}
