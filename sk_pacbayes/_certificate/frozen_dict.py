"""A dict that cannot be changed, for the fields of a certificate."""

from typing import Any, NoReturn


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError("A certificate cannot be changed. copy.deepcopy gives this part as your own.")


class FrozenDict(dict[Any, Any]):
    """It is a subclass, so that ``json``, pandas and ``==`` take it. A copy is an ordinary dict."""

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> Any:
        return dict, (dict(self),)
