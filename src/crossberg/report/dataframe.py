"""Load a run as a pandas DataFrame."""

import warnings
from pathlib import Path

import pandas as pd

from crossberg.report.formatting import get_incomplete_warning
from crossberg.report.rows import Row, create_rows
from crossberg.results.runfile import read


def load(path: str | Path) -> pd.DataFrame:
    """Return one row per cell of the run file or output directory at `path`. Warn if the run is incomplete."""
    results = read(Path(path).expanduser())
    if warning := get_incomplete_warning(results):
        warnings.warn(warning, stacklevel=2)
    return pd.DataFrame(create_rows(results), columns=list(Row._fields))
