"""Finds models: a local path as it is, or a name, which downloads on first use."""

import logging
import os
import re
import tempfile
from fnmatch import fnmatch
from pathlib import Path

import filelock
import huggingface_hub
import platformdirs
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError

from midword.agent.errors import MidwordError, describe

log = logging.getLogger("midword")

_VOICES = "rhasspy/piper-voices"
_VOICE_NAME = re.compile(r"(?P<locale>(?P<language>[a-z]+)_[A-Z]+)-(?P<name>\w+)-(?P<quality>\w+)")
_TRANSFORMERS_FILES = ["*.json", "*.jinja", "merges.txt", "model*.safetensors"]
_CTRANSLATE2_FILES = ["model.bin", "vocabulary.*"]


def voice_file(name: str) -> Path:
    """A Piper voice's .onnx file, which has its .onnx.json beside it."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    if path.is_dir():
        if len(found := list(path.glob("*.onnx"))) != 1:
            raise MidwordError(f"voice folder {name} must hold one .onnx file, not {len(found)}")
        return found[0]
    if not (parts := _VOICE_NAME.fullmatch(name)):
        raise MidwordError(
            f"unknown voice '{name}': give a path, or a Piper name such as en_US-john-medium"
        )
    file = "{language}/{locale}/{name}/{quality}/".format_map(parts.groupdict()) + f"{name}.onnx"
    return _download(f"voice '{name}'", _VOICES, [file, f"{file}.json"]) / file


def llm_folder(name: str) -> Path:
    return _folder(f"LLM '{name}'", name, _TRANSFORMERS_FILES)


def tts_folder(name: str) -> Path:
    return _folder(f"TTS model '{name}'", name, ["*.json", "*.safetensors", "*.model"])


def tokenizer_folder(name: str) -> Path:
    return _folder(f"tokenizer '{name}'", name, ["tokenizer*.json", "special_tokens_map.json"])


def whisper_folder(name: str) -> Path:
    """Whisper in CTranslate2's format. A Transformers checkpoint is converted, once."""
    what = f"ASR model '{name}'"
    source = _folder(what, name, _TRANSFORMERS_FILES + _CTRANSLATE2_FILES)
    if (source / "model.bin").is_file():
        return source
    if not (weights := sorted(source.glob("*.safetensors"))):
        raise MidwordError(f"{what} has neither a model.bin nor a .safetensors file")
    stamp = weights[0].stat()
    target = cache_folder() / f"whisper-{source.resolve().name}-{stamp.st_size}-{stamp.st_mtime_ns}"
    if not target.is_dir():
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(f"{target}.lock"):
                if not target.is_dir():
                    log.info("converting %s, which happens only once", what)
                    _convert_whisper(source, target)
        except Exception as error:
            raise MidwordError(f"cannot convert {what}: {describe(error)}") from error
    return target


def _convert_whisper(source: Path, target: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    converter = TransformersConverter(str(source), copy_files=["tokenizer.json"])
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        Path(converter.convert(f"{scratch}/model", quantization="int8")).rename(target)


def cache_folder() -> Path:
    return Path(os.environ.get("MIDWORD_CACHE") or platformdirs.user_cache_dir("midword"))


def _folder(what: str, name: str, patterns: list[str]) -> Path:
    path = Path(name).expanduser()
    return path if path.is_dir() else _download(what, name, patterns)


def _download(what: str, repository: str, patterns: list[str]) -> Path:
    # A receipt, written last, is what tells a whole download from a broken one with no network.
    receipt = cache_folder() / "downloads" / re.sub(r"[^\w.-]+", "-", what).strip("-")
    if receipt.is_file():
        folder, *files = map(Path, receipt.read_text("utf-8").splitlines() or [""])
        if files and all((folder / file).is_file() for file in files):
            return folder
    try:
        listed = [file.rfilename for file in huggingface_hub.model_info(repository).siblings or ()]
        names = [name for name in listed if any(fnmatch(name, p) for p in patterns)]
        if not names:
            raise MidwordError(f"unknown {what}: {repository} has no such files")
        log.info("fetching %s", what)
        folder = Path(huggingface_hub.snapshot_download(repository, allow_patterns=names))
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.write_text("\n".join([str(folder), *names]), "utf-8")
    except GatedRepoError:
        raise MidwordError(
            f"{what} is gated: accept its terms on Hugging Face, and set HF_TOKEN"
        ) from None
    except (HFValidationError, RepositoryNotFoundError):
        raise MidwordError(f"unknown {what}: no such folder, and no such public model") from None
    except MidwordError:
        raise
    except Exception as error:
        raise MidwordError(f"cannot download {what}: {describe(error)}") from error
    return folder
