#!/usr/bin/env python3
"""Prints the path of a GGUF file for llama.cpp's server. Usage: prepare.py MODEL OUTPUT_FOLDER

MODEL is a name on Hugging Face, a folder, or a GGUF file. A GGUF file that it has is taken as it is. Otherwise the model
must be of the SmolLM family, and its weights are converted to 8 bits, once, in OUTPUT_FOLDER.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy
from huggingface_hub import list_repo_files, snapshot_download
from numpy.typing import NDArray

Json = dict[str, Any]
Weights = NDArray[numpy.float32]


def download(name: str) -> Path:
    # A repository of GGUF files has one for each precision.
    ready = sorted((file for file in list_repo_files(name) if file.endswith(".gguf")), key=is_not_eight_bits)
    return Path(snapshot_download(name, allow_patterns=ready[:1] or ["*.json", "*.safetensors"]))


def is_not_eight_bits(file: str) -> bool:
    return "q8_0" not in file.lower()


def load(folder: Path, name: str) -> Json:
    loaded: Json = json.loads((folder / name).read_text())
    return loaded


def tensors(folder: Path) -> Iterator[tuple[str, Weights]]:
    for file in sorted(folder.glob("*.safetensors")):
        data = numpy.memmap(file, mode="r")
        start = 8 + int.from_bytes(data[:8].tobytes(), "little")
        for name, place in json.loads(data[8:start].tobytes()).items():
            if name == "__metadata__":
                continue
            raw = data[start:][slice(*place["data_offsets"])]
            # A bfloat16 is the upper half of a float32, and numpy has no such type.
            if place["dtype"] == "BF16":
                values = (raw.view(numpy.uint16).astype(numpy.uint32) << 16).view(numpy.float32)
            else:
                values = raw.view({"F16": numpy.float16, "F32": numpy.float32}[place["dtype"]]).astype(numpy.float32)
            yield name, values.reshape(place["shape"])


def interleaved(weights: Weights, heads: int) -> Weights:
    """llama.cpp rotates neighbouring pairs of a head's dimensions, and the stored weights pair its two halves."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: Json) -> None:
    tokenizer = load(folder, "tokenizer.json")
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    numbers = tokenizer["model"]["vocab"] | special
    tokens = sorted(numbers, key=numbers.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]]
    )
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(load(folder, "tokenizer_config.json")["chat_template"])


def convert(folder: Path, output: Path) -> None:
    config = load(folder, "config.json")
    if (config.get("model_type"), config.get("vocab_size")) != ("llama", 49152):
        sys.exit(
            f"{folder} has no GGUF file, and only SmolLM models are converted here. Name one that has such a file."
        )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    draft = output.with_suffix(".part")
    writer = gguf.GGUFWriter(draft, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    eight_bits = gguf.GGMLQuantizationType.Q8_0
    for name, weights in tensors(folder):
        kind = name.split(".")[-2]
        arranged = interleaved(weights, heads[kind]) if kind in heads else weights
        new_name = names.get_name(name, try_suffixes=[".weight"]) or name
        if arranged.ndim == 2:
            writer.add_tensor(new_name, gguf.quantize(arranged, eight_bits), raw_dtype=eight_bits)
        else:
            writer.add_tensor(new_name, arranged)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    draft.rename(output)


def prepare(model: str, outputs: Path) -> Path:
    local = Path(model)
    if local.is_file():
        return local
    output = outputs / f"{str(local.resolve() if local.is_dir() else local).strip('/').replace('/', '--')}.gguf"
    if output.exists():
        return output
    folder = local if local.is_dir() else download(model)
    ready = sorted(folder.rglob("*.gguf"), key=lambda file: is_not_eight_bits(file.name))
    if ready:
        return ready[0]
    outputs.mkdir(parents=True, exist_ok=True)
    convert(folder, output)
    return output


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    print(prepare(sys.argv[1], Path(sys.argv[2])).resolve())
