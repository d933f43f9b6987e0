"""Make termination signals run the same cleanup as Ctrl-C."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def handle_termination_signals() -> Iterator[None]:
    """Raise `KeyboardInterrupt` on SIGTERM and SIGHUP, unless they are ignored (as by nohup) or handled."""
    with ExitStack() as exit_stack:
        for signal_number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(signal_number) is signal.SIG_DFL:
                signal.signal(signal_number, signal.default_int_handler)
                exit_stack.callback(signal.signal, signal_number, signal.SIG_DFL)
        yield
