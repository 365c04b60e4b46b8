"""A phone call over Twilio Media Streams: mu-law both ways, with marks and `clear`."""

import asyncio
import base64
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, JsonValue, TypeAdapter

from midword.agent.audio import Audio
from midword.agent.phone import Parties
from midword.agent.ports import LineClosedError
from midword.transports.g711 import PHONE_RATE, mulaw
from midword.transports.limits import MEDIA_TIMEOUT, START_TIMEOUT, BadMessageError
from midword.transports.sockets import JsonSocket
from midword.transports.telephone import Telephone, vanished
from midword.transports.twilio.webhook import TICKET, Webhook


def _from_base64(payload: object) -> bytes:
    if not isinstance(payload, str):
        raise ValueError("expected base64 text")
    return base64.b64decode(payload, validate=True)  # pydantic's own skips bad characters


class _Format(BaseModel):
    encoding: Literal["audio/x-mulaw"] = "audio/x-mulaw"
    sample_rate: Literal[8000] = Field(8000, alias="sampleRate")
    channels: Literal[1] = 1


class _Stream(BaseModel):
    sid: str = Field(alias="streamSid", max_length=128)
    account: str = Field("", alias="accountSid")
    call: str = Field("", alias="callSid")
    parameters: dict[str, JsonValue] | None = Field(None, alias="customParameters")
    format: _Format | None = Field(None, alias="mediaFormat")


class _Start(BaseModel):
    event: Literal["start"]
    start: _Stream


class _Payload(BaseModel):
    payload: Annotated[bytes, BeforeValidator(_from_base64)]
    track: str = "inbound"


class _Media(BaseModel):
    event: Literal["media"]
    media: _Payload


class _Name(BaseModel):
    name: str


class _Mark(BaseModel):
    event: Literal["mark"]
    mark: _Name


class _Digit(BaseModel):
    digit: str


class _Key(BaseModel):
    event: Literal["dtmf"]
    dtmf: _Digit


class _Other(BaseModel):
    event: Literal["connected", "stop"]


_Message = _Start | _Media | _Mark | _Key | _Other
_MESSAGE: TypeAdapter[_Message] = TypeAdapter(Annotated[_Message, Field(discriminator="event")])


class TwilioLine(Telephone):
    sample_rate = PHONE_RATE

    def __init__(self, socket: JsonSocket, stream: _Stream, webhook: Webhook | None) -> None:
        parameters = {name: str(value) for name, value in (stream.parameters or {}).items()}
        ticket = parameters.pop(TICKET, "")
        if webhook and not webhook.redeems(ticket, stream.call, parameters):
            raise socket.refuse("the stream has no valid ticket: it must start at the webhook")
        ends = parameters.pop("From", ""), parameters.pop("To", "")
        super().__init__(
            Parties(*ends, parameters | ({"CallSid": stream.call} if stream.call else {}))
        )
        self.cannot_transfer = "" if webhook else "a transfer on Twilio needs --twilio-url"
        self.last_mark = 0
        self._socket, self._stream, self._webhook = socket, stream, webhook
        self._pending: dict[str, int] = {}

    @classmethod
    async def answer(cls, socket: JsonSocket, webhook: Webhook | None) -> "TwilioLine":
        try:
            async with asyncio.timeout(START_TIMEOUT):
                while (message := await socket.receive(_MESSAGE)).event == "connected":
                    pass
        except TimeoutError:
            raise socket.refuse(f"no 'start' message in {START_TIMEOUT} s") from None
        if not isinstance(message, _Start):
            raise socket.refuse(f"'{message.event}' came before 'start'")
        return cls(socket, message.start, webhook)

    async def receive(self) -> Audio:
        try:
            async with asyncio.timeout(MEDIA_TIMEOUT):
                return await self._next_audio()
        except TimeoutError:
            raise self._socket.blame(vanished()) from None
        except BadMessageError as error:
            raise self._socket.blame(error) from None

    async def _next_audio(self) -> Audio:
        while True:
            match await self._socket.receive(_MESSAGE):
                case _Media(media=media) if media.track == "inbound":
                    self._real_time.count(len(media.payload))
                    return mulaw.decode(media.payload)
                case _Mark(mark=mark):
                    self.last_mark = max(self.last_mark, self._pending.pop(mark.name, 0))
                case _Key(dtmf=key):
                    self._press(key.digit)
                case _Other(event="stop"):
                    raise LineClosedError("the caller hung up")

    async def transfer(self, target: str) -> None:
        assert self._webhook
        await self._webhook.api.transfer(self._stream.account, self._stream.call, target)

    def play(self, audio: Audio, mark: int | None = None) -> None:
        self._send("media", media={"payload": base64.b64encode(mulaw.encode(audio)).decode()})
        if mark is not None:
            self._pending[str(mark)] = mark
            self._send("mark", mark={"name": str(mark)})

    def clear(self) -> None:
        self._pending.clear()  # Twilio returns cleared marks just as it does played ones
        self._send("clear")

    def _send(self, event: str, **body: Any) -> None:
        self._socket.send({"event": event, "streamSid": self._stream.sid, **body})
