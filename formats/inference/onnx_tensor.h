/* ONNX's TensorProto, whose data lies in the message or in a file beside the model. */
#ifndef CKPT_INFERENCE_ONNX_TENSOR_H
#define CKPT_INFERENCE_ONNX_TENSOR_H

#include "reader/format.h"

/* Set `job` and `file`; the rest starts zeroed. */
typedef struct {
    ckpt_job *job;
    ckpt_entry *file;
    ckpt_map data_files; /* by location; NULL for one that has been flagged */
    CKPT_LIST(uint64_t) shape;
    bool are_data; /* those that are read next; see ckpt_tensor */
} ckpt_onnx_tensors;

/* Declares the tensor and its extent. `owner` names it if it has no name of its own. */
void ckpt_onnx_tensor_read(ckpt_onnx_tensors *tensors, ckpt_cursor *message, ckpt_bytes owner);

#endif
