"""Placing and redirecting calls through Twilio's REST API."""

import os
import re
import ssl

import httpx2
from pydantic import BaseModel, ValidationError

from midword.agent.errors import MidwordError, describe
from midword.transports.twilio import twiml

_SID = re.compile(r"[A-Z]{2}[0-9a-fA-F]{32}")
_PATIENCE = 10


class _Answer(BaseModel):
    sid: str = ""
    code: int | None = None
    message: str | None = None


class TwilioApi:
    def __init__(self, auth_token: str) -> None:
        self._token = auth_token
        self._base = os.environ.get("TWILIO_API_URL", "https://api.twilio.com").rstrip("/")
        self._tls = ssl.create_default_context()  # slow enough to stall audio, so made now

    async def dial(self, account: str, to: str, caller_id: str, webhook: str) -> str:
        """Gives the new call's SID."""
        return await self._post(account, "Calls", {"To": to, "From": caller_id, "Url": webhook})

    async def transfer(self, account: str, call: str, target: str) -> None:
        await self._post(account, f"Calls/{_checked(call)}", {"Twiml": twiml.dial(target)})

    async def _post(self, account: str, resource: str, form: dict[str, str]) -> str:
        url = f"{self._base}/2010-04-01/Accounts/{_checked(account)}/{resource}.json"
        try:
            async with httpx2.AsyncClient(timeout=_PATIENCE, verify=self._tls) as client:
                response = await client.post(url, data=form, auth=(account, self._token))
            answer = _Answer.model_validate_json(response.content)
        except httpx2.HTTPError as error:
            raise MidwordError(f"cannot reach Twilio: {describe(error)}") from None
        except ValidationError:
            raise MidwordError(f"Twilio answered {response.status_code}, not in JSON") from None
        if not response.is_success:
            raise MidwordError(f"Twilio refused, with code {answer.code}: {answer.message}")
        return answer.sid


def _checked(sid: str) -> str:
    if not _SID.fullmatch(sid):
        raise MidwordError("a Twilio SID is two capitals and 32 hex digits")
    return sid
