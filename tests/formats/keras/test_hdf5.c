#include "digest/lookup3.h"
#include "support/support.h"

SUITE(hdf5);

/* Where h5py puts things in the samples. */
enum {
    USER_BLOCK = 512,
    PLAIN_HEADER = USER_BLOCK + 800, /* of "kernel", which is also called "again" */
    PLAIN_KERNEL = 2560,
    PLAIN_WAVES = 2690,
    PLAIN_SWAPPED = 2698,
    SUMMED_CHUNK = 4016,
    ZIPPED_CHUNK = 4544,
    FIRST_NEW_CHUNK = 2048,
};

static void copy_plain(void)
{
    copy_sample("keras/good-old-hdf5/plain.h5", "f.h5");
}

/* The start of the kernel's layout message: version 3, contiguous, at address 2048. */
static uint64_t kernel_layout(void)
{
    return offset_of("f.h5", CKPT_LITERAL("\3\1\0\x08\0\0\0\0\0\0"));
}

static void overwrite_u64(uint64_t offset, uint64_t value)
{
    uint8_t bytes[8];
    ckpt_store_le(bytes, value, sizeof bytes);
    overwrite("f.h5", offset, (ckpt_bytes){bytes, sizeof bytes});
}

Test(hdf5, cycles_soft_links_and_unusual_types_are_sound)
{
    copy_plain();
    const ckpt_report *report = check("f.h5");
    expect_sound(report, CKPT_WELLFORMED);
    const char *description =
        ckpt_artifact_description(expect_artifact(report, "f.h5", "hdf5", CKPT_WELLFORMED));
    cr_assert(ckpt_text_starts(description, "HDF5 file, 8 tensors"), "%s", description);
}

Test(hdf5, is_known_by_its_content)
{
    copy_sample("keras/good-new-hdf5/dense.h5", "weights.bin");
    copy_sample("keras/good-legacy/model.h5", "model.keras");
    const ckpt_report *report = check(".");
    expect_sound(report, CKPT_WELLFORMED);
    expect_artifact(report, "weights.bin", "hdf5", CKPT_WELLFORMED);
    expect_artifact(report, "model.keras", "hdf5", CKPT_WELLFORMED);
}

Test(hdf5, a_cut_names_the_lost_datasets)
{
    copy_sample("keras/good-old-hdf5/chunks.h5", "f.h5");
    cut_file("f.h5", SUMMED_CHUNK + 10);
    const ckpt_report *report = check("f.h5");
    EXPECT_ERROR(report, CKPT_TRUNCATED, "f.h5", .item = "summed");
    const ckpt_finding *second = ckpt_artifact_finding(ckpt_report_artifact(report, 0), 1);
    cr_assert_eq(ckpt_finding_severity(second), CKPT_NOTE);
    cr_assert_str_eq(ckpt_finding_item(second), "zipped");
}

Test(hdf5, every_cut_shows_even_behind_a_user_block)
{
    copy_plain();
    expect_cuts_found("f.h5", "f.h5");
}

Test(hdf5, a_user_block_may_be_added_afterwards)
{
    static const uint8_t block[1024] = "#!/bin/sh";
    copy_sample("keras/good-new-hdf5/indexes.h5", "original");
    write_file("f.h5", (ckpt_bytes){block, sizeof block});
    append_bytes("f.h5", read_file("original"));
    expect_sound(check("f.h5"), CKPT_VERIFIED);
    cut_file("f.h5", file_size("f.h5") - 1);
    EXPECT_ERROR(check("f.h5"), CKPT_TRUNCATED, "f.h5");
}

Test(hdf5, a_surplus_only_warns_unless_the_file_starts_again)
{
    copy_sample("keras/good-legacy/model.h5", "f.h5");
    uint64_t size = file_size("f.h5");
    copy_path("f.h5", "g.h5");
    append_bytes("g.h5", CKPT_LITERAL("some bytes of another program"));
    EXPECT_WARNING(check("g.h5"), CKPT_TRAILING, "g.h5", .offset = AT(size));
    append_bytes("f.h5", read_file("f.h5"));
    EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .offset = AT(size), .cause = "doubled");
}

Test(hdf5, a_transfer_as_text_ruins_the_signature)
{
    copy_sample("keras/good-legacy/model.h5", "f.h5");
    convert_to_crlf("f.h5");
    EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .offset = AT(0), .says = "line endings");
    write_text("f.h5", "\xc2\x89HDF\r\n\x1a\n");
    EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .offset = AT(0), .says = "UTF-8");
}

Test(hdf5, an_unclosed_file_is_damaged_where_the_library_refuses_it)
{
    copy_sample("keras/bad-unclosed", ".");
    EXPECT_WARNING(check("old.h5"), CKPT_UNFINISHED, "old.h5");
    EXPECT_ERROR(check("new.h5"), CKPT_UNFINISHED, "new.h5", .next = "h5clear -s new.h5");
    EXPECT_ERROR(check("unflushed.h5"), CKPT_UNFINISHED, "unflushed.h5", .says = "structures");
}

