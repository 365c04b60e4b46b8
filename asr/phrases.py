"""The words by which the end of a turn, and a plea to stop, are known in each language."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Phrases:
    digit: re.Pattern[str]
    number_topic: re.Pattern[str]
    short_answer: re.Pattern[str]
    hesitation: re.Pattern[str]  # an ending that no sentence has
    stops: tuple[str, ...]


PHRASES = {
    "en": Phrases(
        re.compile(r"\b(?:zero|oh|one|two|three|four|five|six|seven|eight|nine)\b"),
        re.compile(r"\b(?:number|code|phone|zip|pin|account|card|extension|reference)\b"),
        re.compile(
            r"(?:(?:yes|yeah|yep|no|nope|stop|wait|ok|okay|sure|right|"
            r"hello|hi|thanks|please) ?){1,2}"
        ),
        re.compile(
            r"\b(?:u+[mh]+|e+r+m*|and|or|but|because|the|my|your|"
            r"(?:with|for|of|have|want|need) an?)\W*$"
        ),
        ("stop", "no", "wait"),
    ),
    "fr": Phrases(
        re.compile(r"\b(?:zéro|deux|trois|quatre|cinq|six|sept|huit|neuf)\b"),
        re.compile(r"\b(?:numéro|code|téléphone|compte|carte|poste|référence)\b"),
        re.compile(
            r"(?:(?:oui|ouais|non|stop|attendez|attends|ok|d'accord|"
            r"bonjour|allô|merci|voilà) ?){1,2}"
        ),
        re.compile(
            r"(?<![\w-])(?:h?e+u+h+|et|ou|mais|que|qui|parce|le|la|les|de|du|des|à|au|aux|mon|ma|mes|"
            r"votre|vos|pour|avec|je|voudrais|aimerais|(?:pour|avec|voudrais|veux|ai) une?)\W*$"
        ),
        ("stop", "non", "pardon"),
    ),
}
