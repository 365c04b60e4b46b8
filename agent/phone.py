"""What a telephone line has beyond audio: who is calling, keys, hold and transfer."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from midword.agent.errors import MidwordError, printable
from midword.agent.events import Event

_NUMBER = re.compile(r"\+?[0-9*]{1,32}")
SIP_ADDRESS = re.compile(
    r"sip:([\w.+*~%-]{1,128}@)?([a-z0-9.-]{1,253}|\[[0-9a-f:]{2,45}\])(:\d{1,5})?(;[\w.=:@-]{1,128}){0,8}",
    re.ASCII | re.IGNORECASE,
)


@dataclass(frozen=True)
class Parties:
    caller: str = ""  # the person on the line, also when the agent dialled them
    called: str = ""  # the agent's own number or name
    parameters: Mapping[str, str] = field(default_factory=dict)


class Phone:
    """A base for lines that are telephones. By itself, it is one that can do none of this."""

    parties = Parties()
    held = False  # by the far end
    cannot_transfer = "this line cannot be transferred"  # empty if it can
    report: Callable[[Event], None] = staticmethod(lambda event: None)  # the call sets it

    async def transfer(self, target: str) -> None:
        """Returns once the caller has been handed over. Raises if they are still on the line."""
        raise MidwordError(self.cannot_transfer)


def checked_target(text: object) -> str:
    """An LLM may have written it, and it goes into XML and SIP headers."""
    if isinstance(text, str):
        if _NUMBER.fullmatch(number := re.sub(r"[ ().-]", "", text)):
            return number
        if SIP_ADDRESS.fullmatch(text):
            return text
    raise MidwordError(f"'{printable(str(text))[:60]}' is neither a number nor a sip: address")
