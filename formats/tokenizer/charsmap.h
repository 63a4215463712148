/* A SentencePiece model's precompiled normalisation rules. */
#ifndef CKPT_TOKENIZER_CHARSMAP_H
#define CKPT_TOKENIZER_CHARSMAP_H

#include "wire/cursor.h"

/* Records a fault unless all that the cursor holds is a sound map. An empty one is sound. */
void ckpt_charsmap_check(ckpt_cursor *cursor);

#endif
