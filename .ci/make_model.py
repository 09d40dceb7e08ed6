"""Download a small open model, and write it as the GGUF file that the llama.cpp test serves."""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (teaches NumPy the weights' bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def read_json(name):
    return json.loads(Path(hf_hub_download(MODEL, name)).read_bytes())


def describe_network(writer, config):
    for key, add in {
        "max_position_embeddings": writer.add_context_length,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_hidden_layers": writer.add_block_count,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
        "rope_theta": writer.add_rope_freq_base,
        "bos_token_id": writer.add_bos_token_id,
        "eos_token_id": writer.add_eos_token_id,
    }.items():
        add(config[key])


def describe_tokens(writer):
    tokenizer = read_json("tokenizer.json")
    by_id = {number: token for token, number in tokenizer["model"]["vocab"].items()}
    kinds = dict.fromkeys(range(len(by_id)), gguf.TokenType.NORMAL)
    kinds.update((added["id"], gguf.TokenType.CONTROL) for added in tokenizer["added_tokens"])
    writer.add_token_list([by_id[number] for number in kinds])
    writer.add_token_types(list(kinds.values()))
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_chat_template(read_json("tokenizer_config.json")["chat_template"])


def interleaved(weights, head_size):
    """Transformers pairs a head's rows by halves for rotation; llama.cpp pairs neighbours."""
    half = head_size // 2
    within = np.stack([np.arange(half), np.arange(half) + half], axis=1).ravel()
    return weights[np.add.outer(np.arange(0, len(weights), head_size), within).ravel()]


def main(target):
    config, writer = read_json("config.json"), gguf.GGUFWriter(target, "llama")
    describe_network(writer, config)
    describe_tokens(writer)
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    with safe_open(hf_hub_download(MODEL, "model.safetensors"), "numpy") as tensors:
        for name in tensors.keys():  # noqa: SIM118 (not a dict)
            weights = tensors.get_tensor(name).astype(np.float32)
            if name.endswith(("q_proj.weight", "k_proj.weight")):
                weights = interleaved(weights, config["hidden_size"] // config["num_attention_heads"])
            kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim > 1 else gguf.GGMLQuantizationType.F32
            writer.add_tensor(
                names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(weights, kind), raw_dtype=kind
            )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(sys.argv[1])
