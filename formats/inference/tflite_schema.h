/* The tables of a TFLite model: tensorflow/compiler/mlir/lite/schema/schema.fbs. */
#ifndef CKPT_INFERENCE_TFLITE_SCHEMA_H
#define CKPT_INFERENCE_TFLITE_SCHEMA_H

#include "wire/flatbuffer.h"

extern const ckpt_flat_field ckpt_tflite_model[];

#endif
