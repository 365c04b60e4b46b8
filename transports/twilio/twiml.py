"""The TwiML documents that midword writes."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, tostring

BUSY = '<Response><Reject reason="busy" /></Response>'


def stream(url: str, parameters: Mapping[str, str]) -> str:
    response = Element("Response")
    media = SubElement(SubElement(response, "Connect"), "Stream", url=url)
    for name, value in parameters.items():
        SubElement(media, "Parameter", name=name, value=value)
    SubElement(response, "Hangup")  # reached when the agent closes the socket
    return tostring(response, "unicode")


def dial(target: str) -> str:
    response = Element("Response")
    noun = "Sip" if target.lower().startswith("sip:") else "Number"
    SubElement(SubElement(response, "Dial"), noun).text = target
    return tostring(response, "unicode")
