"""The results as text: a table for each scenario, and a chart of where a reply's time goes."""

from collections.abc import Iterator

from midword.bench.score import Row

_CHART_WIDTH = 50


def report(results: list[Row]) -> Iterator[str]:
    for scenario in dict.fromkeys(result["scenario"] for result in results):
        columns = [result for result in results if result["scenario"] == scenario]
        yield f"\n{scenario:26}" + "".join(f"{_title(column):>16}" for column in columns)
        for key in dict.fromkeys(key for column in columns for key in column["summary"]):
            values = (column["summary"].get(key) for column in columns)
            yield f"{key:26}" + "".join(f"{'' if v is None else f'{v:g}':>16}" for v in values)
        if scenario == "reply":
            for column in columns:
                yield from _chart(column)


def _title(result: Row) -> str:
    name = result["system" if result["transport"] in ("", "twilio") else "transport"]
    return f"{name} x{result['calls']}"


def _chart(result: Row) -> Iterator[str]:
    if total := sum(result["stages_ms"].values()):
        yield f"\nThe mean reply of {_title(result)}: {total} ms"
        start = 0
        for stage, spent in result["stages_ms"].items():
            left, right = (round(at * _CHART_WIDTH / total) for at in (start, start + spent))
            yield f"{stage:12}{spent:5} ms |{' ' * left + '#' * (right - left):{_CHART_WIDTH}}|"
            start += spent
