"""The commands that work on files: `call` and `say`."""

import asyncio
from contextlib import ExitStack
from pathlib import Path

import soundfile

from midword.agent import events as ev
from midword.agent.audio import Audio
from midword.agent.errors import MidwordError, printable
from midword.agent.orchestrator import Orchestrator
from midword.agent.ports import Engines, Tts
from midword.blueprint import Blueprint
from midword.engines import load
from midword.outputs import naming, writing, writing_audio
from midword.recording import log_line
from midword.switchboard import Switchboard
from midword.transcript import print_turn
from midword.transports.files import FileLine, read_audio
from midword.tts.whole import speak
from midword.tts.words import WordSplitter
from midword.voices import load_tts

_SPEECH_RATE = 22_050


def call(blueprint: Blueprint, caller: Path, output: Path, log: Path | None) -> None:
    audio = read_audio(caller)
    files = [path.resolve() for path in (caller, output, log) if path]
    if len(set(files)) < len(files):
        raise MidwordError("the input, the recording and the events must be different files")
    with ExitStack() as outputs:
        draft = outputs.enter_context(writing_audio(output))
        log_draft = outputs.enter_context(writing(log)) if log else None
        line, events = asyncio.run(_call(audio, load(blueprint), blueprint))
        soundfile.write(draft, line.recording(), line.sample_rate)
        if log_draft:
            log_draft.write_text("".join(map(log_line, events)))
    if isinstance(end := events[-1], ev.CallEnded) and end.reason not in (
        "finished",
        "the caller was silent",
    ):
        raise MidwordError(f"the call ended early: {end.reason}")


async def _call(
    audio: Audio, engines: Engines, blueprint: Blueprint
) -> tuple[FileLine, list[ev.Event]]:
    line, events = FileLine(audio), []

    async def hang_up_after_file(call: Orchestrator) -> None:
        await line.played_out.wait()
        call.feed(ev.HangupRequested(0, patient=True))

    async with Switchboard(blueprint, engines) as board, asyncio.TaskGroup() as tasks:
        call = board.connect(line)
        timeline = call.timeline.subscribe()
        tasks.create_task(call.run())
        hanging_up = tasks.create_task(hang_up_after_file(call))
        async for event in timeline:
            events.append(event)
            print_turn(event)
        hanging_up.cancel()
    return line, events


def say(blueprint: Blueprint, turns: dict[Path, str], folder: Path | None = None) -> None:
    """Speak each text into its file, all on one cache. `folder` is made if it is missing."""
    for text in turns.values():
        if not WordSplitter(blueprint.settings.diction).push(text + "\n"):
            raise MidwordError(f"there is nothing to say in '{printable(text)[:60]}'")
    tts = load_tts(blueprint)
    if folder:
        with naming(folder):
            folder.mkdir(parents=True, exist_ok=True)
    asyncio.run(_say(tts, turns))


async def _say(tts: Tts, turns: dict[Path, str]) -> None:
    async with tts.open(_SPEECH_RATE) as speech:
        for path, text in turns.items():
            with writing_audio(path) as draft:
                soundfile.write(draft, await speak(speech, text), _SPEECH_RATE)
