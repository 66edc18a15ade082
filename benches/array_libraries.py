"""NumPy's interface as emcompute and CuPy give it, and how to wait for each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from harness import Settings, optional


@dataclass(frozen=True)
class Library:
    xp: Any
    # Starts the work for an array, where that is not done at once.
    start: Callable[[Any], object]
    wait: Callable[[], object]

    def finish(self, result: Any) -> Any:
        self.start(result)
        self.wait()
        return result


def ours() -> Library | None:
    emc, xp = optional("emcompute"), optional("emcompute.numpy")
    return xp and Library(xp, xp.evaluate, emc.get_device().wait)


def cupy(settings: Settings) -> Library | None:
    xp = settings.peer("cupy")
    return xp and Library(xp, lambda _: None, xp.cuda.Device().synchronize)
