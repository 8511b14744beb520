"""The certificate as users hold it: its fields, and the ways to read, restate and store it."""

import math
import os
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

from sk_pacbayes._certificate import consistency, json_files
from sk_pacbayes._certificate.caveats import Caveat, CaveatForm, StoredCaveat, announce, as_caveats
from sk_pacbayes._certificate.claims import Claim, ClassShare, Decision, MissedClass, family
from sk_pacbayes._certificate.confusion import Cell, confusion_contradictions
from sk_pacbayes._certificate.copy_caveats import with_both_bounds
from sk_pacbayes._certificate.designs import Design, IndependentRows
from sk_pacbayes._certificate.faults import Faults, differs, equal, require
from sk_pacbayes._certificate.frozen_dict import FrozenDict
from sk_pacbayes._certificate.gaps import gap_contradictions
from sk_pacbayes._certificate.json_forms import (
    Chance,
    Factor,
    Figure,
    ListOf,
    Plain,
    Rate,
    Text,
    is_same,
)
from sk_pacbayes._certificate.posterior import FixedModel, Posterior
from sk_pacbayes._certificate.proving import Prover
from sk_pacbayes._certificate.usefulness import with_usefulness
from sk_pacbayes._utils.checks import check_chance, refusal
from sk_pacbayes._utils.file_errors import discrepancy, malformed
from sk_pacbayes.metrics import Gap, Metric
from sk_pacbayes.metrics._base import subgroup_name


