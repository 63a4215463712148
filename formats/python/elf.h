/* How long an ELF file says that it is, which tells a cut library from a stripped one. */
#ifndef CKPT_PYTHON_ELF_H
#define CKPT_PYTHON_ELF_H

#include "reader/format.h"

/* Where its last table, segment or section ends; 0 if the file does not begin as ELF. */
uint64_t ckpt_elf_end(ckpt_job *job, ckpt_entry *file);

/* The finding for a file that ends before `end`. */
ckpt_finding *ckpt_elf_flag_cut(ckpt_job *job, ckpt_entry *file, uint64_t end);

#endif
