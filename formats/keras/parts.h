/* The files that a Keras model is made of, in an archive, a folder or a preset. */
#ifndef CKPT_KERAS_PARTS_H
#define CKPT_KERAS_PARTS_H

#include "reader/format.h"

/* Whether the head of the file in `folder` holds `text`. It need not be whole for that. */
bool ckpt_keras_mentions(ckpt_job *job, ckpt_entry *folder, const char *name, const char *text);

/* Whether the value is a serialised Keras object. */
bool ckpt_keras_is_object(const ckpt_json *value);

/* Whether the file is whole JSON, and yet no such object: then it is another program's. */
bool ckpt_keras_is_foreign(ckpt_job *job, ckpt_entry *file);

/* Parses a file that must hold such an object. NULL after a finding, and for NULL. */
const ckpt_json *ckpt_keras_load_object(ckpt_job *job, ckpt_entry *file);

/* Parses metadata.json, and declares the writer that it names. NULL is ignored. */
void ckpt_keras_read_metadata(ckpt_job *job, ckpt_entry *file);

/*
 * Includes a file that must exist, as `format` or, for NULL, as whatever it is. Returns the file
 * if it was read as `format` and has no error so far.
 */
ckpt_entry *ckpt_keras_include(ckpt_job *job, ckpt_entry *folder, const char *path,
                               const ckpt_format *format);

#endif
