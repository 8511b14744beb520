"""Copies of users' models that ``clone`` accepts, and copies that nothing else can change."""

from copy import deepcopy
from functools import partial
from itertools import filterfalse
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from sk_pacbayes._utils import model_types

_COPY_FLAGS = ("copy", "copy_X", "copy_x")


def _copies_its_parameters(part: Any) -> bool:
    """CatBoost does. ``sklearn.clone`` wants the very same lists and dicts back, and refuses it."""
    if hasattr(part, "steps") or model_types.is_sklearns(part) or model_types.is_ours(part):
        return False
    given = part.get_params(deep=False)
    names = [n for n, v in given.items() if isinstance(v, list | dict) or hasattr(v, "__array__")]
    if not names:
        return False
    kept = type(part)(**given).get_params(deep=False)
    copied = [name for name in names if kept.get(name) is not given[name]]
    # A model that changes a value, and not only copies it, is rightly refused.
    return bool(copied) and all(repr(kept.get(name)) == repr(given[name]) for name in copied)


def _rebuilt(model: Any) -> Any:
    """An unfitted copy, which tells ``clone`` to make its own copies in the same way."""
    params = model.get_params(deep=False)
    duplicate = type(model)(**{name: clone(value, safe=False) for name, value in params.items()})
    duplicate.__sklearn_clone__ = partial(_rebuilt, duplicate)
    return duplicate


def cloneable(model: Any) -> Any:
    """The model, or a copy that ``clone`` takes, inside a search or a calibration too."""
    duplicates = {
        id(p): _rebuilt(p) for p in model_types.unfitted_parts(model) if _copies_its_parameters(p)
    }
    if not duplicates:
        return model
    return deepcopy(
        model, duplicates | {id(part): part for part in model_types.frozen_parts(model)}
    )


def _overwriting_parts(model: Any) -> list[tuple[Any, str]]:
    """Each part that would overwrite its input, with the name of the flag that says so."""
    parts = filterfalse(model_types.is_frozen, model_types.parts(model, thaw=True))
    return [(p, flag) for p in parts for flag in _COPY_FLAGS if getattr(p, flag, None) is False]


def _with_own_frozen(model: Any) -> Any:
    """A model whose frozen models are copies. One that cannot be copied stays shared."""
    frozen = model_types.frozen_parts(model)
    if not frozen:
        return model
    duplicates: dict[int, Any] = {}
    for part in frozen:
        try:
            # deepcopy would find the inner model's __deepcopy__, and drop the wrapper.
            duplicates[id(part)] = FrozenEstimator(deepcopy(model_types.thawed(part)))
        except MemoryError:
            raise
        except Exception:  # it holds a lock, a connection or the like
            duplicates[id(part)] = part
    return deepcopy(model, duplicates)


def isolated(model: Any) -> Any:
    """The model, or a copy that shares nothing that could be changed under a certificate.

    Its frozen models are copies, since the user may refit the originals. And it has ``copy=True``
    where a part would overwrite its input: the parts of one voter share its private copy, as in a
    stack or a ``FeatureUnion``, and whether they write to it depends on its dtype.
    """
    if not _overwriting_parts(model):
        return _with_own_frozen(model)
    duplicate = deepcopy(model)
    for part, flag in _overwriting_parts(duplicate):
        setattr(part, flag, True)
    return duplicate
