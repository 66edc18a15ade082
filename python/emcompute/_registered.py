"""Keeps registered arrays alive until the library has let go of them.

A signal handler or a finaliser may close a registration in the middle of a call that uses it. The library cannot wait
there, so it is asked again as later calls return.
"""

from collections import deque

from ._ffi import CData, keep_past_exit, lib

# By `id`. Should an exception cut `unregister` short, the memory leaks and is not freed while it is registered.
alive: dict[int, CData] = {}
refused: deque[CData] = deque()

keep_past_exit(alive)


def unregister(memory: CData) -> None:
    if lib.emc_host_unregister(memory):
        refused.append(memory)
    else:
        del alive[id(memory)]


def retry() -> None:
    for _ in range(len(refused)):
        try:
            memory = refused.popleft()
        except IndexError:  # Another thread took it.
            break
        unregister(memory)
