"""Downloads SmolLM2 and writes it, at 8 bits a weight, to the GGUF file that the first argument names."""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 of the weights)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors import safe_open

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


def describe(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: dict) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)


def add_weights(writer: gguf.GGUFWriter, config: dict, file: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    with safe_open(file, framework="numpy") as weights:
        for key in weights.offset_keys():
            name = names.get_name(key, try_suffixes=[".weight"])
            tensor = weights.get_tensor(key).astype(np.float32)
            if "q_proj" in key or "k_proj" in key:
                # llama.cpp rotates neighbouring rows of a head, where these weights pair its two halves.
                halves = tensor.reshape(config["num_attention_heads"], 2, -1, tensor.shape[1])
                tensor = halves.transpose(0, 2, 1, 3).reshape(tensor.shape)
            if tensor.ndim == 1:
                writer.add_tensor(name, tensor)
            else:
                writer.add_tensor(name, gguf.quantize(tensor, eight_bits), raw_dtype=eight_bits)


def main(target: Path) -> None:
    files = ["config.json", "tokenizer.json", "model.safetensors"]
    source = Path(snapshot_download(MODEL, allow_patterns=files, local_dir=target.parent / "source"))
    config = json.loads((source / "config.json").read_bytes())
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    describe(writer, config)
    add_tokenizer(writer, json.loads((source / "tokenizer.json").read_bytes()))
    add_weights(writer, config, source / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(target)


main(Path(sys.argv[1]))
