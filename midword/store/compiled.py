"""Keeps a model's traced kernels, which take longer to make than all else that a start does."""

import hashlib
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

import torch

from midword import asr, tts
from midword.agent import kernels
from midword.agent.errors import describe
from midword.store.shelf import sha256
from midword.store.tiers import obtain

log = logging.getLogger("midword")


def kernels_of(weights: Path) -> AbstractContextManager[None]:
    def keep(name: str, make: Callable[[], bytes]) -> bytes:
        key = hashlib.sha256(f"{sha256(weights)} {_code()} {name}".encode()).hexdigest()[:24]
        try:
            folder = obtain(f"kernel-{key}", lambda into: (into / "kernel").write_bytes(make()))
            return (folder / "kernel").read_bytes()
        except OSError as error:
            log.warning("cannot keep a compiled kernel: %s", describe(error))
            return make()

    return kernels.kept_by(keep)


@cache
def _code() -> str:
    """Any change to the code that is traced, or to the tracer, makes new kernels."""
    models = Path(asr.__file__).parent / "whisper", Path(tts.__file__).parent / "piper"
    files = [Path(kernels.__file__), *(file for m in models for file in sorted(m.glob("*.py")))]
    return " ".join([torch.__version__.partition("+")[0], *map(sha256, files)])
