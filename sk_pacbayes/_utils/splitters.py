"""scikit-learn's splitters, and folds of the training rows."""

import copy
from typing import Any

import numpy as np
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

from sk_pacbayes._utils.checks import Ints, check_count, refusal
from sk_pacbayes._utils.model_types import is_sklearns
from sk_pacbayes._utils.rows import Rows


def is_splitter(value: Any) -> bool:
    return hasattr(value, "split") and not isinstance(value, str | bytes | type)


def wants_groups(splitter: Any) -> bool:
    """Whether it declares that it splits by group, under that name or an alias."""
    if not is_splitter(splitter):
        return False
    request = get_routing_for_object(splitter)
    if isinstance(request, MetadataRequest):
        return bool(request.split.requests.get("groups"))
    return bool(request.consumes("split", ["groups"]))


def takes_groups(splitter: Any) -> bool:
    """Whether to hand it the groups. A user's own splitter may read them without declaring it."""
    return wants_groups(splitter) or (is_splitter(splitter) and not is_sklearns(splitter))


def check_groups_reach(name: str, splitter: Any, rows: Rows) -> None:
    """Refuse a splitter that splits by group if ``fit`` got no groups."""
    if wants_groups(splitter) and rows.groups is None:
        raise ValueError(
            f"{name}={type(splitter).__name__}(...) splits by group, so fit needs groups=..., and "
            "it got none. In a search, they reach it only under metadata routing."
        )


def seeded(splitter: Any, seed: int) -> Any:
    """A copy of the splitter, with our seed if it shuffles and has none."""
    splitter = copy.deepcopy(splitter)
    if getattr(splitter, "random_state", 0) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed
    return splitter


def check_cv(cv: Any) -> None:
    if not is_splitter(cv):
        try:
            check_count("cv", cv, 2)
        except ValueError:
            raise refusal("cv", cv, "a number of folds, 2 or more, or a splitter") from None


def folds(cv: Any, rows: Rows, seed: int) -> list[tuple[Ints, Ints]]:
    """Folds of the training rows, keeping groups whole. There are none if the rows are too few."""
    if is_splitter(cv):
        groups = rows.groups if takes_groups(cv) else None
        return list(seeded(cv, seed).split(rows.X, rows.y, groups))
    if rows.groups is None:
        # Dealing out the rows of each class in turn stratifies, and suits a class of any size.
        shuffled = np.random.default_rng(seed).permutation(len(rows))
        units = np.argsort(shuffled[np.argsort(rows.y[shuffled], kind="stable")])
    else:
        names, units = np.unique(rows.groups, return_inverse=True)
        units = np.random.default_rng(seed).permutation(names.size)[units]
    fold = units % int(cv)
    if not fold.any():
        return []
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
