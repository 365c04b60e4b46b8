"""Log lines that name their call and hold no secret, as text or as JSON."""

import json
import logging
import os
import re
from contextvars import ContextVar
from datetime import UTC, datetime

CALL_ID: ContextVar[str] = ContextVar("call_id", default="")  # each task of a call inherits it

_SECRETS = (
    *("MIDWORD_TOKEN", "MIDWORD_SIP_PASSWORD", "MIDWORD_MQTT_PASSWORD", "MIDWORD_TURN_SECRET"),
    *("MIDWORD_TURN_PASSWORD", "OPENAI_API_KEY", "DEEPGRAM_API_KEY", "GRADIUM_API_KEY"),
    *("KYUTAI_API_KEY", "TWILIO_AUTH_TOKEN", "HF_TOKEN"),
)
_SHORTEST_SECRET = 6  # a shorter one would match ordinary words
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s@]+@")


def _prepare(record: logging.LogRecord) -> bool:
    """A service's error may quote the key that it was sent."""
    message = _PASSWORD_IN_URL.sub("***@", record.getMessage())
    for name in _SECRETS:
        if len(secret := os.environ.get(name, "")) >= _SHORTEST_SECRET:
            message = message.replace(secret, "***")
    record.msg, record.args, record.call_id = message, (), CALL_ID.get()
    return True


logging.getLogger("midword").addFilter(_prepare)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        call = getattr(record, "call_id", "")
        return f"{record.name}: {f'call {call}: ' if call else ''}{record.message}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "call_id": getattr(record, "call_id", None),
            "message": record.getMessage(),
            "exception": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({k: v for k, v in fields.items() if v} | getattr(record, "fields", {}))


def log_to_stderr(style: str) -> None:
    """It leaves alone a program that has set up logging itself."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if style == "json" else _Text())
    logging.basicConfig(handlers=[handler])
    if (own := logging.getLogger("midword")).level == logging.NOTSET:
        own.setLevel(logging.INFO)
