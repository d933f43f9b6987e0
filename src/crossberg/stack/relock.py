"""Regenerate shipped lock files: `python -m crossberg.stack.relock LOCK...`."""

import sys
from pathlib import Path

from crossberg.artifacts import rewrite_lock

if __name__ == "__main__":
    for argument in sys.argv[1:]:
        rewrite_lock(Path(argument))
