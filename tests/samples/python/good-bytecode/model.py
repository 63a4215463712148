
LIMITS = (1, 2.5, 3j, 10 ** 9, 123456789012345678901234567890, b"raw\r\n", u"gr\xfc\xdf \ud800")
def step(batch, rate=0.5, *rest, **options):
    total = sum(item * rate for item in batch[1:4] if item in {1, 2, 3})
    try:
        return lambda: total / len(batch)
    except ZeroDivisionError:
        return None
