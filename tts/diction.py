"""Who says an agent's text, and in which language."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Diction:
    voice: str = ""  # the default
    language: str = "en"
    pronunciations: Mapping[str, str] = field(default_factory=dict)
    speakers: Mapping[str, str] = field(default_factory=dict)  # each name's voice
    languages: Mapping[str, str] = field(default_factory=dict)  # of the voices that have their own
