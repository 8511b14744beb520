"""Classes that a stored certificate knows by their names."""

from typing import Any, ClassVar


class Tagged:
    """A base for dataclasses that a file tells apart by their class names.

    A direct subclass, such as ``Metric`` or ``Design``, lists its own subclasses in ``_types``.
    Stored files hold their names, so those must never change.
    """

    _types: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        if Tagged in cls.__bases__:
            cls._types = {}
        # A user's class that is defined again, as in a notebook, replaces the first. Ours stay.
        elif not cls._types.get(cls.__name__, object).__module__.startswith("sk_pacbayes."):
            cls._types[cls.__name__] = cls
