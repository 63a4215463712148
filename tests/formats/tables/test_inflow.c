#include "formats/data/pack.h"
#include "tables/inflow.h"

SUITE(inflow);

Test(inflow, gives_the_same_bytes_however_they_arrive)
{
    ckpt_bytes whole = noise(200000), rest = whole;
    ckpt_inflow flow = {test_arena()};
    while (flow.offset < whole.size) {
        ckpt_bytes ahead = ckpt_bytes_after(whole, flow.offset), seen;
        size_t size = ckpt_min(1 + random_below(300), ahead.size);
        while (!ckpt_inflow_peek(&flow, size, &seen)) {
            ckpt_bytes piece = ckpt_bytes_first(rest, 1 + random_below(200));
            REQUIRE(piece.size, "bytes were lost");
            ckpt_inflow_give(&flow, ckpt_arena_copy(test_arena(), piece));
            rest = ckpt_bytes_after(rest, piece.size);
        }
        size_t wanted = random_below(size + 1);
        REQUIRE(
            seen.size >= size && ckpt_bytes_starts(ahead, seen) &&
                ckpt_bytes_equal(ckpt_inflow_take(&flow, wanted), ckpt_bytes_first(ahead, wanted)),
            "wrong bytes near %" PRIu64, flow.offset);
    }
}
