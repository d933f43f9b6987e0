"""The thread pool that executes plans."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from crossberg.executor.plan_executor import PlanExecutor

# A plan mostly waits for an engine. Each connection limits its own statements, so more plans do not overload one.
MAX_CONCURRENT_PLANS = min(16, 4 * (os.process_cpu_count() or 1))


@contextmanager
def open_thread_pool(executor: PlanExecutor, serial: bool = False) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(1 if serial else MAX_CONCURRENT_PLANS)
    try:
        yield pool
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        executor.close_connections()
        raise
    finally:
        pool.shutdown()
