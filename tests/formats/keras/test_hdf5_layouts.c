/* Ways of storing a dataset that Keras does not choose, but h5py does when asked. */
#include "support/support.h"

SUITE(hdf5_layouts);

static void copy_rare(const char *name)
{
    copy_sample(text_of("keras/good-rare-hdf5/%s.h5", name), "f.h5");
}

Test(hdf5_layouts, each_is_sound)
{
    copy_sample("keras/good-rare-hdf5", ".");
    const ckpt_report *report = check(".");
    cr_assert_eq(ckpt_report_count(report, CKPT_VERIFIED), 4, "%s", json_of(report));
    cr_assert_eq(ckpt_report_count(report, CKPT_WELLFORMED), 2, "%s", json_of(report));
    cr_assert_eq(ckpt_report_exit_status(report), 0);
}

Test(hdf5_layouts, each_leads_to_its_last_chunk)
{
    static const char *const names[] = {"paged", "tiers", "far", "filtered"};
    for (size_t i = 0; i < CKPT_COUNT(names); i++) {
        copy_rare(names[i]);
        uint64_t chunk = offset_of("f.h5", CKPT_LITERAL("last"));
        flip_bit("f.h5", chunk + 3);
        EXPECT_ERROR(check("f.h5"), CKPT_CHECKSUM, "f.h5", .item = "d", .offset = AT(chunk));
    }
    copy_rare("implicit");
    cut_file("f.h5", file_size("f.h5") - 1);
    EXPECT_ERROR(check("f.h5"), CKPT_TRUNCATED, "f.h5", .item = "d");
}

Test(hdf5_layouts, the_blocks_of_an_index_and_a_compact_dataset_have_checksums)
{
    static const struct {
        const char *name, *anchor;
    } blocks[] = {{"paged", "FADB"}, {"tiers", "EASB"}, {"far", "EADB"}, {"compact", "last"}};
    for (size_t i = 0; i < CKPT_COUNT(blocks); i++) {
        copy_rare(blocks[i].name);
        flip_bit("f.h5", offset_of("f.h5", ckpt_bytes_of(blocks[i].anchor)) + 7);
        EXPECT_ERROR(check("f.h5"), CKPT_CHECKSUM, "f.h5", .item = "d");
    }
}
