#include "support/support.h"

SUITE(sum_stores);

/* The SHA-256 of "abc", of "{}" and of MANIFEST. */
#define LAYER "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
#define CONFIG "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"
#define IMAGE "87785a51cc99f36fb90d7326c9cbcb37eb80fe64904410906110859ca5494ae1"
#define OTHER "0000000000000000000000000000000000000000000000000000000000000000"

#define MANIFEST                                                                                   \
    "{\"config\":{\"digest\":\"sha256:" CONFIG "\",\"size\":2},"                                   \
    "\"layers\":[{\"digest\":\"sha256:" LAYER "\",\"size\":3}]}"

#define TAG "m/manifests/registry.ollama.ai/library/tiny/latest"
#define BLOB(hash) "m/blobs/sha256-" hash
#define OCI_BLOB(hash) "m/blobs/sha256/" hash

static void write_ollama_store(void)
{
    write_text(TAG, MANIFEST);
    write_text(BLOB(CONFIG), "{}");
    write_text(BLOB(LAYER), "abc");
}

static void write_oci_layout(void)
{
    write_text("m/oci-layout", "{\"imageLayoutVersion\":\"1.0.0\"}");
    write_text("m/index.json", "{\"manifests\":[{\"digest\":\"sha256:" IMAGE "\"}]}");
    write_text(OCI_BLOB(IMAGE), MANIFEST);
    write_text(OCI_BLOB(CONFIG), "{}");
    write_text(OCI_BLOB(LAYER), "abc");
}

Test(sum_stores, an_ollama_blob_must_be_deleted_before_a_pull_mends_it)
{
    static const char *const targets[] = {"m", "m/blobs", BLOB(LAYER)};
    write_ollama_store();
    for (size_t i = 0; i < CKPT_COUNT(targets); i++)
        expect_sound(check(targets[i]), CKPT_VERIFIED);
    flip_bit(BLOB(LAYER), 1);
    for (size_t i = 0; i < CKPT_COUNT(targets); i++)
        EXPECT_ERROR(check(targets[i]), CKPT_CHECKSUM, BLOB(LAYER),
                     .next = BLOB(LAYER) " && ollama pull tiny:latest");
    expect_artifact(check("m"), TAG, "ollama-model", CKPT_DAMAGED);
    expect_artifact(check(TAG), TAG, "ollama-model", CKPT_DAMAGED);
}

Test(sum_stores, an_ollama_manifest_needs_its_blobs_at_their_size)
{
    write_ollama_store();
    move_path(TAG, "m/manifests/hf.co/acme/tiny/Q4");
    cut_file(BLOB(CONFIG), 1);
    remove_path(BLOB(LAYER));
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    EXPECT_ERROR(check("m"), CKPT_TRUNCATED, BLOB(CONFIG));
    EXPECT_ERROR(check("m"), CKPT_MISSING, BLOB(LAYER), .next = "ollama pull hf.co/acme/tiny:Q4");
}

Test(sum_stores, a_damaged_blob_that_no_model_uses_is_a_warning)
{
    write_ollama_store();
    write_text(BLOB(OTHER), "GGUF");
    EXPECT_WARNING(check("m"), CKPT_CHECKSUM, BLOB(OTHER));
}

Test(sum_stores, a_partial_blob_is_unfinished_until_the_blob_is_there)
{
    write_ollama_store();
    write_text(BLOB(LAYER) "-partial", "GGUF");
    write_text(BLOB(LAYER) "-partial-0", "{}");
    expect_sound(check("m"), CKPT_VERIFIED);
    write_text(BLOB(OTHER) "-partial", "GGUF");
    EXPECT_ERROR(check("m"), CKPT_UNFINISHED, BLOB(OTHER) "-partial");
}

Test(sum_stores, an_ollama_store_survives_the_sweeps)
{
    write_ollama_store();
    expect_cuts_found("m", TAG);
    expect_damage_survived("m", TAG);
    expect_failures_survived("m");
}

Test(sum_stores, an_oci_layout_is_followed_down_to_its_layers)
{
    write_oci_layout();
    expect_sound(check("m"), CKPT_VERIFIED);
    flip_bit(OCI_BLOB(CONFIG), 0);
    remove_path(OCI_BLOB(LAYER));
    EXPECT_ERROR(check("m"), CKPT_CHECKSUM, OCI_BLOB(CONFIG));
    EXPECT_ERROR(check("m"), CKPT_MISSING, OCI_BLOB(LAYER));
}

Test(sum_stores, a_platform_of_an_oci_image_may_be_absent_but_not_in_part)
{
    const char *hash;
    write_oci_layout();
    write_text("list", "{\"manifests\":[{\"digest\":\"sha256:" IMAGE "\"},"
                       "{\"digest\":\"sha256:" OTHER "\"}]}");
    cr_assert_eq(run_shell("sha256sum list", &hash, NULL), 0);
    move_path("list", text_of(OCI_BLOB("%.64s"), hash));
    write_text("m/index.json", text_of("{\"manifests\":[{\"digest\":\"sha256:%.64s\"}]}", hash));
    expect_sound(check("m"), CKPT_VERIFIED);
    remove_path(OCI_BLOB(CONFIG));
    EXPECT_ERROR(check("m"), CKPT_MISSING, OCI_BLOB(CONFIG));
    remove_path(OCI_BLOB(LAYER));
    expect_sound(check("m"), CKPT_VERIFIED);
}

Test(sum_stores, an_oci_index_that_names_itself_ends)
{
    write_oci_layout();
    write_text(OCI_BLOB(IMAGE), "{\"manifests\":[{\"digest\":\"sha256:" IMAGE "\"}]}");
    EXPECT_ERROR(check("m"), CKPT_CHECKSUM, OCI_BLOB(IMAGE));
}

Test(sum_stores, an_oci_layout_survives_the_sweeps)
{
    write_oci_layout();
    expect_cuts_found("m", "m/index.json");
    expect_flips_found("m", OCI_BLOB(IMAGE), 0, file_size(OCI_BLOB(IMAGE)));
    expect_failures_survived("m");
}
