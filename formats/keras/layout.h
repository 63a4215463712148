/* What Keras keeps in an HDF5 file, beyond what HDF5 itself demands. */
#ifndef CKPT_KERAS_LAYOUT_H
#define CKPT_KERAS_LAYOUT_H

#include "keras/hdf5/object.h"

/* Whether the name, or the links and attributes of the root, are those of Keras weights. */
bool ckpt_keras_wrote(const ckpt_entry *file, const ckpt_h5_object *root);

/* Declares the title and the writer. */
void ckpt_keras_declare(ckpt_job *job, const ckpt_h5_object *root);

/* Flags what a sound file promises and lacks. */
void ckpt_keras_check_layout(ckpt_h5 *h5, const ckpt_h5_object *root);

#endif
