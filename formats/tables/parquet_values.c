/* The encodings are in apache/parquet-format, Encodings.md. No value is actually decoded. */
#include "tables/parquet_values.h"

enum {
    PLAIN_DICTIONARY = 2,
    DELTA_BINARY_PACKED = 5,
    DELTA_LENGTH_BYTE_ARRAY,
    DELTA_BYTE_ARRAY,
    RLE_DICTIONARY,
    BYTE_STREAM_SPLIT,
};

enum { WIDEST = 32, WORD_BITS = 56 /* that a load of 8 bytes has, from any bit on */ };

#define TOO_FEW "a page holds fewer values than it declares"

/* A pass over numbers of `width` bits that counts those from each of two thresholds on. */
typedef struct {
    unsigned width;
    uint64_t thresholds[2], counts[2];
    uint64_t first; /* the first number */
} census;

static uint64_t bits_at(ckpt_bytes bytes, uint64_t bit)
{
    ckpt_bytes rest = ckpt_bytes_after(bytes, bit / 8);
    if (rest.size >= sizeof(uint64_t))
        return ckpt_load_u64le(rest.data) >> bit % 8;
    uint64_t word = 0;
    for (size_t i = 0; i < rest.size; i++)
        word |= (uint64_t)rest.data[i] << 8 * i;
    return word >> bit % 8;
}

static uint64_t low_bits(uint64_t count)
{
    return (UINT64_C(1) << count) - 1;
}

/* Every other number of a word has room above it, into which adding the complement carries. */
static uint64_t count_packed(ckpt_bytes bytes, unsigned width, uint64_t count, uint64_t threshold)
{
    if (threshold == 0 || threshold > low_bits(width))
        return threshold ? 0 : count;
    uint64_t step = (uint64_t)(WORD_BITS / width) * width, lanes = 0, found = 0;
    for (uint64_t bit = 0; bit < step; bit += 2 * (uint64_t)width)
        lanes |= UINT64_C(1) << bit;
    uint64_t mask = lanes * low_bits(width), carries = lanes << width;
    uint64_t complement = lanes * (low_bits(width) + 1 - threshold);
    for (uint64_t bit = 0, end = count * width; bit < end; bit += step) {
        uint64_t word = bits_at(bytes, bit) & low_bits(ckpt_min(step, end - bit));
        uint64_t even = ((word & mask) + complement) & carries;
        uint64_t odd = ((word >> width & mask) + complement) & carries;
        if (even | odd)
            found += __builtin_popcountll(even | odd >> 1);
    }
    return found;
}

/* Reads `count` numbers in runs that are either repeated or packed. False if there are fewer. */
static bool take_census(census *all, ckpt_bytes bytes, uint64_t count)
{
    ckpt_cursor cursor = ckpt_cursor_over(bytes, 0, &(ckpt_fault){0});
    for (uint64_t left = count, header; left;) {
        if (!ckpt_cursor_varint(&cursor, &header) || header > UINT32_MAX)
            return false;
        bool is_packed = header & 1;
        uint64_t length = ckpt_min(left, header >> 1 << (is_packed ? 3 : 0));
        ckpt_bytes run;
        if (!ckpt_cursor_take(&cursor, ((is_packed ? length : 1) * all->width + 7) / 8, &run))
            return false;
        run.size += ckpt_cursor_left(&cursor); /* so that whole words can be loaded */
        uint64_t first =
            bits_at(run, 0) & low_bits(is_packed ? all->width : (all->width + 7) & ~7U);
        all->first = left == count ? first : all->first;
        for (size_t i = 0; i < CKPT_COUNT(all->counts); i++)
            all->counts[i] += is_packed ? count_packed(run, all->width, length, all->thresholds[i])
                                        : length * (first >= all->thresholds[i]);
        left -= length;
    }
    return true;
}

/* Counts the levels from `threshold` on. False if they are too few, or one is above `max`. */
static bool count_levels(census *all, ckpt_bytes bytes, uint64_t count, unsigned max,
                         unsigned threshold)
{
    *all = (census){WIDEST - __builtin_clz(max), {threshold, max + 1}};
    return take_census(all, bytes, count) && all->counts[1] == 0;
}

static bool take_counted(ckpt_bytes *rest, ckpt_bytes *taken)
{
    if (rest->size < sizeof(uint32_t) ||
        ckpt_load_u32le(rest->data) > rest->size - sizeof(uint32_t))
        return false;
    *taken = (ckpt_bytes){rest->data + sizeof(uint32_t), ckpt_load_u32le(rest->data)};
    *rest = (ckpt_bytes){taken->data + taken->size, rest->size - sizeof(uint32_t) - taken->size};
    return true;
}

const char *ckpt_parquet_split_levels(const ckpt_parquet_column *column, ckpt_parquet_page *page)
{
    bool fits = (!column->max_repetition || take_counted(&page->values, &page->repetitions)) &&
                (!column->max_definition || take_counted(&page->values, &page->definitions));
    return fits ? NULL : "the levels of a page run past its end";
}

