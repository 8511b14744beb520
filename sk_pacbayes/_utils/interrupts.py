"""Ctrl-C for models that catch it and return half trained."""

import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise the ``KeyboardInterrupt`` that the block has swallowed."""
    if threading.current_thread() is not threading.main_thread():  # no other thread gets it
        yield
        return
    with _stopping_at_the_warning(), _remembering_the_signal():
        yield


@contextmanager
def _stopping_at_the_warning() -> Iterator[None]:
    """scikit-learn's network warns while it handles the interrupt, which can go on from there.

    A filter that made an error of the warning would not do: a search takes it for a failed fit.
    """
    show = warnings.showwarning

    def show_or_stop(*arguments: Any, **options: Any) -> None:
        if isinstance(error := sys.exception(), KeyboardInterrupt):
            raise error
        show(*arguments, **options)

    with warnings.catch_warnings():
        warnings.filterwarnings("always", "Training interrupted by user")
        warnings.showwarning = show_or_stop
        yield


@contextmanager
def _remembering_the_signal() -> Iterator[None]:
    """Other models say nothing. A program's own handler of the signal is left alone."""
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed = threading.Event()

    def remember(*_: Any) -> None:
        pressed.set()
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, remember)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if pressed.is_set():
        raise KeyboardInterrupt
