/* A split check holds each file against its store's checksum, as a single deep one does. */
#include "engine/options.h"
#include "engine/remote/bucket.h"
#include "formats/tensorflow/builder.h"
#include "split/splitting.h"

SUITE(parts_remote);

enum { SIDE = 200, SIZE = 4 * SIDE * SIDE };

static const kept_sum kinds[] = {KEEPS_CRC32, KEEPS_CRC32C, KEEPS_CRC64, KEEPS_SHA256};

static const ckpt_report *check_deep(const char *target)
{
    test_options()->flags[CKPT_FLAG_DEEP] = true;
    return check(target);
}

static const ckpt_report *expect_as_single(const char *target, size_t count)
{
    const ckpt_report *single = check_deep(target);
    const ckpt_report *report = merged(parts_of(target, count), NULL);
    const ckpt_report *both[] = {report, single};
    const char *lines[2];
    for (size_t i = 0; i < 2; i++)
        lines[i] = text_of("%.*s", (int)strcspn(json_of(both[i]), "\n"), json_of(both[i]));
    cr_assert_str_eq(lines[0], lines[1]);
    cr_assert_eq(ckpt_report_hashes_matched(report), ckpt_report_hashes_matched(single));
    return report;
}

Test(parts_remote, a_change_that_only_the_store_shows_is_found)
{
    uint64_t start = write_matrix(&containers[SAFETENSORS], dense_values(SIZE / 4), SIDE, SIDE);
    freeze_checksum("m.safetensors");
    for (size_t i = 0; i < CKPT_COUNT(kinds); i++) {
        use_bucket(kinds[i]);
        expect_sound(expect_as_single("m.safetensors", 3), CKPT_WELLFORMED);
        flip_bit("m.safetensors", start + SIZE / 2);
        EXPECT_ERROR(expect_as_single("m.safetensors", 2 + i), CKPT_CHECKSUM, "m.safetensors",
                     .says = "the store serves");
        flip_bit("m.safetensors", start + SIZE / 2);
    }
}

Test(parts_remote, a_crc_of_the_store_is_split)
{
    write_matrix(&containers[SAFETENSORS], dense_values(25 * SIZE / 4), 25 * SIDE, SIDE);
    use_bucket(KEEPS_CRC64);
    ckpt_strings parts = parts_of("m.safetensors", 4);
    CKPT_EACH (part, &parts)
        cr_expect_lt(bytes_read_by(*part), 25 * SIZE / 3);
}

Test(parts_remote, a_hash_that_names_the_content_verifies_it)
{
    write_matrix(&containers[SAFETENSORS], dense_values(SIZE / 4), SIDE, SIDE);
    use_bucket(KEEPS_SHA256)->is_identity = true;
    for (size_t count = 1; count < 5; count++)
        expect_sound(expect_as_single("m.safetensors", count), CKPT_VERIFIED);
}

Test(parts_remote, damage_that_a_tensor_shows_is_reported_once)
{
    write_bundle(1, SIZE);
    freeze_checksum(TF_DATA);
    flip_bit(TF_DATA, SIZE / 2);
    use_bucket(KEEPS_CRC64);
    const ckpt_report *report = merged(parts_of("t", 3), NULL);
    EXPECT_ERROR(report, CKPT_CHECKSUM, TF_DATA, .item = "w000");
    cr_assert_null(ckpt_artifact_finding(ckpt_report_artifact(report, 0), 1));
}

Test(parts_remote, a_sealed_folder_adds_up)
{
    write_matrix(&containers[SAFETENSORS], dense_values(SIZE / 4), SIDE, SIDE);
    make_folder("run");
    move_path("m.safetensors", "run/m.safetensors");
    copy_sample("torch/good-state.pt", "run/state.pt");
    write_file("run/notes.dat", tf_zeros(SIZE));
    cr_assert_eq(run_command("seal --fast run", NULL, NULL), 0);
    use_bucket(KEEPS_CRC64);
    const ckpt_report *single = check_deep("run");
    expect_same_report(merged(parts_of("run", 3), NULL), single, "sound");
    flip_bit("run/notes.dat", SIZE / 2);
    cr_assert_eq(ckpt_report_exit_status(merged(parts_of("run", 3), NULL)),
                 ckpt_report_exit_status(check_deep("run")));
}
