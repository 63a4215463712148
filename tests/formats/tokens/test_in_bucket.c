#include "engine/remote/bucket.h"

SUITE(tokens_in_bucket);

/* The store's checksum is of the damaged bytes, so it must not vouch for their structure. */
Test(tokens_in_bucket, verdict_is_that_of_the_disk)
{
    static const struct {
        const char *sample, *file;
        uint64_t offset;
        ckpt_code code;
    } rows[] = {
        {"megatron", "captions.idx", 100, CKPT_MALFORMED},
        {"llmc", "swag_val.bin", 1024, CKPT_MALFORMED},
        {"mds", "shard.00001.mds", 360, CKPT_CHECKSUM},
        {"litdata", "batch/chunk-0-1.bin", 28, CKPT_MALFORMED},
        {"tfds-array", "reviews/1.0.0/reviews-train.array_record-00000-of-00001", 110,
         CKPT_CHECKSUM},
    };
    for (size_t i = 0; i < CKPT_COUNT(rows); i++) {
        const char *folder = rows[i].sample, *file = text_of("%s/%s", folder, rows[i].file);
        copy_sample(text_of("tokens/good-%s", folder), folder);
        use_bucket(KEEPS_CRC32C);
        cr_assert_eq(ckpt_report_exit_status(check(folder)), 0, "%s", folder);
        flip_bit(file, rows[i].offset);
        EXPECT_ERROR(check(folder), rows[i].code, file);
    }
}
