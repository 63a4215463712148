/* Sweeps over the files of seeds and samples that their formats' own suites do not sweep. */
#include "fuzz/case.h"
#include "support/support.h"

SUITE(sweeps);

#define SHA256_OF_ABC "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
#define EVENTS "events.out.tfevents.1700000000.trainer.1.0.v2"

enum { CUTS = 1, FLIPS = 2, SURVIVES = 4 };

typedef struct {
    const char *source; /* below tests: a folder, a file, or a case */
    const char *file;
    unsigned sweeps;
    const char *anchor; /* if not all of the file has a checksum: `size` bytes from this text on */
    uint64_t size;
    const char *target; /* if not the folder */
} sweep;

static void lay_out(const char *source)
{
    const char *path = text_of("%s/tests/%s", SOURCE_ROOT, source);
    fuzz_case input = ckpt_text_starts(source, "fuzz/") ? fuzz_case_load(test_arena(), path)
                                                        : fuzz_case_gather(test_arena(), "", path);
    CKPT_EACH (file, &input.files) {
        const char *to = text_of("d/%s", file->path);
        if (file->is_link)
            make_link(ckpt_arena_text(test_arena(), file->content), to);
        else
            write_file(to, file->content);
    }
}

static void run_sweeps(const sweep *rows, size_t count)
{
    for (const sweep *row = rows; row < rows + count; row++) {
        lay_out(row->source);
        const char *file = text_of("d/%s", row->file);
        const char *target = text_of("d/%s", row->target ? row->target : "");
        if (row->sweeps & CUTS)
            expect_cuts_found(target, file);
        if (row->sweeps & FLIPS)
            expect_flips_found(target, file,
                               row->anchor ? offset_of(file, ckpt_bytes_of(row->anchor)) : 0,
                               row->anchor ? row->size : file_size(file));
        if (row->sweeps & SURVIVES)
            expect_damage_survived(target, file);
        remove_path("d");
    }
}

Test(sweeps, records_show_any_change_of_what_they_list)
{
    static const sweep rows[] = {
        {"fuzz/seeds/records/ollama", "blobs/sha256-" SHA256_OF_ABC, CUTS | FLIPS},
        {"fuzz/seeds/records/oci", "blobs/sha256/" SHA256_OF_ABC, CUTS | FLIPS},
        {"fuzz/seeds/records/megatron", "a", CUTS | FLIPS},
        {"fuzz/seeds/records/sums", "a", CUTS | FLIPS},
        {"fuzz/seeds/records/utf-16", "a.sha256", SURVIVES},
        {"fuzz/seeds/records/shared-blobs", "models--a--b/blobs/" SHA256_OF_ABC, CUTS | FLIPS,
         .target = "blobs"},
        {"samples/hub/good-local-dir", "generation_config.json", CUTS | FLIPS},
        {"samples/python/good-conda", "lib/python3.11/site-packages/demo/core.py", FLIPS},
        {"samples/seal/good-version-1", "ckptcheck.seal-02e38a94.parity", SURVIVES},
    };
    run_sweeps(rows, CKPT_COUNT(rows));
}

Test(sweeps, a_cut_shows_in_any_part_of_a_model)
{
    static const sweep rows[] = {
        {"fuzz/seeds/hub-models/shard-set", "model-00002-of-00002.safetensors", CUTS | SURVIVES},
        {"fuzz/seeds/hub-models/shard-index", "model.safetensors.index.json", CUTS | SURVIVES},
        {"fuzz/seeds/hub-models/config", "adapter_config.json", CUTS | SURVIVES},
        {"samples/torch/good-dcp-threads", "__0_0.distcp", CUTS, .target = "__0_0.distcp"},
        {"samples/torch/good-megatron", "iter_0000020/mp_rank_01_000/model_optim_rng.pt", CUTS},
        {"samples/torch/good-megatron", "latest_checkpointed_iteration.txt", SURVIVES},
        {"samples/torch/good-zero2", "global_step5/mp_rank_00_model_states.pt", CUTS},
        {"samples/torch/good-zero2", "latest", SURVIVES},
    };
    run_sweeps(rows, CKPT_COUNT(rows));
}

Test(sweeps, a_flip_shows_wherever_there_is_a_checksum)
{
    static const sweep rows[] = {
        {"samples/data/good-events", EVENTS, FLIPS | SURVIVES},
        {"samples/torch/good-stored.npz", "good-stored.npz", FLIPS, "\x93NUMPY", 140},
        {"samples/torch/good-state.pt", "good-state.pt", FLIPS, "\x80\x02", 200},
        {"fuzz/seeds/archives/zip-0", "a.zip", FLIPS, "{\"a\"", 13},
        {"fuzz/seeds/archives/tar.gz", "a.tar.gz", FLIPS, "{\"w\"", 60},
        {"fuzz/seeds/archives/xz", "m.safetensors.xz", CUTS | FLIPS, "\x04\xe6", 110},
        {"samples/jax/good-ocdbt-deep", "manifest.ocdbt", FLIPS},
    };
    run_sweeps(rows, CKPT_COUNT(rows));
}
