"""Gathers key presses into an entry, such as a menu choice or an account number."""

from midword.agent.events import KeysEntered, Wait
from midword.agent.ledger import Ledger

MOST_KEYS = 64


class Keypad:
    def __init__(self, ledger: Ledger, timeout: float) -> None:
        self.keys = ""
        self.expected: int | None = None
        self._ledger, self._timeout = ledger, timeout

    def press(self, key: str) -> str | None:
        """The entry, if this key completes it. A "#" that only ends one is left out."""
        if key == "#" and self.keys:
            return self.finish()
        self.keys += key
        if key == "#" or len(self.keys) >= (self.expected or MOST_KEYS):
            return self.finish()
        self._ledger.wait(Wait.KEY, self._timeout)
        return None

    def finish(self) -> str:
        entry, self.keys = self.keys, ""
        self._ledger.cancel(Wait.KEY)
        self._ledger.announce(KeysEntered(self._ledger.now, entry))
        return entry
