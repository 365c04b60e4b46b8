"""Gets a model from the cache, or else from the mirror, or else builds it from upstream."""

import logging
import os
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from pathlib import Path

import httpx2
import platformdirs

from midword.agent.errors import MidwordError, describe
from midword.store.shelf import MANIFEST, MODELS, Manifest, Shelf, sha256

log = logging.getLogger("midword")

Build = Callable[[Path], object]

MIRROR_ONLY: ContextVar[bool] = ContextVar("mirror_only", default=False)

_certificates = lru_cache(httpx2.create_ssl_context)  # reading them takes longer than most files do


def cache_folder() -> Path:
    return Path(os.environ.get("MIDWORD_CACHE") or platformdirs.user_cache_dir("midword"))


def obtain(key: str, build: Build) -> Path:
    """The folder of verified files that `build` makes."""
    cache = Shelf(cache_folder())
    if not cache.has(key):
        with cache.lock(key):
            if not cache.has(key):  # another process may have been first
                _stock(cache, key, build)
    return cache.folder(key)


def share() -> None:
    """Copy what a mirror folder lacks from the cache."""
    cache, mirror = Shelf(cache_folder()), os.environ.get("MIDWORD_MIRROR", "")
    for key in cache.manifest().models if mirror and "://" not in mirror else ():
        with (shared := Shelf(Path(mirror))).lock(key):
            if not shared.has(key) and cache.has(key):
                _publish(cache, shared, key)


def _stock(cache: Shelf, key: str, build: Build) -> None:
    mirror = os.environ.get("MIDWORD_MIRROR", "").rstrip("/")
    if mirror and _took(cache, key, mirror):
        return
    if MIRROR_ONLY.get():
        raise MidwordError(f"the mirror lacks {key}")
    with ExitStack() as held:
        shared = None
        if mirror and "://" not in mirror:
            with suppress(OSError):  # it may be read-only
                held.enter_context(Shelf(Path(mirror)).lock(key))
                shared = Shelf(Path(mirror))
        if shared and shared.has(key) and _took(cache, key, mirror):
            return  # another replica built it while this one waited
        cache.put(key, build)
        if shared:
            try:
                _publish(cache, shared, key)
            except (OSError, MidwordError) as error:
                log.warning("cannot add %s to the mirror: %s", key, describe(error))


def _publish(cache: Shelf, shared: Shelf, key: str) -> None:
    copy = partial(shutil.copytree, copy_function=shutil.copyfile, dirs_exist_ok=True)
    shared.put(key, partial(copy, cache.folder(key)))


def _took(cache: Shelf, key: str, mirror: str) -> bool:
    def fill(draft: Path) -> None:
        for name, expected in hashes.items():
            (file := draft / name).parent.mkdir(parents=True, exist_ok=True)
            if sha256(kept := cache.folder(key) / name) == expected:
                shutil.copyfile(kept, file)
            else:
                _copy(mirror, f"{MODELS}/{key}/{name}", file)
            if sha256(file) != expected:
                raise MidwordError(f"its {name} is damaged")

    try:
        if hashes := _manifest_of(mirror).models.get(key, {}):
            cache.put(key, fill)
    except (OSError, ValueError, MidwordError, httpx2.HTTPError) as error:
        log.warning("cannot take %s from the mirror: %s", key, describe(error))
        return False
    return bool(hashes)


def _manifest_of(mirror: str) -> Manifest:
    if "://" not in mirror:
        return Shelf(Path(mirror)).manifest()
    with _getting(f"{mirror}/{MANIFEST}") as response:
        return Manifest.parse(response.raise_for_status().read(), "its manifest")


def _copy(mirror: str, path: str, target: Path) -> None:
    if "://" not in mirror:
        shutil.copyfile(Path(mirror, path), target)
        return
    with _getting(f"{mirror}/{path}") as response, target.open("wb") as file:
        file.writelines(response.raise_for_status().iter_bytes())


def _getting(url: str) -> AbstractContextManager[httpx2.Response]:
    return httpx2.stream("GET", url, follow_redirects=True, verify=_certificates())
