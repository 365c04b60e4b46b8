"""The TTS port for an engine that streams: whole words in as they come, and audio out."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import dataclass, field
from typing import Protocol

from midword.agent.audio import FRAMES_PER_SECOND, Audio
from midword.agent.errors import MidwordError
from midword.tts.diction import Diction
from midword.tts.script import Script
from midword.tts.track import Outlet, Track, Unplayed
from midword.tts.words import Word

_HEAD_START = 4  # frames
_PATIENCE = 20  # seconds; longer than an LLM may keep a word waiting
_MOST_FRAMES = 900 * FRAMES_PER_SECOND


class Speaker(Protocol):
    """One call's state of an engine."""

    def speak(self, voice: str, words: AsyncIterator[str]) -> AsyncGenerator[Audio | int, None]:
        """A turn's audio and, for each word in order, the sample at which it ends.

        A word is spelled out, so it may hold spaces. The turn can be cancelled at any `await`.
        """

    async def recover(self) -> None:
        """The last turn was cut short, or failed: get ready for the next."""


class StreamingEngine(Protocol):
    sample_rate: int
    frames_ahead: float  # of playout, beyond which it is not asked for more

    def open(self) -> AbstractAsyncContextManager[Speaker]: ...


class StreamingTts:
    def __init__(self, engine: StreamingEngine, diction: Diction) -> None:
        self.engine, self._diction = engine, diction

    @asynccontextmanager
    async def open(self, sample_rate: int) -> AsyncIterator[Script]:
        async with self.engine.open() as speaker:
            session = _Session(self.engine, speaker, sample_rate)
            speaking = asyncio.create_task(session.run())
            try:
                yield Script(session, self._diction)
            finally:
                speaking.cancel()
                await asyncio.wait([speaking])  # before another call can get its slot


@dataclass
class _Turn(Unplayed):
    voice: str = ""
    words: list[str] = field(default_factory=list)
    ended: bool = False


class _Session(Outlet[_Turn]):
    """One task drives the speaker, so that a turn starts only when the last is cleared away."""

    def __init__(self, engine: StreamingEngine, speaker: Speaker, sample_rate: int) -> None:
        super().__init__(_Turn(), sample_rate)
        self._engine, self._speaker = engine, speaker

    def begin(self, voice: str) -> None:
        self._turn = _Turn(voice=voice)
        self._changed.set()

    def add(self, word: Word) -> None:
        self._turn.words.append(" ".join(word.spoken))
        self._changed.set()

    def end(self) -> None:
        self._turn.ended = True
        self._changed.set()

    def interrupt(self, words_kept: int) -> None:
        self.begin("")

    def drop_turn(self) -> None:
        self.begin("")

    async def run(self) -> None:
        while True:
            await self._changed.until(lambda: bool(self._turn.words or self._turn.ended))
            await self._take_turn(self._turn)

    async def _take_turn(self, turn: _Turn) -> None:
        speaking = asyncio.create_task(self._speak(turn))
        try:
            await self._changed.until(lambda: turn is not self._turn)
        finally:
            speaking.cancel()
            await asyncio.wait([speaking])
        try:
            if speaking.cancelled() or not speaking.result():
                await self._speaker.recover()
        except Exception as error:
            self._fail(self._turn, error)

    async def _speak(self, turn: _Turn) -> bool:
        track = Track(self._engine.sample_rate, self._rate, turn.frames)
        try:
            if turn.words:
                async with aclosing(self._speaker.speak(turn.voice, self._words(turn))) as pieces:
                    await self._record(pieces, track, turn)
        except TimeoutError:
            self._fail(turn, MidwordError(f"no audio came for {_PATIENCE} s"))
            return False
        except Exception as error:
            self._fail(turn, error)
            return False
        track.finish(len(turn.words))
        turn.started = True
        self._changed.set()
        return True

    async def _record(self, pieces: AsyncIterator[Audio | int], track: Track, turn: _Turn) -> None:
        while True:
            await self._changed.until(lambda: len(turn.frames) < self._engine.frames_ahead)
            async with asyncio.timeout(_PATIENCE):
                piece = await anext(pieces, None)
            if piece is None:
                return
            if isinstance(piece, int):
                track.end_word(piece)
                continue
            track.add(piece)
            if len(turn.frames) > _MOST_FRAMES:
                raise MidwordError("the audio of one turn never ends")
            turn.started |= len(turn.frames) >= _HEAD_START
            self._changed.set()

    async def _words(self, turn: _Turn) -> AsyncIterator[str]:
        given = 0
        while True:
            await self._changed.until(lambda: given < len(turn.words) or turn.ended)  # noqa: B023
            if given == len(turn.words):
                return
            yield turn.words[given]
            given += 1

    def _fail(self, turn: _Turn, error: Exception) -> None:
        turn.error, turn.started = error, True
        self._changed.set()
