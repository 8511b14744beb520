"""Encoders that meet a category which only the certifying rows have.

The user's encoder would have known it, had we not set those rows aside. So it is made to accept
unknown categories. That needs no share of ``delta``: it changes no prediction that the model could
make before, and the bound is about the accepting model, which the training rows alone have fixed.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._utils import model_types

Result = TypeVar("Result")


def accept_unknown_categories(model: Any) -> bool:
    """Make an encoder, fitted or not, accept unknown categories. Say whether it refused them."""
    if not isinstance(model, OneHotEncoder | OrdinalEncoder) or model.handle_unknown != "error":
        return False
    if isinstance(model, OneHotEncoder):
        model.set_params(handle_unknown="ignore")
    else:
        unused = -2 if model.encoded_missing_value == -1 else -1
        if np.dtype(model.dtype).kind == "u":
            unused = np.iinfo(model.dtype).max
        model.set_params(handle_unknown="use_encoded_value", unknown_value=unused)
    return True


def _objects_in(value: Any, seen: set[int]) -> Iterator[Any]:
    """All that fitted models hold, at any depth, short of what the user has frozen."""
    if id(value) in seen or model_types.is_frozen(value):
        return
    seen.add(id(value))
    held: Any = ()
    if isinstance(value, list | tuple):
        held = value
    elif isinstance(value, dict):
        held = value.values()
    elif hasattr(value, "fit") or model_types.is_sklearns(value) or model_types.is_ours(value):
        yield value
        held = getattr(value, "__dict__", {}).values()
    for each in held:
        yield from _objects_in(each, seen)


def with_accepting_encoders(fitted: Any, read: Callable[[], Result]) -> tuple[Result, list[Caveat]]:
    """Call ``read``, which takes the certifying rows through our own ``fitted`` models.

    If that fails, their encoders are made to accept unknown categories, and a remark says so.
    """
    try:
        return read(), []
    except ValueError:
        encoders = [each for each in _objects_in(fitted, set()) if hasattr(each, "categories_")]
        names = {type(each).__name__ for each in encoders if accept_unknown_categories(each)}
        if not names:
            raise
    text = (
        f"{' and '.join(sorted(names))} would have refused a category that only certifying rows "
        "have, and now takes any unknown category as none of the known ones. The bound covers "
        "that. To choose for yourself, set handle_unknown."
    )
    try:
        return read(), [Caveat.of("unknown-categories", text)]
    except ValueError as error:
        error.add_note(f"{text} If the model cannot take one, merge the rare categories first.")
        raise