@dataclass(frozen=True, repr=False, kw_only=True)
class Certificate:
    """A list of proved claims, with all that is needed to read and recheck them.

    With probability ``1 - delta`` over the certifying rows, the predictor's error rate on new rows
    is at most ``bound``. Print it for the statement in words. It cannot be changed, and holds no
    row of the data.

    Read more in :doc:`/report` and :doc:`/certificate`.

    Attributes
    ----------
    claims : tuple of Claim
        Every bound that it states. :meth:`claim` finds one.
    bound, delta : float
        The bound, and the chance that it fails. For a classifier it is on the error rate, and
        otherwise on the first metric. ``method``, ``n`` and ``empirical_risk`` go with it.
    proved : bool
        False if a caveat leaves no proof. Every bound then has the value that needs no evidence,
        such as 1 for an error rate, 0 for a recall and infinity for a quantile.
    intervals : bool
        Whether it is from :meth:`two_sided`.
    target_met : bool
        Whether it is about a threshold, and proves that this meets its target.
    method : str
        The name of the theorem behind it.
    predictor : {"vote", "gibbs", "model"}
        What is bounded: a weighted vote, a Gibbs classifier or one fixed model.
    model : str
        A short description of the voters, or of the model.
    weights, prior : tuple of float, or None
        The posterior and the prior on the voters. None for a fixed model or a Gaussian.
    ballots : tuple of int, or None
        Each voter's weight as a whole number, in a counted vote. None for any other predictor,
        and for a counted vote that kept the prior's weights.
    n : int
        The number of units that the bound rests on. Out of bag, it is the smallest count for any
        voter, or for any pair of voters under a pairwise method.
    unit : {"rows", "groups", "draws"}
        What is taken to be drawn independently. In an :class:`Audit` it is the draws, and a row
        that was drawn twice counts as two rows.
    n_rows : int
        The number of certifying rows.
    n_training_rows : int or None
        The number of rows that trained the predictor, if that is known.
    empirical_risk : float
        The predictor's observed error rate on the certifying rows.
    baseline : float or None
        The observed error rate of always naming the commonest class, if there are classes.
    confusion : tuple of records with ``true``, ``predicted`` and ``n_rows``
        The cells of a fixed classifier's confusion table that have rows. If there are over 1,000,
        only the 1,000 commonest mistakes.
    subgroup_column : str or None
        The name of the column that was given as ``by``, if it had one. Several are joined by "&".
    kl : float or None
        ``KL(weights‖prior)``. None under "binomial", which does not pay for it. For a counted vote
        it is ``ln(1/π)``, where π is the chance of its ballots under the prior.
    statistics : dict
        The settings and the evidence behind ``bound``. Its keys may change between releases.
    class_bounds : dict
        By label, a bound on one minus recall. They hold together with probability ``1 - delta``,
        as a statement apart from ``bound``.
    predicted_class_bounds : dict
        By label, a bound on one minus precision, as a third statement. Under "binomial", and for
        the counted vote of a classifier.
    caveats : tuple of str
        Doubts about the bound. Each has a ``code``, says by ``voids`` whether it leaves no proof,
        and is also issued as a :class:`CertificateWarning`.
    assumed : tuple of str
        The codes of the caveats that :meth:`assuming` has set aside.
    versions : dict
        The versions of the libraries that made it.
    info, files : dict
        What :meth:`annotate` added: your own fields, and each file's SHA-256 by its name.

    See Also
    --------
    Claim : One of its bounds.
    CertificateDisplay : Draws it.
    certificate_of : Finds it inside pipelines and searches.

    Examples
    --------
    >>> from sk_pacbayes import certify_predictions
    >>> certificate = certify_predictions([0, 1] * 500, [0, 1] * 450 + [1, 0] * 50)
    >>> round(certificate.bound, 4), round(certificate.at(0.01).bound, 4)
    (0.117, 0.1242)
    >>> Certificate.from_json(certificate.to_json()).verify()
    True
    """

    bound: Figure = math.nan
    delta: Chance
    proved: bool = True
    intervals: bool = False
    model: str
    n_rows: int
    n_training_rows: int | None = None
    baseline: Rate | None = None
    design: Design = field(default_factory=IndependentRows)
    posterior: Posterior = field(default_factory=FixedModel)
    n_candidates: Factor = 1  # the candidates of all enclosing searches, multiplied
    sample_weight: bool = False  # whether row weights shaped the training
    decision: Decision | None = None
    # The classes that are mostly misclassified, and each class's share. Both are stored only where
    # the report cannot work them out from the claims on each class.
    missed: tuple[MissedClass, ...] = ()
    class_shares: tuple[ClassShare, ...] = ()
    confusion: tuple[Cell, ...] = ()
    subgroup_column: str | None = None
    caveats: Annotated[tuple[Any, ...], ListOf(CaveatForm(StoredCaveat))] = ()
    assumed: tuple[str, ...] = ()
    versions: Mapping[str, str] = field(default_factory=dict)
    info: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, Annotated[str, Text("[0-9a-f]{64}")]] = field(default_factory=dict)
    claims: tuple[Claim, ...]

    def __post_init__(self) -> None:
        state = vars(self)  # the dataclass is frozen, so its fields cannot be assigned
        for name in ("claims", "missed", "class_shares", "confusion", "assumed"):
            state[name] = tuple(state[name])
        for name in ("versions", "info", "files"):
            state[name] = FrozenDict(state[name])
        state["caveats"] = as_caveats(self.caveats)
        first = self.claims[0]
        if first.family == "overall" and first.baseline is None:
            state["claims"] = (replace(first, baseline=self.baseline), *self.claims[1:])
        # This is the one place that takes bounds away, so no way of adding a caveat gets round it.
        if self.voiding or not self.proved:
            state["proved"] = not self.voiding
            self._compute_bounds()
        if math.isnan(self.bound):
            state["bound"] = self.claims[0].bound

    def _compute_bounds(self) -> None:
        """Compute the bounds in place. Certificates are immutable, so call it only on a new one."""
        prover = self.prover
        claims = prover.proved(self.claims)
        caveats = list(with_both_bounds(self.caveats, self.voiding, claims, prover))
        caveats = with_usefulness(caveats, claims, self.baseline, prover)
        vars(self).update(claims=claims, bound=claims[0].bound, caveats=as_caveats(caveats))

    @property
    def prover(self) -> Prover:
        return Prover(
            delta=self.delta,
            posterior=self.posterior,
            design=self.design,
            n_candidates=self.n_candidates,
            decision=self.decision,
            void=not self.proved,
            ignores_copies="copied-rows" in self.assumed,
            intervals=self.intervals,
        )

    @property
    def voiding(self) -> tuple[Caveat, ...]:
        """The caveats that leave no proof."""
        return _voiding(self.caveats, self.assumed)

    @property
    def headline(self) -> Claim:
        """The claim behind ``bound``: the error rate if there is one, and else the first metric."""
        first = self.claims[0]
        if first.bound == self.bound:
            return first
        # The two differ if ``bound`` was edited. Show it as it is stated: ``verify`` refuses it.
        return replace(first, bound=self.bound)

    def family(self, *names: str) -> list[Claim]:
        """The claims of these families."""
        return family(self.claims, *names)

    @property
    def target_met(self) -> bool:
        asked = self.family("metrics")
        if not (self.proved and self.decision and self.decision.met and asked):
            return False
        return asked[0].loss_bound <= self.decision.target_loss

    @property
    def method(self) -> str:
        return self.headline.method

    @property
    def n(self) -> int:
        return self.headline.n

    @property
    def empirical_risk(self) -> float | None:
        return self.headline.observed

    @property
    def unit(self) -> str:
        return self.design.unit

    @property
    def predictor(self) -> str:
        return self.posterior.predictor

    @property
    def weights(self) -> tuple[float, ...] | None:
        return getattr(self.posterior, "weights", None)

    @property
    def prior(self) -> tuple[float, ...] | None:
        return getattr(self.posterior, "prior", None)

    @property
    def ballots(self) -> tuple[int, ...] | None:
        return getattr(self.posterior, "ballots", None)

    @property
    def kl(self) -> float | None:
        return self.posterior.divergence

    @property
    def statistics(self) -> Mapping[str, Any]:
        found = {"search": self.n_candidates, "sample_weight": self.sample_weight}
        overall = FrozenDict(self.headline.evidence.measured())
        return FrozenDict(vars(self.posterior) | found | {"overall": overall})

    @cached_property
    def class_bounds(self) -> Mapping[Any, float]:
        return self._by_label("classes")

    @cached_property
    def predicted_class_bounds(self) -> Mapping[Any, float]:
        return self._by_label("predicted_classes")

    def _by_label(self, name: str) -> Mapping[Any, float]:
        return FrozenDict({claim.metric.labels[0]: claim.loss_bound for claim in self.family(name)})

    @cached_property
    def _claims_by_subject(self) -> dict[tuple[Metric, Any], Claim]:
        # A metric that was asked for comes after the class tables, and takes their place.
        return {(claim.metric, claim.subgroup): claim for claim in self.claims}

    def claim(self, metric: Metric, subgroup: Any = None) -> Claim:
        """The claim on a metric: one that was asked for, or else one of the class tables.

        Parameters
        ----------
        metric : Metric
            Such as ``Recall("sick")``.
        subgroup : object, default=None
            A value of ``by``, or a tuple of them if it has several columns. None is all rows.

        Returns
        -------
        Claim
            The claim, with its ``bound`` in the metric's own units and direction.

        Raises
        ------
        KeyError
            If there is none. The message says what there is.
        """
        # A subgroup that is stored as text, such as "3", is also found by the value 3.
        stored = None if subgroup is None else subgroup_name(subgroup)
        for name in (stored, str(subgroup)):
            if found := self._claims_by_subject.get((metric, name)):
                return found
        # There is no such claim, so list what there is, with the requested metrics first.
        brief = reprlib.Repr()
        brief.maxlist = 30
        brief.maxother = 200
        brief.maxstring = 60
        metrics = list(dict.fromkeys(claim.metric for claim in reversed(self.claims)))[::-1]
        subgroups = list(dict.fromkeys(c.subgroup for c in self.family("subgroups")))
        asked = [claim.metric for claim in self.family("metrics")]
        its_metrics = brief.repr(list(dict.fromkeys([*asked, *metrics])))
        its_subgroups = f"the subgroups {brief.repr(subgroups)}" if subgroups else "no subgroups"
        where = "" if subgroup is None else f" in the subgroup {subgroup!r}"
        raise KeyError(
            f"There is no claim on {metric!r}{where}. "
            f"The certificate has {its_metrics}, and {its_subgroups}."
        )

    def annotate(
        self,
        info: Mapping[str, str] | None = None,
        files: Iterable[str | os.PathLike[str]] | None = None,
    ) -> "Certificate":
        """Add fields of your own, and the SHA-256 of files, to those that it has already.

        ``sha256sum`` gives the same figures. They tie the certificate to the files, but are no
        signature: whoever can edit the certificate can replace them.

        Parameters
        ----------
        info : dict of str to str, default=None
            Such as the model's name, or a date.
        files : list of paths, default=None
            Files of any size. Each is stored under its name, without its folder, so two different
            files cannot have one name, in this call or an earlier one.

        Returns
        -------
        Certificate
            A new certificate. This one is unchanged.
        """
        info = {} if info is None else info
        texts = isinstance(info, Mapping) and all(
            isinstance(x, str) for x in (*info, *info.values())
        )
        if not texts:
            raise refusal("info", info, "a dict of text by text; use str() on numbers and dates")
        digests = dict(self.files)
        if isinstance(files, str | os.PathLike):
            files = [files]
        for path in map(Path, files or ()):
            digest = json_files.sha256_of(path)
            if digests.setdefault(path.name, digest) != digest:
                raise ValueError(
                    f"Two different files are named {path.name!r}, and a certificate stores no "
                    "folders. Rename one."
                )
        info = {str(key): str(value) for key, value in info.items()}
        return replace(self, info={**self.info, **info}, files=digests)

    def at(self, delta: float) -> "Certificate":
        """The same evidence, restated at another ``delta``, with every choice still allowed for.

        Choose ``delta`` for the report's needs, and not by looking at the bounds that it gives.

        Parameters
        ----------
        delta : float
            The chance that the bound is allowed to fail: 0.01 for 99% confidence.

        Returns
        -------
        Certificate
            A new certificate. This one is unchanged.
        """
        return self._restated(delta=check_chance("delta", delta))

    def two_sided(self) -> "Certificate":
        """The same evidence, restated with an ``interval`` for each claim.

        The two ends share the claim's chance of failure, and ``bound`` is the cautious one.

        Some proofs have only one side. Such a claim keeps its bound, and its other end is the best
        possible value. That is so for a threshold's target, for a vote under "c-bound",
        "chebyshev", "tandem" or "first-order", for :func:`certify_votes` under "occam", which
        counts ties as errors, and for a quantile that was stored in format 2.

        Returns
        -------
        Certificate
            A new certificate. This one is unchanged.

        Examples
        --------
        >>> from sk_pacbayes import certify_predictions
        >>> certificate = certify_predictions([0, 1] * 500, [0, 1] * 450 + [1, 0] * 50)
        >>> [round(end, 4) for end in certificate.two_sided().claims[0].interval]
        [0.0821, 0.1203]
        """
        return self._restated(intervals=True)

    def assuming(self, *codes: str) -> "Certificate":
        """The figures that hold if the caveats with these codes are mistaken.

        Use it only where you know that a check is wrong. The caveats stay, and every form of the
        new certificate says what was assumed. For "copied-rows" it gives the bounds on all rows.

        Parameters
        ----------
        *codes : str
            Codes of this certificate's caveats, such as "trained-on-rows".

        Returns
        -------
        Certificate
            A new certificate. This one is unchanged.

        Raises
        ------
        ValueError
            If it has no caveat with one of the codes.

        Examples
        --------
        >>> from dataclasses import replace
        >>> from sk_pacbayes import certify_predictions
        >>> certificate = certify_predictions([0, 1] * 500, [0, 1] * 450 + [1, 0] * 50)
        >>> doubted = replace(certificate, caveats=["It has seen these rows. [trained-on-rows]"])
        >>> doubted.bound, round(doubted.assuming("trained-on-rows").bound, 4)
        (1.0, 0.117)
        """
        own = list(dict.fromkeys(caveat.code for caveat in self.caveats))
        for code in codes:
            if code not in own:
                there = f"Its codes are {own}." if own else "It has no caveats."
                raise ValueError(f"The certificate has no caveat with the code {code!r}. {there}")
        return self._restated(assumed=tuple(sorted({*self.assumed, *map(str, codes)})))

    def _with_bounds(self, **changes: Any) -> "Certificate":
        """A copy with these fields changed, and every bound computed anew."""
        changed = replace(self, **changes)
        changed._compute_bounds()
        return changed

    def _restated(self, **changes: Any) -> "Certificate":
        """As ``_with_bounds``, with a warning for each caveat that the changes bring."""
        restated = self._with_bounds(**changes)
        announce(caveat for caveat in restated.caveats if caveat not in self.caveats)
        return restated

    def verify(self) -> bool:
        """Recompute every bound from the stored statistics, with no model and no data.

        This shows that the arithmetic is right. It cannot show that the statistics are true, where
        the rows came from, or that the model never saw them. It is no signature.

        Returns
        -------
        bool
            Always True.

        Raises
        ------
        ValueError
            If a figure differs from what the statistics give.
        """
        # Writing it and reading it back checks the type and range of every field.
        _from_plain(json_files.write(self), strict=True)
        try:
            fault = next(self._contradictions(), None)
        except (ArithmeticError, ValueError) as error:  # absurd figures can break a formula
            fault = str(error)
        if fault:
            raise discrepancy(fault)
        return True

    def _contradictions(self) -> Faults:
        yield from consistency.structure(self.claims, self.baseline)
        yield from self.prover.contradictions(self.claims)
        if not is_same(float(self.bound), self.claims[0].bound):
            yield differs("bound", self.bound, self.claims[0].bound)
        yield from self.posterior.contradictions(self.claims, self.design)
        if self.class_shares:
            yield from equal("the sum of class_shares", sum(x.share for x in self.class_shares), 1)
        out_of_bag = self.posterior.out_of_bag
        yield from require(not (out_of_bag and self.sample_weight), "out of bag, no row has weight")
        yield from gap_contradictions(self.claims, may_leave_out=not self.design.fixes_subgroups)
        measured = [claim for claim in self.claims if not isinstance(claim.metric, Gap)]
        yield from self.design.contradictions(measured, self.n_rows, self.baseline, out_of_bag)
        yield from consistency.threshold(self.claims, self.decision, self.n_rows)
        yield from confusion_contradictions(
            self.confusion, self.claims, self.n_rows, grouped=self.design.grouped
        )

    def to_json(self) -> str:
        """The certificate as strict JSON, which every later release can read."""
        return json_files.dumps(json_files.write(self))

    @classmethod
    def from_json(cls, text: str | bytes) -> "Certificate":
        """Read the output of :meth:`to_json`. Call :meth:`verify` to recheck its figures.

        Parameters
        ----------
        text : str or bytes
            The JSON itself, such as ``Path(name).read_bytes()``.

        Returns
        -------
        Certificate
            Equal to the one that was written.

        Raises
        ------
        ValueError
            If the text is cut short, malformed or in a newer format, or if a figure that it states
            twice differs.
        """
        return _from_plain(json_files.loads(text), strict=True)

    # ``_report`` imports this module, so these methods import it late, to avoid a cycle.

    def to_markdown(self) -> str:
        """The certificate as a section of a model card, in Markdown."""
        from sk_pacbayes._report import render

        return render.markdown(self)

    def to_html(self, standalone: bool = False) -> str:
        """The certificate in HTML.

        Parameters
        ----------
        standalone : bool, default=False
            False gives a section for a model card. True gives a whole page, which needs nothing
            from outside.

        Returns
        -------
        str
            The HTML.
        """
        from sk_pacbayes._report import render

        return render.html(self, standalone)

    def _repr_html_(self) -> str:
        return self.to_html()

    def __str__(self) -> str:
        from sk_pacbayes._report import render

        return render.text(render.describe(self))

    def __repr__(self) -> str:
        status = "" if self.proved else ", proved=False"
        if self.assumed:
            status += f", assumed={self.assumed!r}"
        return (
            f"Certificate(bound={self.bound!r}, delta={self.delta!r}, method={self.method!r}, "
            f"n={self.n}, unit={self.unit!r}, caveats={len(self.caveats)}{status})"
        )

    # A pickle holds the same versioned format as the JSON, so that internal classes can be moved
    # without breaking it. That format also keeps the types of labels, which skops would lose if
    # they were keys of a dict.
    def __getstate__(self) -> Plain:
        return json_files.write(self)

    def __setstate__(self, state: Plain) -> None:
        vars(self).update(vars(_from_plain(state, strict=False)))


