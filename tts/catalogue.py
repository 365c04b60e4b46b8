"""What each engine can do. `midword voices` prints it, and a test holds docs/voices.md to it."""

from collections.abc import Mapping
from dataclasses import dataclass

MOST_SPEAKERS = 5
_KYUTAI_VOICES = {
    "en": "expresso/ex03-ex01_happy_001_channel1_334s.wav",
    "fr": "unmute-prod-website/developpeuse-3.wav",
}


@dataclass(frozen=True)
class Engine:
    name: str
    default_voices: Mapping[str, str]  # for each language that it speaks
    run_with: str
    cache: str = "no"  # whether it is kept through a barge-in
    exact_word_times: bool = False
    clones: bool = False
    speakers: int = MOST_SPEAKERS
    package: str | None = None  # which its extra, of the same name, installs

    def row(self) -> tuple[str, ...]:
        times, cloning = "exact" if self.exact_word_times else "estimated", self.clones
        speaks = ", ".join(self.default_voices), str(self.speakers)
        return self.name, self.cache, times, "yes" if cloning else "no", *speaks, self.run_with


HEADINGS = ("Engine", "Cache kept", "Word times", "Cloning", "Languages", "Speakers", "Run with")
_TINY, _STAND_IN = "tiny random weights only", "a local stand-in only"

ENGINES = {
    engine.name: engine
    for engine in (
        Engine(
            "piper",
            {"en": "en_US-ljspeech-medium", "fr": "fr_FR-siwis-medium"},
            "real weights, in English only",
            cache="yes, rewound",
            exact_word_times=True,
        ),
        Engine(
            "kyutai", _KYUTAI_VOICES, _TINY, "yes, drained", exact_word_times=True, package="moshi"
        ),
        Engine("moshi-server", _KYUTAI_VOICES, _STAND_IN, exact_word_times=True, package="msgpack"),
        Engine("voicechat", {"en": "Aria"}, _TINY, "yes, by its token", speakers=1, package="nemo"),
        Engine(
            "gradium",
            {"en": "YTpq7expH9539ERJ", "fr": "b35yykvVppLXyw_l"},
            _STAND_IN,
            exact_word_times=True,
            clones=True,
        ),
        Engine("pocket", {"en": "alba", "fr": "estelle"}, _TINY, clones=True, package="pocket_tts"),
        Engine("openai", {"en": "alloy", "fr": "alloy"}, _STAND_IN),
    )
}
CLONING = " or ".join(name for name, engine in ENGINES.items() if engine.clones)
