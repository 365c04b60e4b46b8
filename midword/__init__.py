"""A full-duplex voice agent.

The public API is these names, and those of `midword.events`, `midword.parts` and
`midword.testing`. All other modules are internal.
"""

import os

# ONNX Runtime reports to its maker unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

from midword.agent.call import Call
from midword.agent.errors import MidwordError
from midword.agent.policy import TurnPolicy
from midword.api import Agent, answering, asgi_app, serve
from midword.tokens import call_token

__all__ = [
    "Agent",
    "Call",
    "MidwordError",
    "TurnPolicy",
    "answering",
    "asgi_app",
    "call_token",
    "serve",
]
