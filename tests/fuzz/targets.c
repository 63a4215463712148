#include "fuzz/targets.h"

#include <glob.h>

#define READING "check named quick list diff"
#define MENDING READING " repair salvage"
#define RESUMING MENDING " latest"

const fuzz_target fuzz_targets[] = {
    {"hdf5", "hdf5", "keras/{good-*-hdf5,good-legacy,bad-unclosed}/*", READING},
    {"tf-checkpoint", "tf-bundle tf-v1 tf-state tf-unfinished",
     "tensorflow/good-{cache,checkpoint,dtypes,iterator,sliced,strings,v1,v1-sharded}", RESUMING},
    {"torch", "torch torch-legacy npy npz pickle",
     "torch/*.* torch/{good-nan,good-pickles,good-types}/*", MENDING},
    {"deployed", "pickle packed xgboost lightgbm tar", "torch/good-{joblib*,nemo}/* trees/good-*/*",
     READING},
    {"triton-zarr", "triton-cache zarr", "python/good-triton-* jax/good-zarr-codecs/*",
     READING " repair"},
    {"jax", "orbax ocdbt zarr t5x flax", "jax/*", READING " latest"},
    {"archives", "tar zip packed", "data/good-webdataset", MENDING},
    {"inference", "gguf onnx", "inference/*", READING},
    {"tflite", "tflite", "tflite/*", READING},
    {"parquet", "parquet parquet-summary spark hadoop-crc",
     "tables/good-{*.parquet,parquet/*,shards,spark,summary}", READING " repair"},
    {"arrow", "arrow datasets datasets-cache", "tables/good-{arrow/*,cache,saved,splits}", READING},
    {"seal", "seal sidecar signature", "seal/* undo=repair/*",
     READING " repair undo bundle signed"},
    {"python", "pyc wheel extension venv conda-meta dist-info python-tests",
     "python/good-{conda,pip,uv,*.*,pip/lib/*/*/demo/*.so} python/good-bytecode/*",
     READING " repair"},
    {"tokenizers", "sentencepiece tiktoken tokenizer-json bpe-files vocab-txt", "tokenizer/*",
     READING},
    {"hub-models", "safetensors model-folder model-config shard-index shard-set parts",
     "hub/good-{model.safetensors,sharded,trainer-checkpoint}", RESUMING},
    {"datasets", "tfrecord tf-events tf-snapshot jsonl",
     "data/good-{events,shards,snapshot*} data/good-{jsonl,tfrecord}/*", MENDING},
    {"tokens", "megatron-tokens llmc-tokens mds mds-file litdata litdata-file",
     "tokens/good-{megatron,llmc,mds,mds-merged,mds-kinds/*,litdata/*} "
     "named=tokens/good-{mds,litdata/plain}",
     READING " repair"},
    {"riegeli", "riegeli array-record tfds", "tokens/good-{riegeli,array-record,tfds*}", READING},
    {"records",
     "hub-cache hub-shared-blobs hub-local-dir ollama-store ollama-model oci-layout sha256sums "
     "megatron-integrity",
     "hub/good-{cache,local-dir}", READING " repair"},
    {"torch-ranks", "torch-dcp torch-dcp-file deepspeed deepspeed-latest megatron megatron-latest",
     "torch/good-{dcp*,megatron*,zero?} named=torch/good-dcp/__0_0.distcp", RESUMING},
    {"tf-graph", "tf-saved-model tf-meta", "tensorflow/good-{*-export,saved-model,saver,v1/*.meta}",
     READING},
    {"keras", "keras keras-folder keras-preset keras-sharded",
     "keras/{good-archive/*,bad-raised,good-folder,good-preset,good-sharded,good-tokenizers/*}",
     READING},
    {"wire", "",
     "json=tokenizer/good-*/*.json protobuf=tensorflow/good-frozen-export/saved_model.pb "
     "msgpack=jax/good-flax*/* pickle=torch/good-{pickles/*,nan/*.pkl,dcp/.metadata} "
     "zip=torch/good-{*.npz,rezipped.pt,state.pt} marshal=python/good-bytecode/*.pyc "
     "stream=data/good-{jsonl/*.jsonl.*,tfrecord/[sz]*}",
     "json protobuf msgpack pickle zip marshal stream"},
    {"replies", "", "", "s3 s3-upload gcs gcs-upload hub web rclone credentials"},
    {"heads-resume-tokens", "", "", "head s3-upload gcs-upload"},
    {"parts", "",
     "split=tensorflow/good-sliced split=data/good-shards split=seal/* split=torch/good-nan/dcp",
     "part-lines part-payloads split"},
    {NULL},
};

ckpt_strings fuzz_words(ckpt_arena *arena, const char *list)
{
    ckpt_strings words = {0};
    for (ckpt_bytes rest = ckpt_bytes_of(list); rest.size;)
        FUZZ_REQUIRE(
            CKPT_PUSH(arena, &words, ckpt_arena_text(arena, ckpt_bytes_split(&rest, ' '))));
    return words;
}

ckpt_strings fuzz_paths(ckpt_arena *arena, const char *pattern)
{
    ckpt_strings paths = {0};
    glob_t found = {0};
    glob(ckpt_arena_printf(arena, "%s/tests/%s", SOURCE_ROOT, pattern), GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        FUZZ_REQUIRE(CKPT_PUSH(arena, &paths, ckpt_arena_string(arena, found.gl_pathv[i])));
    globfree(&found);
    return paths;
}

fuzz_cases fuzz_seeds(ckpt_arena *arena, const fuzz_target *target)
{
    fuzz_cases seeds = {0};
    ckpt_strings patterns = fuzz_words(arena, target->samples);
    CKPT_EACH (pattern, &patterns) {
        const char *sign = strchr(*pattern, '=');
        const char *action =
            sign ? ckpt_arena_printf(arena, "%.*s", (int)(sign - *pattern), *pattern) : "check";
        ckpt_strings samples =
            fuzz_paths(arena, ckpt_arena_printf(arena, "samples/%s", sign ? sign + 1 : *pattern));
        FUZZ_REQUIRE(samples.count);
        CKPT_EACH (path, &samples)
            FUZZ_REQUIRE(CKPT_PUSH(arena, &seeds, fuzz_case_gather(arena, action, *path)));
    }
    ckpt_strings cases =
        fuzz_paths(arena, ckpt_arena_printf(arena, "fuzz/seeds/%s/*", target->name));
    CKPT_EACH (path, &cases)
        FUZZ_REQUIRE(CKPT_PUSH(arena, &seeds, fuzz_case_load(arena, *path)));
    return seeds;
}
