"""Cloning models that copy the lists and dicts among their parameters, as CatBoost does.

``sklearn.clone`` wants the very same objects back, and refuses them.
"""

from copy import deepcopy
from functools import partial
from typing import Any

from sklearn.base import clone

from sk_pacbayes._utils import model_types


def _copies_its_parameters(part: Any) -> bool:
    is_sklearns = type(part).__module__.startswith("sklearn.")
    if hasattr(part, "steps") or is_sklearns or model_types.is_ours(part):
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
    """An unfitted twin, which tells ``clone`` to make its own twins in the same way."""
    params = model.get_params(deep=False)
    twin = type(model)(**{name: clone(value, safe=False) for name, value in params.items()})
    twin.__sklearn_clone__ = partial(_rebuilt, twin)
    return twin


def cloneable(model: Any) -> Any:
    """The model, or a twin that ``clone`` takes, inside a search or a calibration too."""
    twins = {
        id(p): _rebuilt(p) for p in model_types.unfitted_parts(model) if _copies_its_parameters(p)
    }
    if not twins:
        return model
    return deepcopy(model, twins | {id(part): part for part in model_types.frozen_parts(model)})
