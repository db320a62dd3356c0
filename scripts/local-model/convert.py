"""Converts a SmolLM2 checkpoint to an 8-bit GGUF file: convert.py CHECKPOINT_FOLDER OUTPUT.

llama.cpp's packages leave out its converter, which needs PyTorch. This one needs only `gguf`.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray

Json = dict[str, Any]
Tensor = NDArray[np.float32]


def add_shape(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def add_tokenizer(writer: gguf.GGUFWriter, config: Json, tokenizer: Json) -> None:
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.CONTROL if i in special else gguf.TokenType.NORMAL for i in range(len(vocabulary))]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_add_bos_token(False)
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_token_types(kinds)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def read_tensors(file: Path) -> Iterator[tuple[str, Tensor]]:
    """A safetensors file is the length of a JSON header, that header, and then the data."""
    raw = np.memmap(file, np.uint8, "r")
    data = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    header = json.loads(raw[8:data].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            sys.exit(f"{file}: {name} is {entry['dtype']}, and only BF16 is supported")
        start, end = entry["data_offsets"]
        # A bfloat16 is the upper half of a float32.
        halves = np.array(raw[data + start : data + end]).view("<u2")
        yield name, (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])


def add_tensors(writer: gguf.GGUFWriter, config: Json, file: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    q8 = gguf.GGMLQuantizationType.Q8_0
    for name, tensor in read_tensors(file):
        if heads := rotated.get(name.split(".")[-2]):
            # llama.cpp interleaves the pairs that RoPE rotates.
            tensor = tensor.reshape(heads, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
        known = names.get_name(name, try_suffixes=(".weight",))
        if known is None:
            sys.exit(f"{file}: {name} is not a tensor of a Llama model")
        if tensor.ndim == 1:
            writer.add_tensor(known, tensor)
        else:
            writer.add_tensor(known, gguf.quantize(tensor, q8), raw_dtype=q8)


def convert(checkpoint: Path, output: Path) -> None:
    config = json.loads((checkpoint / "config.json").read_bytes())
    writer = gguf.GGUFWriter(output, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, config, json.loads((checkpoint / "tokenizer.json").read_bytes()))
    add_tensors(writer, config, checkpoint / "model.safetensors")
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
