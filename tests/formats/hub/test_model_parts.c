#include "formats/data/pack.h"

SUITE(model_parts);

typedef struct {
    const char *name;       /* NULL ends the list */
    unsigned rows, columns; /* a vector has no columns */
} tensor;

static void write_weights(const char *path, const tensor *tensors, char filling)
{
    const char *header = "{\"__metadata__\":{}";
    unsigned end = 0;
    for (const tensor *next = tensors; next->name; next++) {
        unsigned size = 4 * next->rows * (next->columns ? next->columns : 1);
        header = text_of("%s,\"%s\":{\"dtype\":\"F32\",\"shape\":[%u%s],\"data_offsets\":[%u,%u]}",
                         header, next->name, next->rows,
                         next->columns ? text_of(",%u", next->columns) : "", end, end + size);
        end += size;
    }
    ckpt_bytes text = ckpt_bytes_of(text_of("%s}", header));
    const uint8_t length[8] = {(uint8_t)text.size, (uint8_t)(text.size >> 8)};
    write_file(path, joined(joined((ckpt_bytes){length, sizeof length}, text),
                            repeated(ckpt_bytes_of(text_of("%c", filling)), end)));
}

static const tensor decoder[] = {{"model.embed_tokens.weight", 20, 8},
                                 {"model.layers.0.up.weight", 16, 8},
                                 {"model.layers.1.up.weight", 16, 8},
                                 {"model.norm.weight", 8},
                                 {0}};

static const ckpt_report *check_configured(const char *settings)
{
    write_weights("m/model.safetensors", decoder, '<');
    write_text("m/config.json", text_of("{\"model_type\": \"any\", %s}", settings));
    return check("m");
}

Test(model_parts, a_size_that_the_tensors_contradict_is_named)
{
    static const struct {
        const char *key, *says;
        unsigned right, wrong;
    } sizes[] = {{"vocab_size", "20 rows", 20, 19},
                 {"hidden_size", "8 columns", 8, 16},
                 {"num_hidden_layers", "random", 2, 4},
                 {"n_layer", "drops", 2, 1}};
    for (size_t i = 0; i < CKPT_COUNT(sizes); i++) {
        expect_sound(check_configured(text_of("\"%s\": %u", sizes[i].key, sizes[i].right)),
                     CKPT_WELLFORMED);
        const char *wrong = text_of("\"%s\": %u", sizes[i].key, sizes[i].wrong);
        EXPECT_ERROR(check_configured(wrong), CKPT_INCONSISTENT, "m/config.json",
                     .item = sizes[i].key, .says = sizes[i].says);
        EXPECT_ERROR(check_configured(text_of("\"text_config\": {%s}", wrong)), CKPT_INCONSISTENT,
                     "m/config.json", .item = sizes[i].key);
    }
}

Test(model_parts, a_size_that_another_setting_explains_is_sound)
{
    static const char *const settings[] = {
        "\"vocab_size\": 18, \"additional_vocab_size\": 2",
        "\"vocab_size\": 19, \"audio_config\": {\"model_type\": \"codec\"}",
        "\"vocab_size\": 7, \"auto_map\": {}",
        "\"hidden_size\": 16, \"embedding_size\": 8",
        "\"num_hidden_layers\": 1, \"num_nextn_predict_layers\": 1",
        "\"num_hidden_layers\": 12, \"decoder_layers\": 2",
        "\"num_hidden_layers\": 12, \"depths\": [1, 1]",
    };
    for (size_t i = 0; i < CKPT_COUNT(settings); i++)
        expect_sound(check_configured(settings[i]), CKPT_WELLFORMED);
}

static void add_token(const char *role, unsigned id)
{
    write_text(
        "m/tokenizer_config.json",
        text_of("{\"%s\": \"<x>\", \"added_tokens_decoder\": {\"%u\": {\"content\": \"<x>\"}}}",
                role, id));
}

Test(model_parts, special_tokens_need_a_row)
{
    static const char file[] = "m/tokenizer_config.json";
    add_token("eos_token", 19);
    expect_sound(check_configured("\"vocab_size\": 20, \"eos_token_id\": 50256"), CKPT_WELLFORMED);
    add_token("eos_token", 20);
    EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, file, .item = "eos_token", .next = "resize");
    add_token("pad_token", 20);
    EXPECT_WARNING(check("m"), CKPT_INCONSISTENT, file, .item = "pad_token");
    EXPECT_ERROR(check_configured("\"vocab_size\": 20, \"pad_token_id\": 20"), CKPT_INCONSISTENT,
                 file, .item = "pad_token");
}

Test(model_parts, a_special_token_may_have_its_id_only_in_the_tokenizer)
{
    copy_sample("tokenizer/good-bpe/tokenizer.json", "m/tokenizer.json");
    write_text("m/tokenizer_config.json", "{\"eos_token\": \"[UNK]\"}");
    expect_sound(check_configured("\"vocab_size\": 20"), CKPT_WELLFORMED);
    replace_text("m/tokenizer.json", "0,\"content\":\"[UNK]", "80,\"content\":\"<x>");
    write_text("m/tokenizer_config.json", "{\"eos_token\": {\"content\": \"<x>\"}}");
    EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, "m/tokenizer_config.json", .item = "eos_token",
                 .says = "id 80");
}

