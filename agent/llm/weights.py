"""The embedded LLM's weights: as its makers publish them, or already converted to 8 bits."""

import shutil
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
import transformers
from torch import Tensor

from midword.agent.llm.int8 import fill, quantized

_CONVERTED = "int8.safetensors"


def convert(source: Path, into: Path) -> None:
    safetensors.torch.save_file(_read(source), into / _CONVERTED)
    shutil.copymode(source / "config.json", into / _CONVERTED)  # or only its owner could read it
    for file in source.iterdir():
        if file.is_file() and "safetensors" not in file.name:
            shutil.copyfile(file, into / file.name)


def load_model(folder: Path) -> Any:
    converted = folder / _CONVERTED
    tensors = safetensors.torch.load_file(converted) if converted.is_file() else _read(folder)
    config = transformers.AutoConfig.from_pretrained(folder)
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32)  # type: ignore[no-untyped-call]
    fill(model, tensors)
    return model.eval()


def _read(folder: Path) -> dict[str, Tensor]:
    return quantized(transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="auto"))
