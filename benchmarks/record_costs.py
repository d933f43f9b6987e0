"""Record the costs that balance `--shard`, from a run of the default suites: python benchmarks/record_costs.py RUN"""

import sys
from pathlib import Path

from crossberg.results import runfile
from crossberg.scheduler.costs import write_cell_costs

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write_cell_costs(runfile.read(Path(sys.argv[1])).cells)
