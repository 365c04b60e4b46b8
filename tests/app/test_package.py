"""The wheel, used away from the checkout."""

import os
import shutil
import subprocess
import sys
import urllib.request
import zipfile
from pathlib import Path

import pytest

from tests.conftest import SMALL_LLM

ROOT = Path(__file__).parents[2]
SOURCES = ("agent", "asr", "tts", "transports")


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    skipped = shutil.ignore_patterns(".*", "__pycache__", "build", "*.egg-info")
    shutil.copytree(ROOT, folder / "source", symlinks=True, ignore=skipped)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", folder]
    subprocess.run([*build, folder / "source"], check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def test_the_wheel_has_every_file_and_claims_only_its_own_name(installed):
    assert {path.name.split("-")[0] for path in installed.iterdir()} == {"midword"}
    files = [path for name in SOURCES for path in (ROOT / name).rglob("*.*")]
    wanted = [path.relative_to(ROOT) for path in files if path.suffix != ".pyc"]
    assert len(wanted) > 40
    assert [path for path in wanted if not (installed / "midword" / path).is_file()] == []


def test_the_example_serves_its_page(installed):
    example = ROOT / "examples" / "hello.py"
    assert len(example.read_text().splitlines()) <= 10
    command = [sys.executable, "-m", "midword", "serve", example, "--port", "0"]
    with subprocess.Popen(
        [*command, "--llm-model", SMALL_LLM],
        cwd=installed,
        env=os.environ | {"PYTHONPATH": str(installed)},
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            url = server.stdout.readline().split()[-1]
            for path, text in (("/healthz", "ok"), ("/", "Start call"), ("/midword.js", "export")):
                with urllib.request.urlopen(url + path, timeout=30) as response:
                    assert text in response.read().decode()
        finally:
            server.terminate()


def test_importing_midword_loads_no_model_library():
    heavy = {"torch", "onnxruntime", "aiortc", "moshi", "nemo", "pocket_tts", "gradium"}
    code = f"import midword, sys; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
