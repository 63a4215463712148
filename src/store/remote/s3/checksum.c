#include "store/remote/s3/checksum.h"

#include "base/text.h"
#include "net/encoding.h"

const ckpt_s3_algorithm_info ckpt_s3_algorithms[CKPT_S3_ALGORITHM_COUNT] = {
    [CKPT_S3_CRC32] = {"CRC32", "x-amz-checksum-crc32", "ChecksumCRC32", 4, .crc = CKPT_CRC32},
    [CKPT_S3_CRC32C] = {"CRC32C", "x-amz-checksum-crc32c", "ChecksumCRC32C", 4, .crc = CKPT_CRC32C},
    [CKPT_S3_CRC64NVME] = {"CRC64NVME", "x-amz-checksum-crc64nvme", "ChecksumCRC64NVME", 8},
    [CKPT_S3_SHA1] = {"SHA1", "x-amz-checksum-sha1", "ChecksumSHA1", 20, .hash = CKPT_SHA1},
    [CKPT_S3_SHA256] = {"SHA256", "x-amz-checksum-sha256", "ChecksumSHA256", 32,
                        .hash = CKPT_SHA256},
};

static void set_crc(ckpt_s3_algorithm algorithm, uint64_t value, ckpt_sums *sums)
{
    if (algorithm == CKPT_S3_CRC32) {
        sums->has_crc32 = true;
        sums->crc32 = (uint32_t)value;
    } else if (algorithm == CKPT_S3_CRC32C) {
        sums->has_crc32c = true;
        sums->crc32c = (uint32_t)value;
    } else {
        sums->has_crc64 = true;
        sums->crc64 = value;
    }
}

bool ckpt_s3_checksum_parse(ckpt_s3_algorithm algorithm, ckpt_bytes text, ckpt_sums *sums)
{
    const ckpt_s3_algorithm_info *info = &ckpt_s3_algorithms[algorithm];
    uint8_t value[CKPT_SHA256_SIZE];
    size_t size;
    if (!ckpt_base64_decode(text, value, sizeof value, &size) || size != info->size)
        return false;
    if (info->hash) {
        sums->hash_kind = info->hash;
        memcpy(sums->hash, value, size);
    } else {
        set_crc(algorithm, info->crc ? ckpt_load_u32be(value) : ckpt_load_u64be(value), sums);
    }
    return true;
}

uint64_t ckpt_s3_crc(ckpt_s3_algorithm algorithm, const ckpt_sums *sums)
{
    return algorithm == CKPT_S3_CRC32    ? sums->crc32
           : algorithm == CKPT_S3_CRC32C ? sums->crc32c
                                         : sums->crc64;
}

const char *ckpt_s3_crc_text(ckpt_arena *arena, ckpt_s3_algorithm algorithm, const ckpt_sums *sums)
{
    return ckpt_crc_to_base64(arena, ckpt_s3_crc(algorithm, sums),
                              ckpt_s3_algorithms[algorithm].size);
}

bool ckpt_s3_fold_part(ckpt_s3_fold *fold, uint64_t size, const char *crc)
{
    ckpt_crc_kind kind = ckpt_s3_algorithms[fold->algorithm].crc;
    uint64_t value;
    uint8_t big_endian[4];
    if (!kind || !ckpt_crc_from_base64(crc, sizeof big_endian, &value) ||
        !ckpt_add(fold->size, size, &fold->size))
        return false;
    fold->count++;
    ckpt_store_le(big_endian, __builtin_bswap32((uint32_t)value), sizeof big_endian);
    fold->composite =
        ckpt_crc_update(kind, fold->composite, (ckpt_bytes){big_endian, sizeof big_endian});
    fold->whole = ckpt_crc_shift(kind, fold->whole, size) ^ (uint32_t)value;
    return true;
}

bool ckpt_s3_fold_finish(const ckpt_s3_fold *fold, uint64_t size, uint32_t composite,
                         ckpt_sums *sums)
{
    if (fold->count == 0 || fold->size != size || fold->composite != composite)
        return false;
    set_crc(fold->algorithm, fold->whole, sums);
    return true;
}
