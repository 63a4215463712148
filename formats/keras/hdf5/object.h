/* The groups and datasets of an HDF5 file, as a graph in scratch memory. */
#ifndef CKPT_KERAS_HDF5_OBJECT_H
#define CKPT_KERAS_HDF5_OBJECT_H

#include "keras/hdf5/header.h"

typedef struct {
    CKPT_LIST(ckpt_bytes) strings; /* none unless it holds text */
} ckpt_h5_attribute;

typedef struct {
    const char *path; /* the first that led to it, without a leading '/'; "" for the root */
    uint64_t address;
    bool is_known; /* false behind a soft or external link, and if it could not be read whole */
    bool is_dataset;
    ckpt_map children;   /* ckpt_h5_object, by name */
    ckpt_map attributes; /* ckpt_h5_attribute, by name */
} ckpt_h5_object;

/* Reads all that the root leads to, flags its faults and declares its datasets. May give NULL. */
const ckpt_h5_object *ckpt_h5_walk(ckpt_h5 *h5, uint64_t root_address);

/* What a relative path names. It stops at an object that is not known; NULL if there is none. */
const ckpt_h5_object *ckpt_h5_resolve(const ckpt_h5_object *group, ckpt_bytes path);

const ckpt_h5_attribute *ckpt_h5_attribute_of(const ckpt_h5_object *object, const char *name);

/* The one string in an attribute; empty if there is no such thing. */
ckpt_bytes ckpt_h5_text_of(const ckpt_h5_object *object, const char *name);

/* The steps of the walk, for one object. */

CKPT_MUST_USE bool ckpt_h5_read_attributes(ckpt_h5 *h5, const ckpt_h5_header *header,
                                           ckpt_h5_object *object);

/* The address is CKPT_H5_UNDEFINED unless it is a hard link. */
typedef struct {
    ckpt_bytes name;
    uint64_t address;
} ckpt_h5_link;

typedef CKPT_LIST(ckpt_h5_link) ckpt_h5_links;

/* Appends, in the object's arena. After a fault, the links that came before it are there. */
CKPT_MUST_USE bool ckpt_h5_read_links(ckpt_h5 *h5, const ckpt_h5_header *header,
                                      ckpt_h5_links *links);

CKPT_MUST_USE bool ckpt_h5_read_dataset(ckpt_h5 *h5, const ckpt_h5_header *header,
                                        const ckpt_h5_object *object);

#endif
