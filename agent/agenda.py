"""What waits for the floor to be free."""

from collections import deque
from dataclasses import dataclass, field

from midword.agent.events import HangupRequested, SayRequested


@dataclass
class Agenda:
    lines: deque[SayRequested] = field(default_factory=deque)
    typed: list[str] = field(default_factory=list)
    unanswered_since: float | None = None  # a stored turn or a tool's result awaits a reply
    hangup: HangupRequested | None = None
    transferring: bool = False
    tool_rounds: int = 0  # since the caller's last turn
    idle_prompts: int = 0
    unheard: int = 0  # turns in a row that got no transcript

    @property
    def leaving(self) -> bool:
        """The agent only has its last words to say, and takes no more turns."""
        return self.hangup is not None and not self.hangup.patient

    def on_turn(self) -> None:
        self.lines = deque(line for line in self.lines if not line.greeting)
        self.tool_rounds = self.idle_prompts = 0
