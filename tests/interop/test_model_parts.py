"""Configurations, adapters and pipelines against transformers, PEFT and diffusers."""

import json
import math
import shutil
import struct
from pathlib import Path

import diffusers
import peft
import pytest
import torch
import transformers
from checker import check, replaced
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from transformers.models.auto import modeling_auto

HEADS = ["", "FOR_CAUSAL_LM_"]


def write_hollow(folder, model):
    """The model's configuration, and its tensors' names and shapes over a hole in the file."""
    folder.mkdir(parents=True)
    model.config.save_pretrained(folder)
    header, end = {}, 0
    for name, tensor in model.named_parameters():
        size = 2 * math.prod(tensor.shape)
        header[name] = {"dtype": "F16", "shape": tensor.shape, "data_offsets": [end, end + size]}
        end += size
    text = json.dumps(header).encode()
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.truncate(8 + len(text) + end)


def write_architectures(root):
    """Every class that builds from its default configuration, with the libraries at hand."""
    for head in HEADS:
        for kind, names in getattr(modeling_auto, f"MODEL_{head}MAPPING_NAMES").items():
            name = names if isinstance(names, str) else names[0]
            try:
                config = transformers.AutoConfig.for_model(kind)
                with torch.device("meta"):
                    model = getattr(transformers, name)(config)
            except Exception:
                continue
            write_hollow(root / f"{head}{kind}", model)


def test_no_architecture_raises_an_alarm(tmp_path):
    write_architectures(tmp_path)
    report = check("--quick", tmp_path)
    assert len(report.artifacts) > 500
    assert (report.errors, report.warnings) == ([], [])
    shutil.rmtree(tmp_path)


TINY = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT = TINY | {"vocab_size": 100}
MODELS = {
    "LlamaForCausalLM": TEXT | {"intermediate_size": 32},
    "Qwen2ForCausalLM": TEXT | {"intermediate_size": 32, "num_key_value_heads": 1},
    "GPT2LMHeadModel": {"n_embd": 16, "n_layer": 2, "n_head": 2, "vocab_size": 100},
    "BertForMaskedLM": TEXT | {"intermediate_size": 64},
    "T5ForConditionalGeneration": {"d_model": 16, "d_ff": 64, "vocab_size": 100},
    "ViTForImageClassification": TINY | {"intermediate_size": 64, "image_size": 32},
}


def build(name):
    kind = getattr(transformers, name)
    return kind(kind.config_class(**MODELS[name]))


def loads_exactly(name, folder):
    try:
        _, info = getattr(transformers, name).from_pretrained(folder, output_loading_info=True)
    except Exception:
        return False
    return not info["missing_keys"] and not info["unexpected_keys"]


@pytest.mark.parametrize("name", MODELS)
def test_a_changed_size_gets_the_verdict_of_the_loader(tmp_path, name):
    build(name).save_pretrained(tmp_path, max_shard_size="20KB")
    assert loads_exactly(name, tmp_path) and check(tmp_path).exit == 0
    path = tmp_path / "config.json"
    config = json.loads(path.read_text())
    keys = {"vocab_size", "hidden_size", "n_embd", "d_model", "num_hidden_layers", "n_layer"}
    for key in keys & config.keys():
        for value in (config[key] * 3, config[key] // 2):
            with replaced(path, json.dumps(config | {key: value}).encode()):
                assert not loads_exactly(name, tmp_path)
                assert [error["item"] for error in check(tmp_path).errors] == [key], value


RENAMINGS = {
    "kept": lambda key: key,
    "compiled": lambda key: f"_orig_mod.{key}",
    "compiled_inside": lambda key: key.replace("base_model.model.", "base_model.model._orig_mod."),
    "parallel": lambda key: f"module.{key}",
    "sharded": lambda key: key.replace(".self_attn", "._fsdp_wrapped_module.self_attn"),
    "recomputed": lambda key: key.replace(".self_attn", "._checkpoint_wrapped_module.self_attn"),
    "named": lambda key: key.replace(".weight", ".default.weight"),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("renaming", RENAMINGS)
def test_an_adapter_passes_exactly_if_peft_loads_it(tmp_path, renaming):
    config = peft.LoraConfig(target_modules=["q_proj"], init_lora_weights=False)
    peft.get_peft_model(build("LlamaForCausalLM"), config).save_pretrained(tmp_path)
    path = tmp_path / "adapter_model.safetensors"
    saved = {key: tensor.clone() for key, tensor in load_file(path).items()}
    save_file({RENAMINGS[renaming](key): tensor for key, tensor in saved.items()}, path)
    model = peft.PeftModel.from_pretrained(build("LlamaForCausalLM"), tmp_path)
    loaded = peft.get_peft_model_state_dict(model)
    is_loaded = all(torch.equal(loaded[key], tensor) for key, tensor in saved.items())
    assert check(tmp_path).exit == (0 if is_loaded else 1)


@pytest.mark.parametrize(
    "config",
    [
        peft.LoraConfig(target_modules=["q_proj", "embed_tokens"], modules_to_save=["lm_head"]),
        peft.LoraConfig(target_modules=["q_proj"], use_dora=True),
        peft.IA3Config(task_type="CAUSAL_LM"),
        peft.LoHaConfig(target_modules=["q_proj"]),
        peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=4),
    ],
)
def test_adapters_of_other_kinds_pass_until_their_weights_are_lost(tmp_path, config):
    peft.get_peft_model(build("LlamaForCausalLM"), config).save_pretrained(tmp_path)
    assert check(tmp_path).exit == 0
    (tmp_path / "adapter_model.safetensors").unlink()
    assert [error["code"] for error in check(tmp_path).errors] == ["missing"]


@pytest.mark.parametrize(
    "lost", [None, "scheduler", "vqvae/config.json", "vqvae/diffusion_pytorch_model.safetensors"]
)
def test_a_pipeline_passes_exactly_if_diffusers_loads_it(tmp_path, lost):
    small = {"block_out_channels": (8,), "norm_num_groups": 4, "layers_per_block": 1}
    blocks = {"down_block_types": ("DownBlock2D",), "up_block_types": ("UpBlock2D",)}
    unet, vqvae = diffusers.UNet2DModel(**small, **blocks), diffusers.VQModel(**small)
    diffusers.LDMPipeline(vqvae, unet, diffusers.DDIMScheduler()).save_pretrained(tmp_path)
    if lost:
        (shutil.rmtree if lost == "scheduler" else Path.unlink)(tmp_path / lost)
        with pytest.raises((OSError, ValueError)):
            diffusers.DiffusionPipeline.from_pretrained(tmp_path)
    else:
        diffusers.DiffusionPipeline.from_pretrained(tmp_path)
    expected = [str(tmp_path / lost)] if lost else []
    assert [error["file"] for error in check(tmp_path).errors] == expected


def test_a_saved_sentence_transformer_passes(tmp_path):
    """Needs the Hub."""
    SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").save(str(tmp_path))
    report = check(tmp_path)
    assert (report.exit, report.warnings) == (0, [])


def test_shards_saved_over_a_single_file_are_hidden_by_it(tmp_path):
    earlier, later = build("LlamaForCausalLM"), build("LlamaForCausalLM")
    earlier.save_pretrained(tmp_path)
    later.save_pretrained(tmp_path, max_shard_size="8KB")
    loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    is_right = torch.equal(loaded.lm_head.weight, later.lm_head.weight)
    assert check(tmp_path).exit == (0 if is_right else 1)
