"""Whisper finds words in anything: a cough is "I'm sorry.". Its own odds give such words away."""

import re

from midword.agent.events import Impression
from midword.asr.recognition import Recognition

_SHORT = 1.35  # seconds: a word or two, with the pre-roll and the silence after
_STAMMER = re.compile(r".?([a-z]{1,4}?)(?:\W*\1){2,}\w{0,3}\W*")  # "Da-da-da", "Bapapap"
_CREDITS = re.compile(r"(?i)^sous-titr(?:es|age)\b|amara\.org")  # learned from French subtitles
_CLIPPED_STOP = re.compile(r"\b(?:t?op|up)\W*$")  # a phone line or an echo canceller eats the "s"


def is_invented(heard: Recognition) -> bool:
    """So plainly not speech that it deserves no answer even in a silence."""
    if _CREDITS.search(heard.text):
        return True
    return (heard.no_speech > 0.6 and heard.confidence < -1.4) or (
        heard.no_speech > 0.4 and heard.confidence < -2.0
    )


def impression(heard: Recognition, seconds: float) -> Impression:
    """What to make of the words if they were said over the agent."""
    if heard.stop > 0.3:
        return "words"
    if heard.no_speech > 0.33 and heard.confidence < -1.2:
        return "noise"
    if _STAMMER.fullmatch(heard.text.lower()):
        return "noise"
    words = len(heard.text.split())
    if seconds < _SHORT and words <= 2 and heard.confidence < -0.85:
        # Talking over a "stop" is the worse mistake, so slight odds of one are enough.
        if heard.stop > 0.012 or _CLIPPED_STOP.search(heard.text.lower()):
            return "stop"
        if heard.confidence < -1.1 or (words == 2 and heard.no_speech > 0.2):
            return "noise"
    return "noise" if seconds < _SHORT and words == 3 and heard.confidence < -1.2 else "words"
