"""Tasks that nobody awaits. The event loop would let them be collected, so they are kept here."""

import asyncio
from collections.abc import Coroutine
from typing import Any


class Tasks(set[asyncio.Task[None]]):
    def start(
        self, work: Coroutine[Any, Any, None], group: asyncio.TaskGroup | None = None
    ) -> asyncio.Task[None]:
        self.add(task := (group or asyncio).create_task(work))
        task.add_done_callback(self.discard)
        return task

    def cancel(self) -> None:
        for task in self:
            task.cancel()

    async def stop(self) -> None:
        self.cancel()
        await asyncio.gather(*self, return_exceptions=True)
