"""What the examples print and draw. ``make doc`` runs them too, and the one that needs SHAP."""

import re
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

DOC = Path(__file__).parents[2] / "doc"

matplotlib.use("agg")
pytestmark = [
    pytest.mark.filterwarnings("error::sk_pacbayes.CertificateWarning"),
    pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive"),
]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Give a script's variables, with its output as ``printed``."""

    def outcome_of(script):
        names = runpy.run_path(str(DOC / "examples" / script), run_name="__main__")
        assert len(pyplot.get_fignums()) == 1
        assert not list(tmp_path.iterdir())  # the gallery runs it in a tracked folder
        return SimpleNamespace(**names, printed=capsys.readouterr().out)

    monkeypatch.chdir(tmp_path)
    pyplot.close("all")
    yield outcome_of
    pyplot.close("all")


def test_the_tuned_pipeline_is_proved_and_pays_for_its_search(run):
    example = run("tune.py")
    pca, vote = example.search.best_estimator_
    assert pca.n_samples_ == len(example.y) - len(vote.holdout_indices_)
    assert vote.bound_ < 0.2
    assert "3 candidates" in example.printed


def test_the_report_is_on_groups_and_has_each_subgroup(run):
    certificate = run("report.py").received
    assert certificate.proved
    assert certificate.unit == "groups"
    assert {claim.subgroup for claim in certificate.claims} == {None, *range(10)}


def test_the_gap_in_recall_is_proved_and_lies_at_the_old_scanner(run):
    example = run("gaps.py")
    claim = example.certificate.claim(example.equal_opportunity)
    assert claim.interval[0] > 0.1
    assert claim.farthest_apart[0] == "south"


def test_the_threshold_meets_its_target(run):
    assert run("threshold.py").printed.startswith("Target met: True")


def test_the_alarm_follows_the_fault_and_the_new_model_is_proved_better(run):
    example = run("retrain.py")
    assert example.monitor.alarm_at > 400
    assert "is better than" in " ".join(example.printed.split())


def test_the_regressors_band_holds_most_of_the_rows_that_are_drawn(run):
    example = run("regression.py")
    errors = np.abs(example.forecast - example.y[example.held])
    assert 0.9 < np.mean(errors <= example.reg.bound_) < 1


def test_each_compared_bound_is_above_its_observed_error(run):
    example = run("compare.py")
    assert len(set(example.names)) == 12
    assert np.all(np.less(example.observed, example.bounds))
    assert max(example.bounds) < 1


def test_the_score_card_has_a_line_for_each_voter_with_a_ballot(run):
    printed = run("score_card.py").printed
    points = re.findall(r"\+(\d+)$", printed, re.MULTILINE)
    assert len(points) > 1
    assert points == re.findall(r"(\d+) for \S+-\d+", " ".join(printed.split()))


def test_each_curve_against_lambda_dips_and_stays_above_the_true_risk(run):
    example = run("lambda_curve.py")
    for curve in example.curves.values():
        assert np.all(curve > example.posteriors @ example.true_risks)
        assert curve.min() < 0.2 < curve[0]


def test_the_counted_vote_of_stumps_has_the_lowest_bound_and_each_bound_holds(run):
    example = run("stumps.py")
    assert np.all(np.less(example.errors, example.bounds))
    assert example.bounds[0] < min(example.bounds[1:]) / 2


def test_the_audit_proves_more_of_precision_than_a_plain_sample(run):
    example = run("audit.py")
    metric = example.metrics["precision"]
    plain, audited = (each.claim(metric).bound for each in (example.plain, example.audited))
    assert plain + 0.1 < audited < example.true_values["precision"]


def test_the_demo_needs_no_matplotlib():
    script = DOC / "examples" / "demo.py"
    code = f"import runpy, sys; sys.modules['matplotlib'] = None; runpy.run_path({str(script)!r})"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=DOC.parent)
    assert printed.startswith(b"With 95% confidence")


def test_the_demo_draws_the_readmes_picture(run, tmp_path_factory, monkeypatch):
    drawn = tmp_path_factory.mktemp("picture") / "drawn.png"
    monkeypatch.setattr(sys, "argv", ["demo.py", str(drawn)])
    run("demo.py")
    for file in (drawn, DOC / "certificate.png"):
        assert file.read_bytes().startswith(b"\x89PNG")
        assert file.stat().st_size < 60_000
