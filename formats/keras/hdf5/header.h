/* Object headers: the list of messages that makes something a group, a dataset or a named type. */
#ifndef CKPT_KERAS_HDF5_HEADER_H
#define CKPT_KERAS_HDF5_HEADER_H

#include "keras/hdf5/file.h"

typedef enum {
    CKPT_H5_NIL = 0,
    CKPT_H5_DATASPACE = 1,
    CKPT_H5_LINK_INFO = 2,
    CKPT_H5_DATATYPE = 3,
    CKPT_H5_LINK = 6,
    CKPT_H5_EXTERNAL_FILES = 7,
    CKPT_H5_LAYOUT = 8,
    CKPT_H5_FILTERS = 11,
    CKPT_H5_ATTRIBUTE = 12,
    CKPT_H5_CONTINUATION = 16,
    CKPT_H5_SYMBOL_TABLE = 17,
    CKPT_H5_DRIVER_INFO = 20,
    CKPT_H5_ATTRIBUTE_INFO = 21,
    CKPT_H5_CACHE_IMAGE = 24,
} ckpt_h5_message_type;

typedef struct {
    uint16_t type;
    bool is_shared; /* the body only says where the message is */
    ckpt_cursor body;
} ckpt_h5_message;

/* In the object's arena, without filler. */
typedef struct {
    ckpt_h5_message *items;
    size_t count, capacity;
    bool is_checksummed;
} ckpt_h5_header;

CKPT_MUST_USE bool ckpt_h5_read_header(ckpt_h5 *h5, uint64_t address, ckpt_h5_header *header);

/* The first message of that type, or NULL. */
const ckpt_h5_message *ckpt_h5_find_message(const ckpt_h5_header *header,
                                            ckpt_h5_message_type type);

/* Whether a message's version lies between 1 and `newest`. `name` has its article. */
CKPT_MUST_USE bool ckpt_h5_knows_version(ckpt_h5 *h5, const ckpt_cursor *body, const char *name,
                                         unsigned version, unsigned newest);

/* Reads the version with which most messages begin, and tests it likewise. */
CKPT_MUST_USE bool ckpt_h5_read_version(ckpt_h5 *h5, ckpt_cursor *body, const char *name,
                                        unsigned newest, uint8_t *version);

/* Returns false, for a message that lies in the file's table of shared messages. */
bool ckpt_h5_skip_shared(ckpt_h5 *h5, const ckpt_cursor *body);

#endif
