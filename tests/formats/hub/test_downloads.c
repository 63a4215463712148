#include "digest/hash.h"
#include "support/support.h"

SUITE(hub_downloads);

#define COMMIT "c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0c0"
#define REPOSITORY "hub/models--acme--tiny"
#define SNAPSHOT REPOSITORY "/snapshots/" COMMIT
#define WEIGHTS SNAPSHOT "/model.safetensors"
#define LISTING REPOSITORY "/trees/" COMMIT ".json"
#define SHARED "blobs/ab/abababababababababababababababababababababababababababababababab"
#define LOCAL_WEIGHTS "m/model.safetensors"
#define RECORDS "m/.cache/huggingface/download"

static const char *sha256_of(ckpt_bytes content)
{
    uint8_t hash[CKPT_HASH_MAX_SIZE];
    ckpt_hasher *hasher = ckpt_hasher_new(CKPT_SHA256, content.size);
    cr_assert(hasher && ckpt_hasher_update(hasher, content) && ckpt_hasher_finish(hasher, hash));
    ckpt_hasher_free(hasher);
    return ckpt_hex_encode(test_arena(), (ckpt_bytes){hash, ckpt_hash_size(CKPT_SHA256)});
}

/* Returns the path of the weights' blob. */
static const char *copy_cache(void)
{
    copy_sample("hub/good-cache", "hub");
    return text_of(REPOSITORY "/blobs/%s", sha256_of(read_file(WEIGHTS)));
}

static void add_to_snapshot(const char *path, const char *etag, ckpt_bytes content)
{
    write_file(text_of(REPOSITORY "/blobs/%s", etag), content);
    make_link(text_of("../../blobs/%s", etag), path);
}

static void flip_last_weight(const char *path)
{
    flip_bit(path, file_size(path) - 4);
}

static void move_to_shared_store(const char *blob)
{
    move_path(blob, "hub/" SHARED);
    make_link("../../" SHARED, blob);
    write_text("hub/blobs/.huggingface-shared-blobs", "1\n");
    write_text("hub/" SHARED ".refs", text_of("%s\n", blob + strlen("hub/")));
}

Test(hub_downloads, a_cache_is_checked_from_any_level)
{
    const char *blob = copy_cache();
    const char *const targets[] = {"hub", REPOSITORY, (REPOSITORY "/snapshots"), (SNAPSHOT),
                                   (WEIGHTS)};
    for (size_t i = 0; i < CKPT_COUNT(targets); i++)
        expect_sound(check(targets[i]), CKPT_VERIFIED);
    expect_sound(check(blob), CKPT_VERIFIED);
    flip_last_weight(blob);
    for (size_t i = 0; i < CKPT_COUNT(targets); i++)
        EXPECT_ERROR(check(targets[i]), CKPT_CHECKSUM, WEIGHTS,
                     .next = "hf download acme/tiny --revision " COMMIT);
    EXPECT_ERROR(check(REPOSITORY "/blobs"), CKPT_CHECKSUM, blob, .next = " model.safetensors");
}

Test(hub_downloads, small_files_are_checked_by_their_git_hash)
{
    copy_cache();
    flip_bit(SNAPSHOT "/docs/usage.md", 3);
    EXPECT_ERROR(check("hub"), CKPT_CHECKSUM, SNAPSHOT "/docs/usage.md", .next = " docs/usage.md");
    expect_sound(check(WEIGHTS), CKPT_VERIFIED);
}

Test(hub_downloads, a_quick_check_compares_the_listed_size)
{
    copy_cache();
    ckpt_options_set_flag(test_options(), CKPT_FLAG_QUICK, true);
    cut_file(SNAPSHOT "/docs/usage.md", 3);
    EXPECT_ERROR(check("hub"), CKPT_TRUNCATED, SNAPSHOT "/docs/usage.md");
}

