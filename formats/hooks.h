/* The hooks of reader/salvage.h, which live beside their readers in salvage*.c and repoint.c. */
#ifndef CKPT_HOOKS_H
#define CKPT_HOOKS_H

#include "reader/format.h"

void ckpt_salvage_bundle(ckpt_job *job, const ckpt_subject *subject, ckpt_salvager *salvager);
void ckpt_salvage_records(ckpt_job *job, const ckpt_subject *subject, ckpt_salvager *salvager);
void ckpt_salvage_safetensors(ckpt_job *job, const ckpt_subject *subject, ckpt_salvager *salvager);
void ckpt_salvage_torch(ckpt_job *job, const ckpt_subject *subject, ckpt_salvager *salvager);

void ckpt_repoint_deepspeed(ckpt_job *job, const ckpt_subject *subject, ckpt_repointing *pointer);
void ckpt_repoint_megatron(ckpt_job *job, const ckpt_subject *subject, ckpt_repointing *pointer);
void ckpt_repoint_tensorflow(ckpt_job *job, const ckpt_subject *subject, ckpt_repointing *pointer);
const char *ckpt_read_pointer_tensorflow(ckpt_arena *arena, ckpt_bytes text);

#endif
