"""A small chat model in this process, so that the first run needs no server and no key."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers.decoders import DecodeStream

from midword.agent.history import Message
from midword.agent.llm.chat import as_chat
from midword.agent.llm.weights import load_model
from midword.agent.worker import Worker

_CONTEXT = 2048  # tokens of prompt; each costs 80 kB of cache in the default model
_READ_AT_ONCE = 16  # tokens in one job, so that a barge-in or another call never waits long
_LONG_REPLY = 60  # tokens; a small model rambles, so it is stopped at the next full stop
_LONGEST_REPLY = 160
_REPETITION_PENALTY = 1.15
_SPOKEN_TOKEN_SECONDS = 0.2


class EmbeddedLlm:
    def __init__(self, folder: Path) -> None:
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder)
        if not self.tokenizer.chat_template:
            raise ValueError("it has no chat template")
        self.model = load_model(folder)
        arguments = inspect.signature(self.model.forward).parameters  # transformers 5 renames it
        self.cache_argument = "cache" if "cache" in arguments else "past_key_values"
        self.worker = Worker("llm")

    @asynccontextmanager
    async def open(self, instructions: str) -> AsyncIterator["Chat"]:
        chat = Chat(self)
        reading = asyncio.create_task(chat.read_ahead(instructions))
        try:
            yield chat
        finally:
            reading.cancel()


class Chat:
    """One call's KV cache. Each reply reads only the part of its prompt that is new."""

    def __init__(self, llm: EmbeddedLlm) -> None:
        self._llm = llm
        self._cache = transformers.DynamicCache()
        self._cached: list[int] = []
        self._forgotten = 0  # how many of the oldest messages no longer fit
        self._turn = asyncio.Lock()
        self.tokens_read = 0

    async def read_ahead(self, instructions: str) -> None:
        """Read the instructions while the caller is still talking."""
        async with self._turn:
            await self._read(self._encode([Message("system", instructions)]), slack=1.0)

    async def reply(
        self, messages: Sequence[Message], tools: Sequence[dict[str, Any]] = ()
    ) -> AsyncGenerator[str, None]:
        tokenizer = self._llm.tokenizer
        decoder = DecodeStream(skip_special_tokens=True)
        said: list[int] = []
        async with self._turn:
            prompt = self._fit(messages)
            while len(said) < _LONGEST_REPLY:
                logits = await self._read(prompt + said, slack=len(said) * _SPOKEN_TOKEN_SECONDS)
                said.append(_choose(logits, said))
                if said[-1] == tokenizer.eos_token_id:
                    return
                if text := decoder.step(tokenizer.backend_tokenizer, said[-1]):
                    yield text
                    if len(said) > _LONG_REPLY and text.rstrip().endswith((".", "!", "?")):
                        return

    def _encode(self, messages: Sequence[Message]) -> list[int]:
        tokenizer = self._llm.tokenizer
        text = tokenizer.apply_chat_template(
            as_chat(messages), tokenize=False, add_generation_prompt=True
        )
        return list(tokenizer.encode(text, add_special_tokens=False))

    def _fit(self, messages: Sequence[Message]) -> list[int]:
        """Forgetting a message voids the cache after it, so do that seldom and in bulk."""
        system, *turns = messages
        prompt = self._encode([system, *turns[self._forgotten :]])
        if len(prompt) > _CONTEXT:
            self._forgotten = max(0, len(turns) - 3)
            prompt = self._encode([system, *turns[self._forgotten :]])
        return prompt

    async def _read(self, tokens: list[int], slack: float) -> torch.Tensor:
        """The logits that follow `tokens`."""
        while (logits := await self._llm.worker.run(partial(self._step, tokens), slack)) is None:
            pass
        return logits

    @torch.inference_mode()
    def _step(self, tokens: list[int]) -> torch.Tensor | None:
        pairs = enumerate(zip(self._cached, tokens[:-1], strict=False))
        shared = next((n for n, (a, b) in pairs if a != b), min(len(self._cached), len(tokens) - 1))
        if shared < len(self._cached):
            self._cache.crop(shared - len(self._cached))
        new = tokens[shared : shared + _READ_AT_ONCE]
        cache = {self._llm.cache_argument: self._cache}
        output = self._llm.model(torch.tensor([new]), use_cache=True, logits_to_keep=1, **cache)
        self._cached = tokens[: shared + len(new)]
        self.tokens_read += len(new)
        logits: torch.Tensor = output.logits[0, -1]
        return logits if len(self._cached) == len(tokens) else None


def _choose(logits: torch.Tensor, said: list[int]) -> int:
    scores = logits.numpy().copy()
    scores[said] -= abs(scores[said]) * (1 - 1 / _REPETITION_PENALTY)
    return int(scores.argmax())
