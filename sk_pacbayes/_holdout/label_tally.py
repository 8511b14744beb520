"""The labels that a monitor has seen, to notice true and predicted ones that are named differently.

The full check reads every label, so it runs only after a batch that may change its answer.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Any

from sk_pacbayes._diagnostics.label_mismatch import common_size, running_mismatch, spelling


@dataclass(frozen=True)
class LabelTally:
    """Counts of labels. A tally never changes: ``added`` returns a new one.

    Attributes
    ----------
    sizes : the rows of each true class
    predicted : the classes that were predicted
    n_rows : the sum of ``sizes``
    spellings : the plain spelling of each label that is text
    is_mismatched : whether ``mismatch`` found anything when it was last asked
    """

    sizes: dict[Any, int] = field(default_factory=dict)
    predicted: frozenset[Any] = frozenset()
    n_rows: int = 0
    spellings: frozenset[str] = frozenset()
    is_mismatched: bool = False

    def __contains__(self, label: Any) -> bool:
        return label in self.sizes or label in self.predicted

    def mismatch(self) -> str | None:
        """What to say if the two sides name a class differently. This reads every label."""
        return running_mismatch(self.sizes, set(self.predicted))

    def added(self, sizes: Mapping[Any, int], predicted: Set[Any]) -> "LabelTally":
        """The tally after a batch with these true classes and these predictions."""
        texts = [x for x in sizes.keys() | predicted if isinstance(x, str) and x not in self]
        tally = LabelTally(
            self.sizes | {label: self.sizes.get(label, 0) + n for label, n in sizes.items()},
            _joined(self.predicted, predicted),
            self.n_rows + sum(sizes.values()),
            _joined(self.spellings, {spelling(text, keep_case=False) for text in texts}),
            self.is_mismatched,
        )
        # All labels are read again only if the batch may have changed the answer.
        is_early = self.n_rows < common_size(0)
        is_respelt = len(tally.spellings) < len(self.spellings) + len(texts)
        if self.is_mismatched:
            may_change = len(tally.sizes) > len(self.sizes) or len(tally.predicted) > len(
                self.predicted
            )
        else:  # a common class that is never predicted, beside a label that is only predicted
            common = common_size(tally.n_rows)
            is_missed = any(tally.sizes[x] >= common and x not in tally.predicted for x in sizes)
            may_change = is_missed and not tally.predicted <= tally.sizes.keys()
        if is_early or is_respelt or may_change:
            return replace(tally, is_mismatched=tally.mismatch() is not None)
        return tally


def _joined(old: frozenset[Any], new: Set[Any]) -> frozenset[Any]:
    """The union, without a copy in the usual case that nothing is new."""
    return old if old.issuperset(new) else old.union(new)
