"""Classes that the labels and the model do not share."""

from sk_pacbayes._certificate.caveats import Caveat
from sk_pacbayes._utils.labels import Labels, distinct, label_mismatch, position_mismatch


def mismatch_caveats(y: Labels, classes: Labels, predicted: Labels | None = None) -> list[str]:
    """``classes`` are the model's, and ``predicted`` its label for each row."""
    text = label_mismatch(y, classes)
    if text is None and predicted is not None:
        text = position_mismatch(y, predicted)
    return [Caveat.of("label-mismatch", text)] if text else []


def class_caveats(y: Labels, known: Labels) -> list[str]:
    """Where the classes of ``y`` are not those that the model was trained on."""
    unknown = sorted(set(distinct(y).tolist()) - set(known.tolist()))
    caveats = mismatch_caveats(y, known)
    if caveats or not unknown:
        return caveats
    text = (
        f"{len(unknown)} class(es) had no training rows, so the model cannot predict them: "
        f"{', '.join(map(repr, unknown[:10]))}{', ...' * (len(unknown) > 10)}. The bound counts "
        "their rows as errors. More rows would help; trying other seeds would void the proof."
    )
    return [Caveat.of("unlearned-class", text)]
