"""Loads the models that the settings name, and puts them behind the call's ports."""

import logging
from pathlib import Path
from typing import cast

import transformers
from huggingface_hub.utils.tqdm import enable_progress_bars

from midword import store
from midword.agent.audio import LISTENING_RATE, silence
from midword.agent.errors import MidwordError
from midword.agent.llm.embedded import EmbeddedLlm
from midword.agent.llm.remote import RemoteLlm
from midword.agent.llm.shared import SharedLlm
from midword.agent.ports import Asr, Engines, Llm
from midword.agent.worker import Worker
from midword.asr.deepgram import Deepgram
from midword.asr.openai_audio import OpenAiRecogniser
from midword.asr.recognition import TextOnly
from midword.asr.segments import SegmentAsr
from midword.asr.vad import VoiceActivity
from midword.asr.whisper.model import Whisper
from midword.asr.whisper.threaded import ThreadedWhisper
from midword.blueprint import Blueprint
from midword.loading import device_for, loading
from midword.voices import load_tts, pull_voices

log = logging.getLogger("midword")

_EMBEDDED_LLM = "HuggingFaceTB/SmolLM2-360M-Instruct"

transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
enable_progress_bars()  # the line above also hides downloads


def pull(blueprint: Blueprint) -> list[Path]:
    """Fetch every model, so that a bad name is reported before any slow loading."""
    settings, paths = blueprint.settings, []
    if not blueprint.tts:
        paths += pull_voices(settings)
    if not (blueprint.asr or settings.asr.startswith(("openai:", "deepgram:"))):
        paths.append(store.whisper_folder(settings.asr))
    if blueprint.embeds_llm:
        paths.append(store.llm_folder(settings.llm_model or _EMBEDDED_LLM))
    return paths


def load(blueprint: Blueprint) -> Engines:
    """The engines, each run once so that the first caller does not wait for it."""
    pull(blueprint)
    return Engines(
        VoiceActivity(), llm=_load_llm(blueprint), asr=load_asr(blueprint), tts=load_tts(blueprint)
    )


def load_asr(blueprint: Blueprint) -> Asr:
    settings, own = blueprint.settings, blueprint.asr
    if own:
        return (
            cast(Asr, own)
            if hasattr(own, "open")
            else SegmentAsr(TextOnly(own, settings.languages[0]))
        )
    service, _, model = settings.asr.partition(":")
    url = str(settings.asr_url) if settings.asr_url else None
    hints = settings.vocabulary, settings.languages
    if service == "deepgram" and model:
        return Deepgram(url, model, *hints)
    if service == "openai" and model:
        return SegmentAsr(TextOnly(OpenAiRecogniser(url, model, *hints), settings.languages[0]))
    if url:
        raise MidwordError("an ASR URL needs --asr openai:MODEL or --asr deepgram:MODEL")
    with loading(f"ASR model '{settings.asr}'"):
        whisper = Whisper(store.whisper_folder(settings.asr), device_for(settings), *hints)
        whisper.decode(whisper.encode(silence(LISTENING_RATE)), seconds=1)
    return SegmentAsr(ThreadedWhisper(whisper, Worker("asr")))


def _load_llm(blueprint: Blueprint) -> Llm:
    settings = blueprint.settings
    if blueprint.llm or blueprint.reply:
        return SharedLlm(blueprint.llm)
    remote = None
    if settings.llm_url:
        remote = RemoteLlm(str(settings.llm_url), settings.llm_model, settings.llm_options)
    if blueprint.tools and (remote is None or remote.ignores_tools()):
        log.warning(
            "%s cannot call tools, so %s will never run: give the --llm-url of a model that can",
            "the model at the LLM's URL" if remote else "the embedded LLM",
            ", ".join(blueprint.tools),
        )
    if remote:
        return remote
    name = settings.llm_model or _EMBEDDED_LLM
    with loading(f"LLM '{name}'"):
        return EmbeddedLlm(store.llm_folder(name))
