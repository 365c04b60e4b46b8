"""`midword phone`: a caller for a running server, who needs no telephone and no account."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from websockets.exceptions import WebSocketException

from midword import store
from midword.agent.audio import Audio
from midword.agent.errors import MidwordError, describe
from midword.bench.caller import PATIENCE, until_quiet, until_sound
from midword.bench.clips import Clip
from midword.bench.judge import Judge
from midword.bench.line import HungUpError, Line
from midword.bench.sound import RATE, SUSTAINED, cut, joined, sounds
from midword.bench.wires.twilio import TwilioWire
from midword.outputs import writing_audio
from midword.settings import Settings
from midword.transports.files import read_audio
from midword.transports.telephone import KEYS

_PRESS = re.compile(rf"\d{{1,3}}(\.\d+)?=[{KEYS}]+", re.ASCII)
_KEY_SECONDS = 0.25
_LAST_REPLY = 120  # seconds, at most
_QUIET = 2.5


def phone(
    url: str, caller: Path, presses: Sequence[tuple[str, str]], out: Path | None, settings: Settings
) -> None:
    if not all(_PRESS.fullmatch("=".join(press)) for press in presses):
        raise MidwordError("--press takes SECONDS=KEYS, such as 4.5=123#")
    if out and out.resolve() == caller.resolve():
        raise MidwordError("the input and the recording must be different files")
    audio = read_audio(caller, RATE)
    keys = [(float(at) + n * _KEY_SECONDS, k) for at, some in presses for n, k in enumerate(some)]
    end = max([len(audio) / RATE, *(at for at, _ in keys)])
    line = Line(np.random.default_rng(0), end + PATIENCE + _LAST_REPLY + 1)
    with writing_audio(out) if out else nullcontext() as draft:
        try:
            ending = asyncio.run(_call(url, line, audio, sorted(keys), end))
        except (WebSocketException, OSError) as error:
            raise MidwordError(f"cannot call {url}: {describe(error)}") from None
        if draft:
            said = np.pad(audio, (0, len(line.heard)))[: len(line.heard)]
            soundfile.write(draft, np.stack([said, line.heard], axis=1), RATE)
    judge = Judge(store.whisper_folder(settings.asr))
    for start, stop in joined(sounds(line.heard), lambda end, start: start - end >= SUSTAINED):
        if words := judge(cut(line.heard, start, stop)):
            print(f"{start:5.1f} s  agent: {' '.join(words)}")
    print(f"{len(line.heard) / RATE:5.1f} s  {ending}")


async def _call(
    url: str, line: Line, audio: Audio, keys: list[tuple[float, str]], end: float
) -> str:
    async with line.connect(partial(TwilioWire.dial, url)) as wire:
        line.say(Clip("", "question", "", 0, len(audio) / RATE, audio), lead=0)
        try:
            for at, key in keys:
                await line.wait(at)
                await wire.press(key)
            if await until_sound(line, end):
                await until_quiet(line, _QUIET, line.now + _LAST_REPLY)
        except HungUpError as ending:
            return describe(ending)
    return "you hung up"
