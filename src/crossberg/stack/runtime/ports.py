"""Find ports that are likely to remain free until the services have started."""

import random
import socket
from contextlib import suppress
from itertools import islice

from crossberg.stack.runtime.state import LOOPBACK

# Below the ephemeral range, which the kernel uses for outgoing connections and for binds to port 0.
_MIN_START_PORT, _MAX_START_PORT = 10240, 32000


def find_free_ports(count: int) -> list[int]:
    """Return `count` adjacent free ports from a random offset, so that concurrent stacks rarely collide."""
    start = random.SystemRandom().randrange(_MIN_START_PORT, _MAX_START_PORT)
    return list(islice(filter(_is_port_free, range(start, 1 << 16)), count))


def _is_port_free(port: int) -> bool:
    with suppress(OSError), socket.socket() as test_socket:
        test_socket.bind((LOOPBACK, port))
        return True
    return False
