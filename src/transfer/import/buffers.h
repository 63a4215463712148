/* Memory for pieces on their way. Large buffers are few, used again, and handed out in turn. */
#ifndef CKPT_TRANSFER_IMPORT_BUFFERS_H
#define CKPT_TRANSFER_IMPORT_BUFFERS_H

#include <pthread.h>

#include "base/system.h"

/* A smaller request costs a server about as much as its bytes do. */
#define CKPT_PIECE_SIZE (8 * CKPT_MIB)

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t returned;
    uint64_t next_turn, first_waiting_turn;
    void *idle; /* each begins with a pointer to the next */
} ckpt_piece_buffers;

void ckpt_piece_buffers_init(ckpt_piece_buffers *buffers, size_t count);
void ckpt_piece_buffers_release(ckpt_piece_buffers *buffers);

/* For up to a piece. It may wait, and is NULL if memory is short. Give it back even then. */
uint8_t *ckpt_piece_buffer_take(ckpt_piece_buffers *buffers, size_t size);
void ckpt_piece_buffer_give(ckpt_piece_buffers *buffers, uint8_t *buffer, size_t size);

#endif
