"""Run the Python script that the first argument names, and exit when stdin closes.

Stdin is a pipe from the parent, which the kernel closes however the parent exits. This file runs without crossberg
on the import path.
"""

import os
import runpy
import sys
import threading


def _exit_when_stdin_closes() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_exit_when_stdin_closes, daemon=True).start()
    sys.argv = sys.argv[1:]
    runpy.run_path(sys.argv[0], run_name="__main__")
