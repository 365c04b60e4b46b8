"""Verifies models, or copies them from the mirror, while torch is still being imported."""

import threading
from contextlib import suppress

from midword import store
from midword.agent.errors import MidwordError
from midword.blueprint import Blueprint
from midword.store.tiers import MIRROR_ONLY


def prefetch(blueprint: Blueprint) -> None:
    settings = blueprint.settings
    wanted = [(store.llm_folder, blueprint.embedded_llm)] if blueprint.embeds_llm else []
    if blueprint.runs_whisper:
        wanted.append((store.whisper_folder, settings.asr))
    if blueprint.runs_piper:
        wanted += [(store.voice_file, name) for name in settings.all_voices]

    def fetch() -> None:
        MIRROR_ONLY.set(True)
        for find, name in wanted:
            with suppress(MidwordError):  # the start itself will go upstream, or say what is wrong
                find(name)

    threading.Thread(target=fetch, daemon=True).start()
