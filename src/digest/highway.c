#include "digest/highway.h"

/* As in highwayhash/c_bindings.h, which includes a header that only C++ can read. */
uint64_t HighwayHash64(const uint64_t key[4], const char *bytes, uint64_t size);

uint64_t ckpt_riegeli_hash(ckpt_bytes bytes)
{
    /* "Riegeli/records\n" twice. */
    static const _Alignas(32) uint64_t key[4] = {0x2f696c6567656952, 0x0a7364726f636572,
                                                 0x2f696c6567656952, 0x0a7364726f636572};
    return HighwayHash64(key, bytes.size ? (const char *)bytes.data : "", bytes.size);
}
