"""The CRCs that the standard library lacks, by polynomial division on Python's big integers."""

from functools import cache

REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def times(a: int, b: int) -> int:
    product = 0
    for bit in range(b.bit_length()):
        if b >> bit & 1:
            product ^= a << bit
    return product


def remainder(value: int, polynomial: int) -> int:
    # Folding the upper half onto the lower is many times faster than a table in Python.
    while value.bit_length() > 256:
        half = 1 << (value.bit_length() - 1).bit_length() - 1
        value = times(value >> half, power(half, polynomial)) ^ value & (1 << half) - 1
    while value.bit_length() >= polynomial.bit_length():
        value ^= polynomial << value.bit_length() - polynomial.bit_length()
    return value


@cache
def power(exponent: int, polynomial: int) -> int:
    """Of x, for an exponent that is a power of two."""
    root = power(exponent // 2, polynomial) if exponent > 1 else 0
    return remainder(times(root, root), polynomial) if root else 2


def reflected_crc(data: bytes, polynomial: int) -> bytes:
    width = polynomial.bit_length() - 1
    ones = (1 << width) - 1
    message = int.from_bytes(data.translate(REVERSED), "big") << width ^ ones << 8 * len(data)
    return (
        (remainder(message, polynomial) ^ ones).to_bytes(width // 8, "little").translate(REVERSED)
    )


def crc32c(data: bytes) -> bytes:
    """Big-endian, as is the next."""
    return reflected_crc(data, 0x1_1EDC_6F41)


def crc64nvme(data: bytes) -> bytes:
    return reflected_crc(data, 0x1_AD93_D235_94C9_3659)
