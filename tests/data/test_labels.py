"""Labels of two sources are joined, and shown side by side where they seem not to match."""

from collections import Counter

import numpy as np
import pytest
from support.tools import cases

from sk_pacbayes._diagnostics.label_mismatch import label_mismatch
from sk_pacbayes._utils.labels import positions, union


@pytest.mark.parametrize("first", [object, str])
@pytest.mark.parametrize("second", [object, str])
def test_text_labels_are_joined_and_found_in_either_type(first, second):
    classes = union(np.array(["b", "d"], first), np.array(["ccc", "a", "d"], second), "the model")
    assert classes.tolist() == ["a", "b", "ccc", "d"]
    assert positions(np.array([["d", "a"]], second), classes).tolist() == [[3, 0]]
    with pytest.raises(ValueError, match="'e' is not among"):
        positions(np.array(["a", "e"], second), classes)


def test_classes_keep_their_type_if_the_others_add_none():
    assert union(np.array([0, 1]), np.array([1.0]), "the model").dtype.kind == "i"


@cases(
    {
        "full stop": (["<=50K.", ">50K."], ["<=50K", ">50K"], ["'>50K.'", "'>50K'"]),
        "case": (["No", "ok"], ["no", "ok"], ["y has 'No';", "model has 'no'."]),
        "space": ([" ham", "spam"], ["ham", "spam"], ["' ham'", "'ham'"]),
        "separator": (["not-spam", "spam"], ["not_spam", "spam"], ["'not-spam'", "'not_spam'"]),
        "decimal point": (["1.0", "x"], ["1", "x"], ["'1.0'", "'1'"]),
        "other words": (["no", "yes"], ["ham", "spam"], ["'no', 'yes'", "'ham', 'spam'"]),
        "signs": ([-1, 1] * 10, [0, 1], ["y has -1;", "model has 0."]),
        "counted from one": ([1, 2, 3] * 10, [0, 1, 2], ["y has 3;", "model has 0."]),
        "within y": (["yes", "Yes", "no"], ["yes", "Yes", "no"], ["'Yes', 'yes'"]),
        "one stray row": (["a", "b", "b "], ["a", "b"], ["'b', 'b '"]),
    }
)
def test_labels_that_do_not_match_are_shown(case):
    true, predicted, shown = case
    text = label_mismatch(Counter(true), set(predicted))
    assert all(part in text for part in shown)


@cases(
    {
        "the same": (["a", "b"], ["a", "b"]),
        "other number types": ([True, False], [0.0, 1.0]),
        "never predicted": (["a", "b"] * 50, ["a"]),
        "absent from y": (["a"] * 50, ["a", "b"]),
        "a rare class on each side": (["a", "b"] * 50 + ["c"], ["a", "b", "d"]),
        "signs that matter": (["A+", "A-", "A", "C#", "C", "1.1", "1.10"], ["A+", "C++"]),
        "case that matters": (["a", "A", "Aa", "AA", "aa"], ["A", "Aa", "AA"]),
    }
)
def test_ordinary_labels_raise_no_alarm(case):
    true, predicted = case
    assert label_mismatch(Counter(true), set(predicted)) is None