Test(hub_downloads, the_hash_of_a_shared_blob_is_the_name_of_the_middle_link)
{
    move_to_shared_store(copy_cache());
    expect_sound(check("hub"), CKPT_VERIFIED);
    expect_sound(check("hub/blobs"), CKPT_VERIFIED);
    flip_last_weight("hub/" SHARED);
    EXPECT_ERROR(check("hub"), CKPT_CHECKSUM, WEIGHTS);
    EXPECT_ERROR(check("hub/blobs"), CKPT_CHECKSUM, "hub/" SHARED, .next = "models--acme--tiny");
}

Test(hub_downloads, a_repository_copied_alone_has_lost_its_shared_blobs)
{
    move_to_shared_store(copy_cache());
    remove_path("hub/blobs");
    EXPECT_ERROR(check("hub"), CKPT_MISSING, WEIGHTS, .says = "shared store");
}

Test(hub_downloads, a_dangling_link_is_a_missing_file)
{
    remove_path(copy_cache());
    EXPECT_ERROR(check(SNAPSHOT), CKPT_MISSING, WEIGHTS, .next = "hf download");
    make_link("../../blobs/" COMMIT, SNAPSHOT "/README.md");
    EXPECT_ERROR(check("hub"), CKPT_MISSING, SNAPSHOT "/README.md", .next = "hf download");
}

Test(hub_downloads, without_links_the_listing_has_the_hashes)
{
    const char *blob = copy_cache();
    remove_path(WEIGHTS);
    move_path(blob, WEIGHTS);
    write_text(text_of("%s.incomplete", blob), "");
    expect_sound(check("hub"), CKPT_VERIFIED);
    flip_last_weight(WEIGHTS);
    EXPECT_ERROR(check("hub"), CKPT_CHECKSUM, WEIGHTS);
}

Test(hub_downloads, an_etag_that_is_no_hash_verifies_nothing)
{
    remove_path(copy_cache());
    remove_path(WEIGHTS);
    remove_path(LISTING);
    copy_sample("hub/good-model.safetensors", "sample");
    add_to_snapshot(WEIGHTS, "5f3a-mirror", read_file("sample"));
    expect_artifact(check("hub"), SNAPSHOT, "model-folder", CKPT_WELLFORMED);
}

Test(hub_downloads, what_the_library_leaves_around_is_harmless)
{
    const char *blob = copy_cache();
    write_text(REPOSITORY "/.no_exist/" COMMIT "/adapter_model.safetensors", "");
    write_text(REPOSITORY "/.no_exist/" COMMIT "/tokenizer_config.json", "");
    write_text(REPOSITORY "/refs/refs/pr/3", "d1d1d1d1d1d1d1d1d1d1d1d1d1d1d1d1d1d1d1d1");
    write_text(text_of("%s.3fa85f64.incomplete", blob), "");
    add_to_snapshot(SNAPSHOT "/__init__.py", "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
                    CKPT_LITERAL(""));
    cut_file(LISTING, 20);
    expect_sound(check("hub"), CKPT_VERIFIED);
}

Test(hub_downloads, a_download_that_stopped_is_unfinished)
{
    const char *blob = copy_cache(), *partial = text_of("%s.3fa85f64.incomplete", blob);
    remove_path(WEIGHTS);
    move_path(blob, partial);
    EXPECT_ERROR(check("hub"), CKPT_UNFINISHED, partial, "model.safetensors");
    EXPECT_ERROR(check(SNAPSHOT), CKPT_UNFINISHED, WEIGHTS, .next = "hf download");
}

Test(hub_downloads, an_emptied_ref_is_damage)
{
    copy_cache();
    cut_file(REPOSITORY "/refs/main", 0);
    EXPECT_ERROR(check("hub"), CKPT_TRUNCATED, REPOSITORY "/refs/main");
}

Test(hub_downloads, a_damaged_file_with_the_right_hash_is_broken_at_the_origin)
{
    copy_cache();
    ckpt_bytes cut = ckpt_bytes_first(read_file(WEIGHTS), 1500);
    add_to_snapshot(SNAPSHOT "/extra.safetensors", sha256_of(cut), cut);
    EXPECT_ERROR(check("hub"), CKPT_TRUNCATED, SNAPSHOT "/extra.safetensors",
                 .next = "broken at the origin");
}