Test(hdf5, the_flags_that_early_libraries_left_mean_nothing)
{
    copy_plain();
    overwrite("f.h5", USER_BLOCK + 20, CKPT_LITERAL("\3"));
    expect_sound(check("f.h5"), CKPT_WELLFORMED);
}

Test(hdf5, a_newer_superblock_or_a_driver_block_is_unchecked)
{
    copy_plain();
    overwrite_u64(USER_BLOCK + 48, 96);
    expect_artifact(check("f.h5"), "f.h5", "hdf5", CKPT_UNCHECKED);
    overwrite_u64(USER_BLOCK + 48, 0);
    EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .says = "driver");
    overwrite("f.h5", USER_BLOCK + 8, CKPT_LITERAL("\4"));
    expect_artifact(check("f.h5"), "f.h5", "hdf5", CKPT_UNCHECKED);
}

Test(hdf5, the_later_parts_of_a_spread_file_need_no_signature)
{
    copy_plain();
    write_text("part01.h5", "elements");
    copy_path("f.h5", "part00.h5");
    EXPECT_ERROR(check("."), CKPT_MALFORMED, "part01.h5");
    overwrite_u64(USER_BLOCK + 48, 96);
    copy_path("f.h5", "part00.h5");
    copy_path("f.h5", "split-m.h5");
    write_text("split-r.h5", "elements");
    cr_assert_eq(ckpt_report_count(check("."), CKPT_DAMAGED), 0);
}

Test(hdf5, a_layout_that_is_not_read_does_not_pass)
{
    copy_plain();
    uint64_t layout = kernel_layout();
    overwrite("f.h5", layout, CKPT_LITERAL("\6"));
    EXPECT_WARNING(check("f.h5"), CKPT_UNSUPPORTED, "f.h5", .item = "again", .offset = AT(layout));
    cr_assert_eq(ckpt_report_exit_status(check("f.h5")), 2);
    overwrite("f.h5", layout, CKPT_LITERAL("\x43"));
    EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .item = "again", .offset = AT(layout));
}

Test(hdf5, virtual_datasets_and_the_oldest_layouts_are_unsupported)
{
    static const char *const versions_and_classes[] = {"\4\3", "\2\1"};
    copy_plain();
    uint64_t layout = kernel_layout();
    for (size_t i = 0; i < CKPT_COUNT(versions_and_classes); i++) {
        overwrite("f.h5", layout, ckpt_bytes_of(versions_and_classes[i]));
        EXPECT_WARNING(check("f.h5"), CKPT_UNSUPPORTED, "f.h5", .item = "again",
                       .offset = AT(layout));
    }
    overwrite("f.h5", layout, CKPT_LITERAL("\3\3"));
    EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .item = "again", .says = "unknown class");
}

Test(hdf5, each_old_structure_must_have_its_signature)
{
    static const char *const signatures[] = {"TREE", "HEAP", "SNOD", "GCOL"};
    for (size_t i = 0; i < CKPT_COUNT(signatures); i++) {
        copy_sample("keras/good-legacy/model.h5", "f.h5");
        uint64_t offset = offset_of("f.h5", ckpt_bytes_of(signatures[i]));
        flip_bit("f.h5", offset);
        EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .offset = AT(offset),
                     .says = signatures[i]);
    }
}

Test(hdf5, zeros_in_a_header_are_not_taken_for_filler)
{
    copy_plain();
    zero_range("f.h5", PLAIN_HEADER + 16, 256);
    EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .item = "again",
                 .offset = AT(PLAIN_HEADER + 16));
}

Test(hdf5, a_header_that_continues_into_itself_ends)
{
    copy_plain();
    overwrite("f.h5", PLAIN_HEADER + 16, CKPT_LITERAL("\x10"));
    overwrite_u64(PLAIN_HEADER + 24, PLAIN_HEADER - USER_BLOCK + 16);
    overwrite_u64(PLAIN_HEADER + 32, 256);
    EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .item = "again", .says = "circle");
}

Test(hdf5, a_name_that_bisection_cannot_reach_is_damage)
{
    copy_plain();
    replace_text("f.h5", "flags", "zlags");
    EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .item = "/", .says = "out of order");
}

Test(hdf5, a_node_that_lost_entries_is_damage)
{
    copy_plain();
    uint64_t node = offset_of("f.h5", CKPT_LITERAL("SNOD"));
    overwrite("f.h5", node + 6, CKPT_LITERAL("\1"));
    EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .offset = AT(node), .says = "lacks");
}

Test(hdf5, elements_must_lie_in_the_file_apart_from_all_else)
{
    copy_plain();
    uint64_t address = kernel_layout() + 2;
    overwrite_u64(address, PLAIN_KERNEL - USER_BLOCK + 4);
    EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .item = "other", .says = "overlap again");
    overwrite_u64(address, PLAIN_HEADER - USER_BLOCK);
    EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .item = "again", .says = "a structure");
    overwrite_u64(address, UINT64_MAX - 8);
    EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .item = "again", .says = "contents lie");
}

