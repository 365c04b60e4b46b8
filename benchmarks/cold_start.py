"""The time from `midword serve` to a healthy server, from upstream, a mirror and a full cache.

    python -m benchmarks.cold_start [--rounds 3] [--replicas 8] [-- FLAGS FOR SERVE]

Upstream is the real hub, behind a local relay that counts what is asked of it.
"""

import argparse
import http.server
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import httpx2

_HUB = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
requests: Counter[tuple[str, str]] = Counter()


class _Relay(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        requests[self.command, self.path] += 1
        headers = {"accept-encoding": "identity"}
        with httpx2.stream(
            self.command, _HUB + self.path, headers=headers, follow_redirects=True, timeout=300
        ) as got:
            self.send_response(got.status_code)
            given = {
                name: value for hop in (got, *got.history) for name, value in hop.headers.items()
            }
            for name in ("x-repo-commit", "x-linked-etag", "etag"):
                if name in given:
                    self.send_header(name, given[name])
            if size := got.headers.get("content-length"):
                self.send_header("content-length", size)
            self.end_headers()
            self.wfile.writelines(got.iter_raw(1 << 20))

    do_HEAD = do_GET


@contextmanager
def served(handler: type | partial) -> Iterator[str]:
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def start(homes: list[Path], hub: str, flags: list[str]) -> float:
    """Seconds until all are healthy. Each has its own caches, in its home."""
    began, servers = time.monotonic(), {}
    requests.clear()
    try:
        for home in homes:
            with socket.create_server(("127.0.0.1", 0)) as spare:
                port = spare.getsockname()[1]
            caches = {
                "MIDWORD_CACHE": f"{home}/midword",
                "HF_HOME": f"{home}/hub",
                "HF_ENDPOINT": hub,
            }
            command = [sys.executable, "-m", "midword", "serve", f"--port={port}", *flags]
            environment = os.environ | caches | {"HF_HUB_DISABLE_PROGRESS_BARS": "1"}
            servers[port] = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)
        for port, server in servers.items():
            assert server.stdout
            assert server.stdout.readline(), "it did not start"
            httpx2.get(f"http://127.0.0.1:{port}/healthz", timeout=60).raise_for_status()
        return time.monotonic() - began
    finally:
        for server in servers.values():
            server.kill()
            server.wait()


def each_way(root: Path, hub: str, flags: list[str]) -> Iterator[tuple[str, float]]:
    mirror = root / "first/midword"
    with served(partial(http.server.SimpleHTTPRequestHandler, directory=mirror)) as url:
        for name, home, more in (
            ("upstream", "first", []),
            ("mirror folder", "second", [f"--mirror={mirror}"]),
            ("mirror URL", "third", [f"--mirror={url}"]),
            ("full cache", "third", []),
        ):
            took = start([root / home], hub, flags + more)
            print(f"{name}: {took:.1f} s, {requests.total()} requests upstream", flush=True)
            yield name, took


def main(rounds: int, replicas: int, flags: list[str]) -> None:
    http.server.BaseHTTPRequestHandler.log_message = lambda *_: None
    with tempfile.TemporaryDirectory() as scratch, served(_Relay) as hub:
        root, times = Path(scratch), defaultdict(list)
        for _ in range(rounds):
            with tempfile.TemporaryDirectory() as fresh:
                for name, took in each_way(Path(fresh), hub, flags):
                    times[name].append(took)
        for name, seconds in times.items():
            gain = median(times["upstream"]) / median(seconds)
            print(f"{name}, median of {rounds}: {median(seconds):.1f} s ({gain:.1f}x)", flush=True)
        if replicas:
            homes = [root / f"replica{n}" for n in range(replicas)]
            took = start(homes, hub, [*flags, f"--mirror={root / 'empty'}"])
            taken = [
                n for (verb, path), n in requests.items() if verb == "GET" and "/resolve/" in path
            ]
            print(
                f"{replicas} together: {took:.1f} s; {len(taken)} files, in {sum(taken)} downloads"
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--replicas", type=int, default=8)
    parser.add_argument("flags", nargs="*")
    main(**vars(parser.parse_args()))