/* Zeros read as empty strings, so loaders go on with wrong ones and leave the true ones unread. */
static const char *check_plain(const ckpt_parquet_column *column, ckpt_bytes bytes, uint64_t count)
{
    if (column->type == CKPT_PARQUET_BOOLEAN)
        return bytes.size < (count + 7) / 8 ? TOO_FEW : NULL;
    if (column->type != CKPT_PARQUET_BYTE_ARRAY)
        return bytes.size < count * column->value_size ? TOO_FEW : NULL;
    for (ckpt_bytes value; count; count--)
        if (!take_counted(&bytes, &value))
            return "a string runs past the end of its page";
    return ckpt_bytes_all_zero(bytes) ? NULL : "the strings of a page end before its data does";
}

static const char *check_indexes(uint64_t dictionary_size, ckpt_bytes bytes, uint64_t count)
{
    if (dictionary_size == CKPT_UNKNOWN)
        return "a page refers to a dictionary, but none precedes it";
    census all = {bytes.size ? bytes.data[0] : 0, {dictionary_size}};
    if (all.width > WIDEST || !take_census(&all, ckpt_bytes_after(bytes, 1), count))
        return TOO_FEW;
    return all.counts[0] ? "a page refers to a value that its dictionary does not have" : NULL;
}

/* A header with the first value, then blocks of miniblocks, each of which has its own width. */
static bool skip_deltas(ckpt_cursor *cursor, uint64_t count)
{
    uint64_t block_size, miniblocks, total, ignored;
    if (!ckpt_cursor_varint(cursor, &block_size) || !ckpt_cursor_varint(cursor, &miniblocks) ||
        !ckpt_cursor_varint(cursor, &total) || !ckpt_cursor_varint(cursor, &ignored) ||
        total < count || block_size > UINT32_MAX || miniblocks == 0 || miniblocks > block_size)
        return false;
    uint64_t each = block_size / miniblocks;
    for (uint64_t left = total - 1; left;) {
        ckpt_bytes widths;
        if (!ckpt_cursor_varint(cursor, &ignored) || !ckpt_cursor_take(cursor, miniblocks, &widths))
            return false;
        for (size_t i = 0; i < widths.size && left; left -= ckpt_min(left, each), i++)
            if (widths.data[i] > 2 * WIDEST ||
                (ckpt_min(left, each) * widths.data[i] + 7) / 8 > ckpt_cursor_left(cursor) ||
                !ckpt_cursor_skip(cursor,
                                  ckpt_min(each * widths.data[i] / 8, ckpt_cursor_left(cursor))))
                return false;
    }
    return true;
}

static const char *check_values(const ckpt_parquet_tally *tally, const ckpt_parquet_page *page,
                                uint64_t count)
{
    ckpt_bytes bytes = page->values, runs;
    ckpt_cursor cursor = ckpt_cursor_over(bytes, 0, &(ckpt_fault){0});
    switch (page->encoding) {
    case CKPT_PARQUET_PLAIN:
    case BYTE_STREAM_SPLIT:
        return check_plain(tally->column, bytes, count);
    case PLAIN_DICTIONARY:
    case RLE_DICTIONARY:
        return check_indexes(tally->dictionary_size, bytes, count);
    case CKPT_PARQUET_RLE:
        return take_counted(&bytes, &runs) && take_census(&(census){1}, runs, count) ? NULL
                                                                                     : TOO_FEW;
    case DELTA_BINARY_PACKED:
    case DELTA_LENGTH_BYTE_ARRAY:
    case DELTA_BYTE_ARRAY:
        /* Shared prefixes have their lengths before those of the suffixes. */
        for (int lists = page->encoding == DELTA_BYTE_ARRAY ? 2 : 1; lists; lists--)
            if (!skip_deltas(&cursor, count))
                return TOO_FEW;
        return NULL;
    default:
        return NULL;
    }
}

const char *ckpt_parquet_check_dictionary(const ckpt_parquet_column *column,
                                          const ckpt_parquet_page *page)
{
    return check_plain(column, page->values, page->count);
}

const char *ckpt_parquet_check_page(ckpt_parquet_tally *tally, const ckpt_parquet_page *page)
{
    const ckpt_parquet_column *column = tally->column;
    census repeats = {0}, defined = {.counts = {page->count}};
    if (column->max_repetition &&
        (!count_levels(&repeats, page->repetitions, page->count, column->max_repetition, 1) ||
         (tally->row_count == 0 && repeats.first)))
        return "the repetition levels of a page are too few or invalid";
    if (column->max_definition && !count_levels(&defined, page->definitions, page->count,
                                                column->max_definition, column->max_definition))
        return "the definition levels of a page are too few or invalid";
    tally->row_count += page->count - repeats.counts[0];
    return defined.counts[0] ? check_values(tally, page, defined.counts[0]) : NULL;
}
