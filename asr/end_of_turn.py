"""How finished a turn sounds, from 0 to 1. Four witnesses vote, in log-odds:

- Whisper, which hears both wording and tune, by its odds on a full stop or question mark;
- a small classifier of the last words, in English only, trained by tools/train_ending.py;
- the voice itself, which fades at the end of a thought and stays up in the middle of one;
- the turn's shape: a question, or a turn of some length, is more often whole.
"""

import json
import math
import re
from functools import cache
from pathlib import Path

import numpy as np

from midword.agent.audio import LISTENING_FRAME, Audio, Framer, decibels
from midword.asr.phrases import PHRASES, Phrases

WEIGHTS_FILE = Path(__file__).with_name("ending.json")

_WHOLE_NUMBERS = (10, 11, 16)  # digits in a phone or card number


def finished(text: str, punctuation: float, audio: Audio, language: str = "en") -> float:
    """`punctuation` is Whisper's probability that the sentence ends after the last word."""
    text, phrases = text.lower().replace("\u2019", "'"), PHRASES[language]
    if phrases.hesitation.search(text) or _ends_inside_a_number(text, phrases):
        return 0.0
    if phrases.short_answer.fullmatch(" ".join(words_of(text))) and not text.endswith((",", "..")):
        return 0.8  # too short to have a tune, and Whisper punctuates it at random
    punctuation = min(max(punctuation, 0.02), 0.98)
    odds = math.log(punctuation / (1 - punctuation)) + 0.3 * fading(audio)
    odds += 0.3 * wording(text) if language == "en" else 0
    odds += text.endswith("?") + 0.25 * min(4, max(0, len(text.split()) - 4))
    return round(1 / (1 + math.exp(1.5 - odds)), 3)


def wording(text: str) -> float:
    """The classifier's log-odds that a turn ends with these words."""
    weights = _weights()
    return sum(weights.get(feature, 0.0) for feature in features(words_of(text)))


def fading(audio: Audio) -> float:
    """How many dB the last 300 ms of speech stay under the loud syllables, within -3 to 5."""
    frames = Framer(LISTENING_FRAME).push(audio)
    levels = np.array([-100.0, *map(decibels, frames)])
    loud = np.percentile(levels, 90)
    sounding = np.flatnonzero(levels > loud - 18)
    if len(sounding) < 30:  # a word or two, which has had no time to fade
        return 1.0
    return float(np.clip(loud - levels[: sounding[-1] + 1][-15:].max(), -3, 5))


def words_of(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+(?:'[^\W\d_]+)?|\d+", text.lower())


def features(words: list[str]) -> list[str]:
    *_, before, last = "^", "^", *words
    return ["bias", f"last {last}", f"before {before}", f"pair {before} {last}"]


@cache
def _weights() -> dict[str, float]:
    return dict(json.loads(WEIGHTS_FILE.read_text("utf-8")))


def _ends_inside_a_number(text: str, phrases: Phrases) -> bool:
    """People read numbers out in groups, and each group sounds complete."""
    run = re.search(r"(?<![\d$:])\d[\d ,.-]*$", phrases.digit.sub("0", text).rstrip("?!"))
    digits = sum(map(str.isdigit, run[0])) if run else 0
    return digits not in _WHOLE_NUMBERS and digits >= (
        2 if phrases.number_topic.search(text) else 3
    )
