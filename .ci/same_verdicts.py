"""Fail unless both run files give the same verdicts for the scenarios of the second."""

import json
import sys
from pathlib import Path


def read_verdicts(path: str) -> set[tuple[str, ...]]:
    records = map(json.loads, Path(path).read_text(encoding="utf-8").splitlines())
    cells = (record for record in records if record["record"] == "cell")
    return {tuple(str(cell[key]) for key in ("scenario", "writer", "reader", "verdict")) for cell in cells}


if __name__ == "__main__":
    reference, actual = map(read_verdicts, sys.argv[1:])
    scenarios = {scenario for scenario, *_ in actual}
    expected = {cell for cell in reference if cell[0] in scenarios}
    for cell in sorted(expected ^ actual):
        print(f"only in {sys.argv[1 if cell in expected else 2]}:", *cell)
    if expected != actual or not actual:
        sys.exit("the runs differ, or have no cells")
    print(f"{len(actual)} cells have the same verdict in both runs")