def _voiding(caveats: Iterable[Caveat], assumed: tuple[str, ...]) -> tuple[Caveat, ...]:
    return tuple(caveat for caveat in caveats if caveat.voids and caveat.code not in assumed)


def _from_plain(plain: Any, *, strict: bool) -> Certificate:
    stated = json_files.read(Certificate, plain, strict=strict)
    claims = stated["claims"]
    if not claims:
        raise malformed("it has no claims")
    if strict:
        for flaw in stated.get("posterior", FixedModel()).format_errors_in(claims):
            raise malformed(flaw)
    # ``proved`` and the bounds must agree with the caveats. Check that here, since the constructor
    # would make them agree, and so hide that the file was edited.
    proved = stated.get("proved", True)
    if _voiding(stated.get("caveats", ()), stated.get("assumed", ())):
        worst = tuple(claim._unproved() for claim in claims)
        if proved or claims != worst or stated["bound"] != worst[0].bound:
            raise discrepancy("a caveat leaves no proof, yet it states bounds")
    elif not proved:
        raise discrepancy("it is not proved, yet no caveat says why")
    certificate = Certificate(**stated)
    # No file holds the factors by which each claim's δ was divided, so work them out again.
    vars(certificate)["claims"] = certificate.prover.with_divisors(certificate.claims)
    return certificate
