"""Everything that can be set, in code, in a config file or by a flag."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AnyUrl,
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    IPvAnyAddress,
    JsonValue,
    UrlConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from midword.agent.errors import MidwordError, describe
from midword.agent.phone import SIP_ADDRESS
from midword.agent.policy import TurnPolicy

PIPER_VOICE = "en_US-ljspeech-medium"
_INSTRUCTIONS = "You are a friendly voice assistant. Answer in one to three short, plain sentences."

_Port = Annotated[int, Field(ge=0, le=65535)]
_ServiceUrl = Annotated[AnyUrl, UrlConstraints(allowed_schemes=["http", "https", "ws", "wss"])]
_BrokerUrl = Annotated[
    AnyUrl, UrlConstraints(allowed_schemes=["mqtt", "mqtts"], host_required=True)
]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    version: Literal[1] = 1  # of the config file's format
    host: str = Field("127.0.0.1", description="address to listen on")
    port: _Port = Field(8765, description="port to listen on")
    sip_port: _Port | None = Field(None, description="answer SIP calls on this UDP port")
    sip_account: str | None = Field(None, description="register as sip:USER@HOST[:PORT]")
    audiosocket_port: _Port | None = Field(None, description="answer Asterisk on this TCP port")
    twilio_url: HttpUrl | None = Field(None, description="at which Twilio reaches this server")
    public_ip: IPvAnyAddress | None = Field(None, description="at which callers' audio reaches it")
    udp_ports: str | None = Field(None, pattern=r"^\d{1,5}-\d{1,5}$", description="A-B, for audio")
    instructions: str = Field(_INSTRUCTIONS, description="the LLM's system prompt")
    greeting: str | None = Field(None, description="said first; without one, the caller starts")
    notice: str | None = Field(None, description="said before the greeting, uninterruptibly")
    llm_url: HttpUrl | None = Field(None, description="OpenAI-style base URL; else an embedded LLM")
    llm_model: str | None = Field(None, description="model at that URL, or the embedded model")
    llm_context: int = Field(4096, ge=512, description="tokens that the LLM at that URL can take")
    llm_options: dict[str, JsonValue] = {}
    asr: str = Field("openai/whisper-base", description="a Whisper, openai:MODEL or deepgram:MODEL")
    asr_url: _ServiceUrl | None = Field(None, description="in place of the ASR service's own")
    vocabulary: tuple[str, ...] = ()
    tts: str = Field("piper", pattern=r"^(piper|openai:.+)$", description="piper or openai:MODEL")
    tts_url: HttpUrl | None = Field(None, description="in place of the TTS service's own")
    voice: str = Field(PIPER_VOICE, description="the engine's name for it; or a Piper file")
    voices: tuple[str, ...] = ()
    pronunciations: dict[Annotated[str, Field(pattern=r"^\S+$")], str] = {}
    record: Path | None = Field(None, description="folder for each call's event log and audio")
    mqtt: _BrokerUrl | None = Field(None, description="mqtt[s]://[USER:PASSWORD@]HOST[/PREFIX]")
    device: Literal["auto", "cpu", "cuda"] = Field("auto", description="for the voice and the ASR")
    turns: TurnPolicy = TurnPolicy()

    @field_validator("llm_options")
    @classmethod
    def _leaves_the_request_alone(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := options.keys() & {"messages", "stream", "tools", "n"}:
            raise ValueError(f"midword sets '{min(taken)}' itself")
        return options

    @field_validator("sip_account")
    @classmethod
    def _is_a_sip_address(cls, address: str | None) -> str | None:
        if address and not SIP_ADDRESS.fullmatch(address):
            raise ValueError("give sip:USER@HOST, with any password in MIDWORD_SIP_PASSWORD")
        return address

    @model_validator(mode="after")
    def _has_room_for_a_call(self) -> Self:
        if not 0 < self.udp_port_range.start < self.udp_port_range.stop - 2 <= 65534:
            raise ValueError("udp_ports must be A-B, with at least three ports from 1 to 65535")
        return self

    @property
    def udp_port_range(self) -> range:
        first, last = map(int, (self.udp_ports or "16384-32767").split("-"))
        return range(first, last + 1)

    @property
    def all_voices(self) -> tuple[str, ...]:
        """The default first."""
        unchosen = self.voice == PIPER_VOICE and self.tts.startswith("openai:")
        return tuple(dict.fromkeys(["alloy" if unchosen else self.voice, *self.voices]))

    def updated(self, changes: Mapping[str, Any], source: str) -> Self:
        """With `changes` on top; None changes nothing. `source` is named in any error."""
        values = self.model_dump()
        for key, value in changes.items():
            if key == "turns" and isinstance(value, dict):
                values[key] |= value
            elif value is not None:
                values[key] = value
        try:
            return self.model_validate(values)
        except ValidationError as error:
            raise MidwordError(f"{source}: {describe(error)}") from None

    def updated_from(self, file: Path) -> Self:
        try:
            return self.updated(tomllib.loads(read_text(file)), str(file))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise MidwordError(f"{file} is not valid TOML: {describe(error)}") from None


def read_text(file: Path) -> str:
    try:
        return file.read_text("utf-8-sig")
    except OSError as error:
        raise MidwordError(f"cannot read {file}: {describe(error)}") from None
    except UnicodeDecodeError:
        raise MidwordError(f"cannot read {file}: it is not UTF-8 text") from None