Test(hdf5, the_stored_size_must_fit_the_shape)
{
    copy_plain();
    overwrite_u64(kernel_layout() + 10, 60);
    EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .item = "again", .says = "need 64 bytes");
}

Test(hdf5, values_are_read_by_type_and_byte_order)
{
    copy_plain();
    overwrite("f.h5", PLAIN_WAVES + 4, CKPT_LITERAL("\0\0\xc0\x7f"));
    overwrite("f.h5", PLAIN_SWAPPED, CKPT_LITERAL("\x7f\xf0\0\0\0\0\0\0"));
    EXPECT_NOTE(check("f.h5"), CKPT_NAN, "f.h5", .item = "waves");
    EXPECT_NOTE(check("f.h5"), CKPT_INF, "f.h5", .item = "swapped");
}

Test(hdf5, chunks_are_held_against_their_checksums)
{
    copy_sample("keras/good-old-hdf5/chunks.h5", "f.h5");
    expect_sound(check("f.h5"), CKPT_VERIFIED);
    expect_flips_found("f.h5", "f.h5", SUMMED_CHUNK, 132);
    flip_bit("f.h5", SUMMED_CHUNK + 9);
    flip_bit("f.h5", ZIPPED_CHUNK + 20);
    const ckpt_report *report = check("f.h5");
    EXPECT_ERROR(report, CKPT_CHECKSUM, "f.h5", .item = "summed", .offset = AT(SUMMED_CHUNK));
    EXPECT_ERROR(report, CKPT_CHECKSUM, "f.h5", .item = "zipped");
}

Test(hdf5, a_chunk_zeroed_with_its_checksum_is_not_verified)
{
    copy_sample("keras/good-old-hdf5/chunks.h5", "f.h5");
    zero_range("f.h5", SUMMED_CHUNK, 132);
    expect_artifact(check("f.h5"), "f.h5", "hdf5", CKPT_WELLFORMED);
}

Test(hdf5, every_kind_of_index_leads_to_its_chunks)
{
    enum { CHUNKS_SIZE = 132 + 4 * 36 + 16 * 12 + 8 * 20 };
    copy_sample("keras/good-new-hdf5/indexes.h5", "f.h5");
    expect_sound(check("f.h5"), CKPT_VERIFIED);
    expect_flips_found("f.h5", "f.h5", FIRST_NEW_CHUNK, CHUNKS_SIZE);
}

Test(hdf5, each_new_structure_is_held_against_its_checksum)
{
    static const struct {
        const char *sample, *signature;
    } structures[] = {
        {"dense", "\x89HDF"}, {"dense", "OHDR"},   {"dense", "FRHP"},   {"dense", "FHIB"},
        {"dense", "FHDB"},    {"dense", "BTHD"},   {"dense", "BTIN"},   {"dense", "BTLF"},
        {"indexes", "FAHD"},  {"indexes", "FADB"}, {"indexes", "EAHD"}, {"indexes", "EAIB"},
        {"indexes", "EADB"},
    };
    for (size_t i = 0; i < CKPT_COUNT(structures); i++) {
        copy_sample(text_of("keras/good-new-hdf5/%s.h5", structures[i].sample), "f.h5");
        uint64_t offset = offset_of("f.h5", ckpt_bytes_of(structures[i].signature));
        flip_bit("f.h5", offset + 16);
        EXPECT_ERROR(check("f.h5"), CKPT_CHECKSUM, "f.h5", .offset = AT(offset));
    }
}

Test(hdf5, impossible_sizes_behind_a_right_checksum_are_refused)
{
    static const struct {
        const char *sample, *signature;
        size_t covered, field;
    } headers[] = {{"dense", "BTHD", 34, 12},
                   {"dense", "FRHP", 142, 140},
                   {"indexes", "FAHD", 24, 7},
                   {"indexes", "EAHD", 68, 7}};
    for (size_t i = 0; i < CKPT_COUNT(headers); i++) {
        copy_sample(text_of("keras/good-new-hdf5/%s.h5", headers[i].sample), "f.h5");
        uint64_t offset = offset_of("f.h5", ckpt_bytes_of(headers[i].signature));
        overwrite("f.h5", offset + headers[i].field, CKPT_LITERAL("\xff"));
        uint8_t sum[4];
        ckpt_bytes header = {read_file("f.h5").data + offset, headers[i].covered};
        ckpt_store_le(sum, ckpt_lookup3(header), sizeof sum);
        overwrite("f.h5", offset + header.size, (ckpt_bytes){sum, sizeof sum});
        EXPECT_ERROR(check("f.h5"), CKPT_MALFORMED, "f.h5", .offset = AT(offset),
                     .says = "impossible");
    }
}

Test(hdf5, survives_damage_to_old_structures)
{
    copy_sample("keras/good-old-hdf5", ".");
    expect_damage_survived("plain.h5", "plain.h5");
    expect_damage_survived("chunks.h5", "chunks.h5");
}

Test(hdf5, survives_failures)
{
    copy_sample("keras/good-new-hdf5", ".");
    expect_failures_survived("dense.h5");
    expect_failures_survived("indexes.h5");
}
