/*
 * Heavy pieces that cannot be cut go first, each to the part that has least. The rest is poured in
 * order over the parts up to one level, so there is at most one cut between two of them.
 */
#include "split/assign.h"

#include "engine/conclude.h"

/* A piece is heavy beyond this fraction of a share, which bounds the error of pouring. */
enum { HEAVY_FRACTION = 64 };

typedef struct {
    ckpt_arena *arena;
    uint64_t *loads;
    size_t count;
    ckpt_pieces assigned;
} dealer;

typedef struct {
    uint64_t load;
    uint32_t part;
} hand;

static uint64_t weight_of(const ckpt_piece *piece)
{
    return piece->end - piece->start;
}

static void give(dealer *self, ckpt_piece piece, uint32_t part)
{
    piece.part = part;
    self->loads[part] += weight_of(&piece);
    (void)CKPT_PUSH(self->arena, &self->assigned, piece);
}

static int compare_weights(const void *a, const void *b)
{
    const ckpt_piece *first = a;
    const ckpt_piece *second = b;
    int order = ckpt_order(weight_of(second), weight_of(first));
    order = order ? order : ckpt_order(first->artifact, second->artifact);
    order = order ? order : ckpt_order(first->member, second->member);
    return order ? order : ckpt_order(first->start, second->start);
}

static int compare_hands(const void *a, const void *b)
{
    const hand *first = a;
    const hand *second = b;
    int order = ckpt_order(first->load, second->load);
    return order ? order : ckpt_order(first->part, second->part);
}

static void sink_root(hand *heap, size_t count)
{
    hand sinking = heap[0];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && compare_hands(&heap[child + 1], &heap[child]) < 0;
        if (compare_hands(&sinking, &heap[child]) < 0)
            break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

static void assign_heavy(dealer *self, ckpt_pieces heavy)
{
    hand *heap = heavy.count ? ckpt_arena_array(self->arena, self->count, sizeof *heap) : NULL;
    if (!heap)
        return;
    for (uint32_t part = 0; part < self->count; part++)
        heap[part] = (hand){self->loads[part], part};
    qsort(heap, self->count, sizeof *heap, compare_hands);
    CKPT_SORT(&heavy, compare_weights);
    CKPT_EACH (piece, &heavy) {
        give(self, *piece, heap->part);
        heap->load = self->loads[heap->part];
        sink_root(heap, self->count);
    }
}

static uint64_t room_below(const dealer *self, uint64_t level, size_t part)
{
    return level - ckpt_min(level, self->loads[part]);
}

/* The lowest level below which the parts have room for `volume`. */
static uint64_t level_for(const dealer *self, uint64_t volume)
{
    uint64_t low = 0;
    for (uint64_t high = UINT64_MAX; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        uint64_t left = volume;
        for (size_t part = 0; left && part < self->count; part++)
            left -= ckpt_min(left, room_below(self, middle, part));
        *(left ? &low : &high) = middle + (left != 0);
    }
    return low;
}

static void pour(dealer *self, ckpt_pieces light, uint64_t volume)
{
    uint64_t level = level_for(self, volume);
    /* Both count from the first part on, so that what one part gets too much the next gets less. */
    uint64_t poured = 0;
    uint64_t brim = room_below(self, level, 0);
    uint32_t part = 0;
    CKPT_EACH (rest, &light)
        while (rest->start < rest->end) {
            uint64_t least = rest->is_divisible ? 0 : weight_of(rest) / 2;
            while (brim <= poured + least && part + 1 < self->count)
                brim += room_below(self, level, ++part);
            ckpt_piece piece = *rest;
            if (piece.is_divisible && brim > poured && brim - poured < weight_of(&piece))
                piece.end = ckpt_min(
                    piece.end, ((piece.start + brim - poured - 1) | (CKPT_PAGE_SIZE - 1)) + 1);
            give(self, piece, part);
            poured += weight_of(&piece);
            rest->start = piece.end;
        }
}

ckpt_pieces ckpt_assign(ckpt_arena *arena, ckpt_pieces pieces, uint64_t *loads, size_t count)
{
    dealer self = {arena, loads, count};
    uint64_t total = 0;
    CKPT_EACH (piece, &pieces)
        total += weight_of(piece);
    ckpt_pieces heavy = {0};
    ckpt_pieces light = {0};
    uint64_t volume = 0;
    CKPT_EACH (piece, &pieces) {
        bool is_heavy = !piece->is_divisible && weight_of(piece) > total / count / HEAVY_FRACTION;
        ckpt_pieces *pile = is_heavy ? &heavy : &light;
        (void)CKPT_PUSH(arena, pile, *piece);
        volume += is_heavy ? 0 : weight_of(piece);
    }
    assign_heavy(&self, heavy);
    if (light.count)
        pour(&self, light, volume);
    return self.assigned;
}
