#include "base/list.h"
#include "support/spy.h"
#include "support/tensors.h"

SUITE(causes);

/* One binary file of each family, and the target that reaches it. */
static const struct {
    const char *sample, *to, *file;
} samples[] = {
    {"tensorflow/good-checkpoint", "tf", "tf/ckpt-1.data-00000-of-00001"},
    {"torch/good-state.pt", "torch/m.pt", "torch/m.pt"},
    {"torch/good-stored.npz", "numpy/m.npz", "numpy/m.npz"},
    {"tokenizer/good-bpe.model", "text/spiece.model", "text/spiece.model"},
    {"inference/good-model.gguf", "ggml/m.gguf", "ggml/m.gguf"},
};

static void expect_cause(const ckpt_report *report, const char *file, const char *cause)
{
    const ckpt_artifact *artifact;
    const ckpt_finding *finding;
    for (size_t i = 0; (artifact = ckpt_report_artifact(report, i)); i++)
        for (size_t j = 0; (finding = ckpt_artifact_finding(artifact, j)); j++)
            if (ckpt_text_is(ckpt_finding_file(finding), file) &&
                ckpt_text_is(ckpt_finding_cause(finding), cause))
                return;
    cr_assert_fail("no %s in %s:\n%s", cause, file, json_of(report));
}

static void damage_all(void (*damage)(const char *path), const char *cause)
{
    for (size_t i = 0; i < CKPT_COUNT(samples); i++) {
        copy_sample(samples[i].sample, samples[i].to);
        damage(samples[i].file);
        expect_cause(check("."), samples[i].file, cause);
    }
}

static void resume_by_appending(const char *path)
{
    ckpt_bytes whole = read_file(path);
    cut_file(path, whole.size * 2 / 5);
    append_bytes(path, whole);
}

static void recode_from_latin1(const char *path)
{
    ckpt_bytes whole = read_file(path);
    ckpt_buffer text = {0};
    for (size_t i = 0; i < whole.size; i++) {
        uint8_t byte = whole.data[i];
        uint8_t pair[] = {(uint8_t)(0xc0 | byte >> 6), (uint8_t)(byte & 0xbf)};
        ckpt_buffer_append(test_arena(), &text,
                           byte < 0x80 ? (ckpt_bytes){&byte, 1} : (ckpt_bytes){pair, 2});
    }
    write_file(path, ckpt_buffer_bytes(&text));
}

Test(causes, converted_line_endings)
{
    damage_all(convert_to_crlf, "line-endings");
}

Test(causes, binary_data_saved_as_text)
{
    damage_all(recode_from_latin1, "text-encoding");
}

Test(causes, a_download_resumed_by_appending)
{
    damage_all(resume_by_appending, "doubled");
}

Test(causes, a_pointer_of_git_lfs)
{
    damage_all(write_lfs_pointer, "lfs-pointer");
}

static void write_json_error(const char *path)
{
    write_text(path, "{\"error\": \"Invalid username or password.\"}");
}

static void write_xml_error(const char *path)
{
    write_text(path, "<?xml version=\"1.0\"?><Error><Message>Access Denied</Message></Error>");
}

Test(causes, error_pages_of_every_kind_replace_their_symptoms)
{
    damage_all(write_error_page, "error-page");
    damage_all(write_json_error, "error-page");
    damage_all(write_xml_error, "error-page");
    const ckpt_report *report = check("torch/m.pt");
    EXPECT_ERROR(report, CKPT_PLACEHOLDER, "torch/m.pt", .says = "Access Denied");
    cr_assert_null(ckpt_artifact_finding(ckpt_report_artifact(report, 0), 1));
}

Test(causes, a_zero_filled_range_is_named)
{
    copy_sample(samples[0].sample, "tf");
    zero_range(samples[0].file, 4096, 2048);
    write_matrix(&containers[NPZ], dense_values(60000), 200, 300);
    zero_range("m.npz", 4096, 2048);
    copy_sample(samples[3].sample, "spiece.model");
    zero_range("spiece.model", 512, 1024);
    const ckpt_report *report = check(".");
    EXPECT_ERROR(report, CKPT_CHECKSUM, samples[0].file, .cause = "zero-filled",
                 .says = "4096 to 6143");
    EXPECT_ERROR(report, CKPT_CHECKSUM, "m.npz", .cause = "zero-filled", .says = "4096 to 6143");
    expect_cause(report, "spiece.model", "zero-filled");
}

Test(causes, a_zeroed_first_sector_is_not_a_second_start)
{
    cr_assert_eq(run_shell("seq -f '{\"a\": %g}' 9000 | gzip > a.jsonl.gz", NULL, NULL), 0);
    expect_sound(check("a.jsonl.gz"), CKPT_VERIFIED);
    zero_range("a.jsonl.gz", 0, 512);
    EXPECT_ERROR(check("a.jsonl.gz"), CKPT_MALFORMED, "a.jsonl.gz", .cause = "zero-filled",
                 .says = "0 to 511");
}

