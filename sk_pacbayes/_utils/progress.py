"""Progress on standard error: a tqdm bar where tqdm is installed, plain lines where it is not."""

import sys
import time
from typing import Any

_SECONDS_BETWEEN_LINES = 1.0


class Progress:
    """One stage of a fit, as a context manager. ``total`` is None where it is not known."""

    def __init__(self, name: str, total: int | None, unit: str, *, enabled: bool) -> None:
        self.name, self.total, self.unit, self.enabled = name, total, unit, enabled
        self._done = 0
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        if self.enabled:
            try:
                from tqdm import tqdm
            except ImportError:
                self._print()
            else:
                self._bar = tqdm(desc=self.name, total=self.total, unit=f" {self.unit}")
        return self

    def advance(self, count: int = 1) -> None:
        self._done += count
        if self._bar is not None:
            self._bar.update(count)
        elif self.enabled and time.monotonic() - self._printed_at > _SECONDS_BETWEEN_LINES:
            self._print()

    def __exit__(self, *error: object) -> None:
        if self._bar is not None:
            self._bar.close()
        elif self.enabled:
            self._print()

    def _print(self) -> None:
        total = "" if self.total is None else f"/{self.total}"
        print(f"{self.name}: {self._done}{total} {self.unit}", file=sys.stderr, flush=True)
        self._printed_at = time.monotonic()
