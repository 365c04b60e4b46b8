"""Two replicas on a local Ray cluster: calls scale it up, one is killed, and one is drained.

    unshare -rn sh -c 'ip link set lo up && python -m benchmarks.ray_cluster [--no-models]'

Ray listens on every interface and asks for cloud metadata, so this runs only where loopback is the
whole network, and turns that look-up off. The models must be in the cache.
"""

import argparse
import asyncio
import json
import os
import signal
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from midword.bench.line import HungUpError, Line
from midword.bench.wires.twilio import TwilioWire
from midword.store.tiers import cache_folder

_PORT = 8000
_PATIENCE = 240
_APP = """
import os
import numpy as np
from midword import Agent, events

class Parts:
    sample_rate = 8000

    async def transcribe(self, audio):
        return ""

    async def synthesize(self, text, voice):
        yield np.float32(0.1 * np.sin(np.arange(4000)))

agent = Agent(greeting="Hello.", llm_url="http://127.0.0.1:9", **({parts}))

@agent.on(events.CallStarted)
def note_replica(call):
    with open({folder!r} + "/" + call.parameters["CallSid"][2:], "w") as file:
        file.write(str(os.getpid()))

@agent.on(events.KeyPressed)
def answer(call):
    call.say("Still here.")
"""


class Caller:
    def __init__(self, folder: Path) -> None:
        self.line, self._folder, self.leaving = Line(np.random.default_rng(0), 600), folder, False
        self.task = asyncio.create_task(self._call())

    async def _call(self) -> None:
        async with self.line.connect(
            partial(TwilioWire.dial, f"ws://127.0.0.1:{_PORT}/twilio")
        ) as self.wire:
            with suppress(HungUpError):
                while not self.leaving:
                    await self.line.wait(0)

    @property
    def replica(self) -> int:
        file = self._folder / self.wire._sid[2:] if hasattr(self, "wire") else None
        return int(file.read_text() or 0) if file and file.exists() else 0

    async def is_answered(self) -> bool:
        await until(lambda: self.task.done() or not self.line.audible(0.5))
        if not self.task.done():
            await self.wire.press("1")
        await until(lambda: self.task.done() or self.line.audible(0.1))
        return not self.task.done()


async def until(condition: Callable[[], object]) -> None:
    async with asyncio.timeout(_PATIENCE):
        while not condition():
            await asyncio.sleep(0.05)


async def exercise(folder: Path) -> dict[str, object]:
    from ray import serve

    from midword.ray import build

    def deploy(most: int) -> None:
        app = build({"app": folder / "app.py", "max_replicas": most, "max_calls": 5, "cpus": 0})
        # With its version unchanged, Serve only scales it, and does not replace the replicas.
        app._bound_deployment._version = "1"
        serve.run_many([serve.RunTarget(app)], wait_for_applications_running=most > 1)

    async def replicas(state: str, count: int) -> None:
        def counted() -> int:
            return (
                serve.status()
                .applications["default"]
                .deployments["midword"]
                .replica_states.get(state, 0)
            )

        async with asyncio.timeout(_PATIENCE):
            while await asyncio.to_thread(counted) != count:
                await asyncio.sleep(0.5)

    async def place(count: int) -> list[Caller]:
        callers = []
        for _ in range(count):
            callers.append(caller := Caller(folder))
            await until(lambda: caller.replica or caller.task.done())
            await asyncio.sleep(0.3)
        return callers

    async def hang_up(callers: list[Caller]) -> None:
        for caller in callers:
            caller.leaving = True
        await asyncio.gather(*(caller.task for caller in callers))

    seen: dict[str, object] = {}
    await asyncio.to_thread(deploy, 2)
    callers = await place(4)
    await replicas("RUNNING", 2)
    seen["four calls started a second replica"] = True
    await asyncio.sleep(2)
    callers += await place(3)
    seen["calls on each replica"] = list(Counter(caller.replica for caller in callers).values())

    doomed = callers[-1].replica
    os.kill(doomed, signal.SIGKILL)
    await until(lambda: all(caller.task.done() for caller in callers if caller.replica == doomed))
    others = [caller for caller in callers if caller.replica != doomed]
    seen["ended by the kill"] = len(callers) - len(others)
    seen["others still answered"] = [await caller.is_answered() for caller in others]

    await asyncio.sleep(3)
    await replicas("RUNNING", 2)
    await asyncio.sleep(2)
    callers = others + await place(2)
    seen["replicas with calls, before draining"] = len({caller.replica for caller in callers})
    await asyncio.to_thread(deploy, 1)
    await replicas("STOPPING", 1)
    await asyncio.sleep(25)  # longer than Serve would wait by itself
    seen["answered while draining"] = [await caller.is_answered() for caller in callers]
    await hang_up(callers)
    await replicas("STOPPING", 0)
    await replicas("RUNNING", 1)
    return seen


def main(no_models: bool) -> None:
    if [name for name, state in psutil.net_if_stats().items() if state.isup] != ["lo"]:
        raise SystemExit("run this in a network namespace of its own")
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"MIDWORD_CACHE": str(cache_folder()), "MIDWORD_NO_TOKEN": "1", "HOME": home}
        os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        parts = "dict(asr=Parts(), tts=Parts())" if no_models else "{}"
        Path(home, "app.py").write_text(_APP.format(parts=parts, folder=home))
        import ray
        from ray import serve

        ray.init(
            "local",
            num_cpus=2,
            include_dashboard=False,
            object_store_memory=10**8,
            log_to_driver=False,
            _temp_dir=f"{home}/r",
        )
        try:
            serve.start(http_options={"host": "127.0.0.1", "port": _PORT})
            print(json.dumps(asyncio.run(exercise(Path(home)))))
        finally:
            serve.shutdown()
            ray.shutdown()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-models", action="store_true")
    main(**vars(parser.parse_args()))
