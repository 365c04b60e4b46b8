"""Files from Hugging Face, checked against the hashes that it names them by."""

import hashlib
import logging
import shutil
from fnmatch import fnmatch
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError

from midword.agent.errors import MidwordError, describe
from midword.store.shelf import sha256

log = logging.getLogger("midword")


def download(what: str, repository: str, patterns: list[str], receipt: Path, into: Path) -> None:
    for name, file in (_received(receipt) or _fetch(what, repository, patterns)).items():
        (into / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            (into / name).hardlink_to(file.resolve())  # the hub's own cache has it too
        except OSError:
            shutil.copyfile(file, into / name)


def _received(receipt: Path) -> dict[str, Path]:
    """A cache from before the manifest lists each whole download, so it needs no network either."""
    lines = receipt.read_text("utf-8").splitlines() if receipt.is_file() else []
    files = {name: Path(lines[0], name) for name in lines[1:]}
    return files if all(map(_is_whole, files.values())) else {}


def _fetch(what: str, repository: str, patterns: list[str]) -> dict[str, Path]:
    try:
        listed = [file.rfilename for file in huggingface_hub.model_info(repository).siblings or ()]
        if not (names := [name for name in listed if any(fnmatch(name, p) for p in patterns)]):
            raise MidwordError(f"unknown {what}: {repository} has no such files")
        log.info("fetching %s", what)
        folder = Path(huggingface_hub.snapshot_download(repository, allow_patterns=names))
        for name in names:
            if not _is_whole(folder / name):
                huggingface_hub.hf_hub_download(repository, name, force_download=True)
            if not _is_whole(folder / name):
                raise MidwordError(f"cannot download {what}: {name} arrives damaged")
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
    return {name: folder / name for name in names}


def _is_whole(file: Path) -> bool:
    """Its cache links to a large file by its SHA-256, and to a small one by its id in Git."""
    if not file.is_file():
        return False
    if len(name := file.resolve().name) == 64:
        return sha256(file.resolve()) == name
    if len(name) == 40 and file.is_symlink():
        content = file.read_bytes()
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest() == name
    return True
