"""What loading any model involves."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from midword.agent.errors import MidwordError, describe
from midword.settings import Settings


def device_for(settings: Settings) -> torch.device:
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise MidwordError("cannot use device 'cuda': torch finds no GPU, or was built without")
    return torch.device("cuda" if settings.device != "cpu" and torch.cuda.is_available() else "cpu")


@contextmanager
def loading(what: str) -> Iterator[None]:
    torch.set_num_threads(1)  # each model has a thread; more would only fight over the cores
    try:
        yield
    except MidwordError:
        raise
    except Exception as error:
        absent = isinstance(error, FileNotFoundError) and error.filename
        cause = f"{absent} is missing" if absent else describe(error)
        raise MidwordError(f"cannot load {what}: {cause}") from error