Test(causes, a_flipped_bit_is_named_even_beside_honest_zeros)
{
    float *values = dense_values(60000);
    memset(values + 30000, 0, 30000 * sizeof *values);
    write_matrix(&containers[NPZ], values, 200, 300);
    flip_bit("m.npz", 5001);
    copy_sample(samples[0].sample, "tf");
    flip_bit(samples[0].file, 5001);
    copy_sample(samples[1].sample, "m.pt");
    flip_bit("m.pt", offset_of("m.pt", CKPT_LITERAL("collections")));
    const ckpt_report *report = check(".");
    EXPECT_ERROR(report, CKPT_CHECKSUM, "m.npz", .cause = "bit-flip", .says = "bit 0 of byte 5001");
    EXPECT_ERROR(report, CKPT_CHECKSUM, samples[0].file, .cause = "bit-flip", .says = "byte 5001");
    expect_cause(report, "m.pt", "bit-flip");
}

Test(causes, none_is_named_without_evidence)
{
    write_matrix(&containers[NPZ], dense_values(2000000), 2000, 1000);
    flip_bit("m.npz", 5001); /* in so many bits, chance would explain any CRC too often */
    cr_assert_null(ckpt_finding_cause(EXPECT_ERROR(check("m.npz"), CKPT_CHECKSUM, "m.npz")));
    copy_sample(samples[0].sample, "tf");
    cut_file("tf/ckpt-1.index", file_size("tf/ckpt-1.index") - 10); /* in the footer's padding */
    const ckpt_finding *cut = EXPECT_ERROR(check("tf"), CKPT_TRUNCATED, "tf/ckpt-1.index");
    cr_assert_not(ckpt_text_is(ckpt_finding_cause(cut), "zero-filled"));
}

static int crowded_space(const ckpt_store *store, const char *path, uint64_t *available,
                         uint64_t *total)
{
    (void)store, (void)path;
    *available = CKPT_MIB;
    *total = 500 * CKPT_GIB;
    return 0;
}

static void cut_in_half(const char *path)
{
    cut_file(path, file_size(path) / 2);
}

Test(causes, a_nearly_full_disk_is_a_hint_on_a_cut)
{
    spy watcher;
    spy_on(&watcher, test_options());
    watcher.store.space = crowded_space;
    damage_all(cut_in_half, "disk-full");
}

/* Bad memory: the cache gives a wrong bit, and the device the right one. */
static void spoil_cached_reads(spy *self, uint64_t offset, uint8_t *bytes, size_t size)
{
    if (self->direct_opens == 0 && offset <= 9000 && offset + size > 9000)
        bytes[9000 - offset] ^= 4;
}

Test(causes, reads_that_differ_point_at_the_hardware)
{
    write_matrix(&containers[NPZ], dense_values(60000), 200, 300);
    copy_sample(samples[0].sample, "tf");
    write_text("blob", text_of("%20000s", ""));
    cr_assert_eq(run_shell("sha256sum blob > blob.sha256", NULL, NULL), 0);
    const char *const files[] = {"m.npz", samples[0].file, "blob"};
    for (size_t i = 0; i < CKPT_COUNT(files); i++) {
        spy watcher;
        spy_on(&watcher, test_options());
        watcher.after_read = spoil_cached_reads;
        const ckpt_report *report = check(files[i]);
        EXPECT_TROUBLE(report, CKPT_UNREADABLE, files[i], .cause = "hardware");
        cr_assert_eq(ckpt_report_exit_status(report), 2);
    }
}

/* Other values in every tensor under the old checksums, as when two saves are mixed. */
static void change_every_tensor(const char *target, const char *file)
{
    uint64_t size = file_size(file);
    ckpt_bytes whole = read_file(file);
    CKPT_LIST(uint64_t) offsets = {0};
    for (uint64_t at = 0; at < size; at += 16) {
        flip_bit(file, at);
        const ckpt_finding *first =
            ckpt_artifact_finding(ckpt_report_artifact(check(target), 0), 0);
        write_file(file, whole);
        if (!first || !ckpt_text_is(ckpt_finding_cause(first), "bit-flip") ||
            !ckpt_finding_item(first) || strstr(ckpt_finding_item(first), ".pkl"))
            continue;
        at = ckpt_finding_offset(first) + ckpt_finding_length(first);
        REQUIRE(CKPT_PUSH(test_arena(), &offsets, at - 2), "no memory");
    }
    CKPT_EACH (at, &offsets)
        overwrite(file, *at, (ckpt_bytes){(uint8_t[]){whole.data[*at] ^ 0x15}, 1});
}

Test(causes, data_of_another_save)
{
    static const char *const cases[][4] = {
        {"tensorflow/good-checkpoint", "tf", "tf/ckpt-1", "tf/ckpt-1.data-00000-of-00001"},
        {"torch/good-state.pt", "m.pt", "m.pt", "m.pt"},
        {"torch/good-dcp", "dcp", "dcp", "dcp/__0_0.distcp"},
    };
    for (size_t i = 0; i < CKPT_COUNT(cases); i++) {
        copy_sample(cases[i][0], cases[i][1]);
        change_every_tensor(cases[i][2], cases[i][3]);
        expect_cause(check(cases[i][2]), cases[i][3], "other-save");
    }
}

Test(causes, a_zeroed_counter_is_no_flipped_bit)
{
    copy_sample(samples[0].sample, "tf");
    zero_range(samples[0].file, 0, file_size(samples[0].file));
    cr_assert_null(strstr(json_of(check("tf")), "bit-flip"));
}