Test(model_parts, without_an_embedding_some_tensor_must_have_the_width)
{
    write_weights("m/model.safetensors", decoder + 1, '<');
    write_text("m/config.json", "{\"model_type\": \"any\", \"hidden_size\": 8}");
    expect_sound(check("m"), CKPT_WELLFORMED);
    replace_text("m/config.json", "8", "12");
    EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, "m/config.json", .item = "hidden_size",
                 .says = "no tensor");
}

#define ADAPTER "a/adapter_model.safetensors"

static const ckpt_report *check_adapter(const char *key)
{
    write_text("a/adapter_config.json", "{\"peft_type\": \"LORA\"}");
    write_weights(ADAPTER, (tensor[]){{key, 2, 8}, {0}}, '<');
    return check("a");
}

Test(model_parts, an_adapter_needs_tensors_that_peft_finds)
{
    static const char *const ignored[] = {"_orig_mod.base_model.model.q.lora_A.weight",
                                          "module.base_model.model.q.lora_A.weight",
                                          "base_model.model._fsdp_wrapped_module.q.lora_A.weight"};
    expect_sound(check_adapter("base_model.model.q.lora_A.weight"), CKPT_WELLFORMED);
    expect_sound(check_adapter("prompt_embeddings"), CKPT_WELLFORMED);
    for (size_t i = 0; i < CKPT_COUNT(ignored); i++)
        EXPECT_ERROR(check_adapter(ignored[i]), CKPT_INCONSISTENT, ADAPTER, .item = ignored[i]);
    EXPECT_ERROR(check_adapter(NULL), CKPT_MISSING, ADAPTER, .says = "no tensors");
    remove_path(ADAPTER);
    expect_sound(check("a"), CKPT_WELLFORMED);
    write_text("a/README.md", "---\nlibrary_name: peft\n---\n");
    EXPECT_ERROR(check("a"), CKPT_MISSING, ADAPTER, .says = "no weights");
}

Test(model_parts, weights_are_lost_only_if_something_shows_that_they_were_written)
{
    copy_sample("hub/good-sharded/config.json", "m/config.json");
    write_text("m/runs/notes.txt", "");
    expect_sound(check("m"), CKPT_WELLFORMED);
    copy_sample("hub/good-trainer-checkpoint/training_args.bin", "m/training_args.bin");
    EXPECT_ERROR(check("m"), CKPT_MISSING, "m/model.safetensors");
    copy_sample("hub/good-trainer-checkpoint", "m/checkpoint-2");
    cr_assert_eq(ckpt_report_exit_status(check("m")), 0);
}

Test(model_parts, a_pipeline_needs_each_component_once_it_has_any_weights)
{
    static const char config[] = "{\"_diffusers_version\": \"0.30.0\"}";
    write_text("p/model_index.json",
               "{\"_class_name\": \"P\", \"_diffusers_version\": \"0.30.0\", \"unet\": [\"d\", "
               "\"UNet\"], \"vae\": [\"d\", \"Vae\"], \"scheduler\": [\"d\", \"AScheduler\"], "
               "\"checker\": [null, null]}");
    write_text("p/unet/config.json", config);
    write_text("p/vae/config.json", config);
    write_text("p/scheduler/scheduler_config.json", config);
    expect_sound(check("p"), CKPT_WELLFORMED);
    write_weights("p/unet/diffusion_pytorch_model.safetensors", decoder, '<');
    EXPECT_ERROR(check("p"), CKPT_MISSING, "p/vae/diffusion_pytorch_model.safetensors");
    write_weights("p/vae/diffusion_pytorch_model.fp16.safetensors", decoder, '<');
    expect_sound(check("p"), CKPT_WELLFORMED);
    remove_path("p/vae/config.json");
    EXPECT_ERROR(check("p"), CKPT_MISSING, "p/vae/config.json");
    remove_path("p/scheduler");
    EXPECT_ERROR(check("p"), CKPT_MISSING, "p/scheduler");
}

Test(model_parts, a_config_is_lost_only_beside_its_generation_config)
{
    copy_sample("hub/good-sharded", "m");
    remove_path("m/config.json");
    EXPECT_ERROR(check("m"), CKPT_MISSING, "m/config.json");
    remove_path("m/generation_config.json");
    expect_sound(check("m"), CKPT_WELLFORMED);
}

Test(model_parts, an_older_single_file_of_other_weights_hides_the_shards)
{
    static const char single[] = "m/model.safetensors";
    write_text("m/config.json", "{\"model_type\": \"any\"}");
    write_text("m/model.safetensors.index.json",
               "{\"weight_map\": {\"model.norm.weight\": \"model-00001-of-00001.safetensors\"}}");
    write_weights("m/model-00001-of-00001.safetensors", decoder, '<');
    write_weights(single, decoder, '<');
    set_mtime(single, SAMPLE_TIME - 1);
    expect_sound(check("m"), CKPT_WELLFORMED);
    set_mtime(single, SAMPLE_TIME - 3600);
    EXPECT_WARNING(check("m"), CKPT_LEFTOVER, single);
    write_weights(single, decoder, '=');
    set_mtime(single, SAMPLE_TIME - 1);
    EXPECT_ERROR(check("m"), CKPT_INCONSISTENT, single, .next = "mv --");
    set_mtime(single, SAMPLE_TIME + 1);
    expect_sound(check("m"), CKPT_WELLFORMED);
}
