"""Kyutai's Pocket TTS, which clones on a CPU. It takes whole sentences, one call's at a time."""

import asyncio
import threading
from collections.abc import AsyncGenerator, Mapping
from typing import Any

import torch
from pocket_tts import TTSModel

from midword.agent.audio import Audio
from midword.agent.errors import MidwordError
from midword.agent.worker import Worker
from midword.tts.memory import require_memory

_MODELS = {"en": "english", "fr": "french"}
_SIZE = 500_000_000  # bytes: its default model, in float32


class Pocket:
    def __init__(self, model: str, language: str) -> None:
        """`model` is one of the package's own, a config file, or "" for the language's default."""
        require_memory(_SIZE, torch.device("cpu"))
        if model.endswith((".yaml", ".yml")):
            self.model = TTSModel.load_model(config=model)
        else:
            self.model = TTSModel.load_model(language=model or _MODELS[language])
        self.model.max_decoder_frames_per_call = 1
        self.sample_rate: int = self.model.sample_rate
        self.states: dict[str, Any] = {}
        self._worker = Worker("tts")  # the model is not safe for two threads

    def add_voices(self, voices: Mapping[str, Audio | None]) -> None:
        """Each is a clip at `sample_rate`, or else a name that the package knows."""
        for name, clip in voices.items():
            if clip is not None and not self.model.has_voice_cloning:
                raise MidwordError(
                    "Pocket's cloning weights are gated: accept the terms of kyutai/pocket-tts "
                    "on Hugging Face, and set HF_TOKEN"
                )
            prompt = name if clip is None else torch.from_numpy(clip)[None]
            self.states[name] = self.model.get_state_for_audio_prompt(prompt)

    async def synthesize(self, text: str, voice: str) -> AsyncGenerator[Audio, None]:
        loop, stop = asyncio.get_running_loop(), threading.Event()
        chunks: asyncio.Queue[Audio | None] = asyncio.Queue()  # at most one sentence

        def generate() -> None:
            for chunk in self.model.generate_audio_stream(self.states[voice], text, stop=stop):
                if not stop.is_set():
                    loop.call_soon_threadsafe(chunks.put_nowait, chunk.numpy())

        generating = asyncio.create_task(self._worker.run(generate))
        generating.add_done_callback(lambda _: chunks.put_nowait(None))
        try:
            while (audio := await chunks.get()) is not None:
                yield audio
            await generating
        finally:
            stop.set()  # closing its generator would leave its two threads running
            generating.cancel()
