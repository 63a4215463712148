#include "transfer/import/buffers.h"

/* Every thread may have one of these. */
#define MOST_SMALL CKPT_MIB

void ckpt_piece_buffers_init(ckpt_piece_buffers *buffers, size_t count)
{
    *buffers = (ckpt_piece_buffers){.first_waiting_turn = count};
    pthread_mutex_init(&buffers->lock, NULL);
    pthread_cond_init(&buffers->returned, NULL);
}

static void *take_idle(ckpt_piece_buffers *buffers)
{
    void *buffer = buffers->idle;
    if (buffer)
        buffers->idle = *(void **)buffer;
    return buffer;
}

void ckpt_piece_buffers_release(ckpt_piece_buffers *buffers)
{
    while (buffers->idle)
        free(take_idle(buffers));
    pthread_cond_destroy(&buffers->returned);
    pthread_mutex_destroy(&buffers->lock);
}

uint8_t *ckpt_piece_buffer_take(ckpt_piece_buffers *buffers, size_t size)
{
    if (size <= MOST_SMALL)
        return malloc(size + 1);
    pthread_mutex_lock(&buffers->lock);
    for (uint64_t turn = buffers->next_turn++; turn >= buffers->first_waiting_turn;)
        pthread_cond_wait(&buffers->returned, &buffers->lock);
    void *buffer = take_idle(buffers);
    pthread_mutex_unlock(&buffers->lock);
    if (!buffer && (buffer = aligned_alloc(CKPT_HUGE_PAGE, CKPT_PIECE_SIZE)))
        ckpt_advise_huge_pages(buffer, CKPT_PIECE_SIZE);
    return buffer;
}

void ckpt_piece_buffer_give(ckpt_piece_buffers *buffers, uint8_t *buffer, size_t size)
{
    if (size <= MOST_SMALL) {
        free(buffer);
        return;
    }
    pthread_mutex_lock(&buffers->lock);
    if (buffer) {
        memcpy(buffer, (const void *)&buffers->idle, sizeof buffers->idle);
        buffers->idle = buffer;
    }
    buffers->first_waiting_turn++;
    pthread_cond_broadcast(&buffers->returned);
    pthread_mutex_unlock(&buffers->lock);
}
