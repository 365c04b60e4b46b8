import json
import sys
from pathlib import Path

import pytest

from midword import MidwordError
from tests.conftest import run_isolated


def test_calls_scale_it_up_and_outlast_anothers_death_and_a_drain():
    output = run_isolated(sys.executable, "-m", "benchmarks.ray_cluster", "--no-models")
    seen = json.loads(next(line for line in output.splitlines() if line.startswith(b"{")))
    assert len(seen["calls on each replica"]) == seen["replicas with calls, before draining"] == 2
    assert seen["others still answered"] == [True] * (7 - seen["ended by the kill"])
    assert set(seen["answered while draining"]) == {True}


@pytest.mark.parametrize(
    ("config", "cause"), [("", "anyone could call"), ("sip_port = 5060", "neither SIP")]
)
def test_what_cannot_work_there_is_refused(tmp_path, config, cause):
    from midword.ray import build

    Path(tmp_path, "c.toml").write_text(config)
    with pytest.raises(MidwordError, match=cause):
        build({"config": tmp_path / "c.toml"})
