#include "base/bytes.h"

int ckpt_bytes_compare(ckpt_bytes a, ckpt_bytes b)
{
    size_t shared = ckpt_min(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : ckpt_order(a.size, b.size);
}

size_t ckpt_bytes_find(ckpt_bytes bytes, ckpt_bytes needle)
{
    const uint8_t *at =
        bytes.size ? memmem(bytes.data, bytes.size, needle.data, needle.size) : NULL;
    return at ? (size_t)(at - bytes.data) : bytes.size;
}

bool ckpt_bytes_all_zero(ckpt_bytes bytes)
{
    /* Comparing with itself shifted by one borrows the C library's vector code. */
    return bytes.size == 0 ||
           (bytes.data[0] == 0 && memcmp(bytes.data, bytes.data + 1, bytes.size - 1) == 0);
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

ckpt_bytes ckpt_bytes_trim(ckpt_bytes bytes)
{
    while (bytes.size && is_space(bytes.data[0]))
        bytes = ckpt_bytes_after(bytes, 1);
    while (bytes.size && is_space(bytes.data[bytes.size - 1]))
        bytes.size--;
    return bytes;
}

ckpt_bytes ckpt_bytes_split(ckpt_bytes *rest, uint8_t separator)
{
    const uint8_t *at = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    ckpt_bytes first = {rest->data, at ? (size_t)(at - rest->data) : rest->size};
    *rest = ckpt_bytes_after(*rest, first.size + 1);
    return first;
}

void ckpt_bytes_keep_last(uint8_t *tail, size_t capacity, size_t *size, ckpt_bytes piece)
{
    piece = ckpt_bytes_after(piece, piece.size - ckpt_min(piece.size, capacity));
    size_t kept = ckpt_min(*size, capacity - piece.size);
    memmove(tail, tail + *size - kept, kept);
    if (piece.size)
        memcpy(tail + kept, piece.data, piece.size);
    *size = kept + piece.size;
}

bool ckpt_bytes_decimal(ckpt_bytes digits, uint64_t *value)
{
    uint64_t number = 0;
    for (size_t i = 0; i < digits.size; i++) {
        unsigned digit = digits.data[i] - (unsigned)'0';
        if (digit > 9 || !ckpt_multiply(number, 10, &number) || !ckpt_add(number, digit, &number))
            return false;
    }
    *value = number;
    return digits.size > 0;
}