Test(hub_downloads, a_shard_is_needed_only_if_an_index_names_it)
{
    copy_cache();
    ckpt_bytes shard = read_file(WEIGHTS);
    ckpt_bytes index = CKPT_LITERAL("{\"weight_map\": {\"model.norm.weight\": "
                                    "\"w-1-of-2.safetensors\", \"b\": \"w-2-of-2.safetensors\"}}");
    make_link(text_of("../../blobs/%s", sha256_of(shard)), SNAPSHOT "/w-1-of-2.safetensors");
    expect_sound(check("hub"), CKPT_VERIFIED);
    add_to_snapshot(SNAPSHOT "/w.safetensors.index.json", sha256_of(index), index);
    EXPECT_ERROR(check("hub"), CKPT_MISSING, SNAPSHOT "/w-2-of-2.safetensors",
                 .next = "--force-download w-2-of-2.safetensors");
}

Test(hub_downloads, a_sha256_repository_hashes_small_files_as_git_does)
{
    const char *path = REPOSITORY "/snapshots/" COMMIT "c0c0c0c0c0c0c0c0c0c0c0c0/notes.md";
    add_to_snapshot(path, sha256_of(CKPT_LITERAL("blob 2\0hi")), CKPT_LITERAL("hi"));
    expect_sound(check("hub"), CKPT_VERIFIED);
    flip_bit(path, 0);
    EXPECT_ERROR(check("hub"), CKPT_CHECKSUM, path);
}

Test(hub_downloads, a_local_folder_is_verified_by_its_records)
{
    copy_sample("hub/good-local-dir", "m");
    remove_path("m/generation_config.json");
    expect_sound(check("m"), CKPT_VERIFIED);
    expect_artifact(check("m"), "m", "model-folder", CKPT_VERIFIED);
    expect_sound(check(LOCAL_WEIGHTS), CKPT_VERIFIED);
    flip_last_weight(LOCAL_WEIGHTS);
    flip_bit("m/docs/usage.md", 0);
    EXPECT_ERROR(check("m"), CKPT_CHECKSUM, LOCAL_WEIGHTS, .next = "--local-dir m ");
    EXPECT_ERROR(check("m/docs"), CKPT_CHECKSUM, "m/docs/usage.md");
}

Test(hub_downloads, a_local_file_written_later_may_be_an_edit)
{
    copy_sample("hub/good-local-dir", "m");
    write_text(
        RECORDS "/model.safetensors.metadata",
        text_of(COMMIT "\n%s\n%d.5\n", sha256_of(read_file(LOCAL_WEIGHTS)), SAMPLE_TIME - 2));
    expect_sound(check("m"), CKPT_VERIFIED);
    flip_last_weight(LOCAL_WEIGHTS);
    EXPECT_WARNING(check("m"), CKPT_MODIFIED, LOCAL_WEIGHTS);
    set_mtime(LOCAL_WEIGHTS, SAMPLE_TIME - 1);
    EXPECT_ERROR(check("m"), CKPT_CHECKSUM, LOCAL_WEIGHTS);
}

Test(hub_downloads, a_local_download_that_stopped_is_unfinished)
{
    copy_sample("hub/good-local-dir", "m");
    const char *partial =
        text_of(RECORDS "/x-Y=.%s.3fa85f64.incomplete", sha256_of(read_file(LOCAL_WEIGHTS)));
    write_text(partial, "");
    expect_sound(check("m"), CKPT_VERIFIED);
    remove_path(LOCAL_WEIGHTS);
    remove_path(RECORDS "/model.safetensors.metadata");
    EXPECT_ERROR(check("m"), CKPT_UNFINISHED, partial, "model.safetensors");
}

Test(hub_downloads, a_cache_survives_the_sweeps)
{
    const char *blob = copy_cache();
    expect_flips_found(WEIGHTS, blob, 0, file_size(blob));
    expect_damage_survived(WEIGHTS, LISTING);
    expect_failures_survived("hub");
}

Test(hub_downloads, a_local_folder_survives_the_sweeps)
{
    copy_sample("hub/good-local-dir", "m");
    expect_damage_survived("m", RECORDS "/model.safetensors.metadata");
    expect_failures_survived("m");
}
