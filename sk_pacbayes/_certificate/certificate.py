"""The certificate, and the warning that announces its caveats."""

import hashlib
import math
import os
import reprlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import sklearn

from sk_pacbayes._certificate import files as formats
from sk_pacbayes._certificate import format1, format2, verification
from sk_pacbayes._certificate.caveats import as_caveats
from sk_pacbayes._certificate.checking import Plain
from sk_pacbayes._certificate.frozen import frozen, thawed
from sk_pacbayes._certificate.proving import proved
from sk_pacbayes._certificate.statement import Claim, Statement
from sk_pacbayes._certificate.usefulness import with_usefulness
from sk_pacbayes._report import render, wording
from sk_pacbayes._utils.checks import check_chance, refusal, warn_caller
from sk_pacbayes._version import __version__
from sk_pacbayes.metrics import Metric
from sk_pacbayes.metrics._base import subgroup_name

_BY_LABEL = ("class_bounds", "predicted_class_bounds")


class CertificateWarning(UserWarning):
    """A doubt about a bound's validity or use. The certificate keeps it among its ``caveats``."""


def announce(caveats: Iterable[str]) -> None:
    for caveat in caveats:
        warn_caller(str(caveat), CertificateWarning)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True, repr=False)
class Certificate:
    """A list of proved claims, with all that is needed to read and recheck them.

    With probability ``1 - delta`` over the certifying rows, the predictor's error rate on new rows
    is at most ``bound``. Print it for the statement in words. It cannot be changed, and holds no
    row of the data.

    Attributes
    ----------
    claims : tuple of Claim
        Every bound that it states. :meth:`claim` finds one.
    bound, delta : float
        The bound, and the chance that it fails. For a classifier it is on the error rate, and
        otherwise on the first metric. ``method``, ``n`` and ``empirical_risk`` go with it.
    method : str
        The name of the theorem behind it.
    predictor : {"vote", "gibbs", "model"}
        What is bounded: a weighted vote, a Gibbs classifier or one fixed model.
    model : str
        A short description of the voters, or of the model.
    weights, prior : tuple of float, or None
        The posterior and the prior on the voters. None for a fixed model.
    n : int
        The number of units that the bound rests on. Out of bag, it is the smallest count for any
        voter, or for any pair of voters under a pairwise method.
    unit : {"rows", "groups"}
        What is taken to be drawn independently.
    n_rows : int
        The number of certifying rows.
    empirical_risk : float
        The predictor's observed error rate on them.
    baseline : float or None
        The observed error rate of always naming the commonest class, if there are classes.
    kl : float or None
        ``KL(weights‖prior)``. None under "binomial", which does not pay for it.
    statistics : dict
        All else that recomputing needs, with the prices paid for choices.
    class_bounds : dict
        By label, a bound on one minus recall. They hold together with probability ``1 - delta``,
        as a statement apart from ``bound``.
    predicted_class_bounds : dict
        By label, a bound on one minus precision, as a third statement. Under "binomial" only.
    caveats : tuple of str
        Doubts about the bound. Each has a ``code``, and is also issued as a
        :class:`CertificateWarning`.
    versions : dict
        The versions of the libraries that made it.
    info, files : dict
        What :meth:`annotate` added: text by text, and each file's SHA-256 by its name.

    Examples
    --------
    >>> from sk_pacbayes import certify_predictions
    >>> certificate = certify_predictions([0, 1] * 500, [0, 1] * 450 + [1, 0] * 50)
    >>> round(certificate.bound, 4), round(certificate.at(0.01).bound, 4)
    (0.117, 0.1242)
    >>> Certificate.from_json(certificate.to_json()).verify()
    True
    """

    bound: float
    delta: float
    method: str
    predictor: str
    model: str
    weights: tuple[float, ...] | None
    prior: tuple[float, ...] | None
    n: int
    unit: str
    n_rows: int
    empirical_risk: float
    baseline: float | None
    kl: float | None
    statistics: dict[str, Any]
    class_bounds: dict[Any, float]
    predicted_class_bounds: dict[Any, float]
    caveats: tuple[str, ...]
    versions: dict[str, str]
    info: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        state = vars(self)
        state.update({k: frozen(v) for k, v in state.items() if isinstance(v, Mapping)})
        state.update({k: tuple(state[k]) for k in ("weights", "prior") if state[k] is not None})
        state.update(caveats=as_caveats(self.caveats))

    def _plain(self) -> Plain:
        second = format2.is_needed(self.statistics, self.info, self.files)
        names = (format2 if second else format1).FIELDS
        plain = {"format": 2 if second else 1} | thawed({k: getattr(self, k) for k in names})
        plain |= {name: list(map(list, plain[name].items())) for name in _BY_LABEL}
        plain["caveats"] = list(map(str, self.caveats))
        return plain | {"bound": None if self.bound == math.inf else self.bound}

    @cached_property
    def _statement(self) -> Statement:
        """The fields are the public face of this, and all that is stored of it."""
        return formats.read(self._plain())

    @property
    def claims(self) -> tuple[Claim, ...]:
        return self._statement.claims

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
            A value of ``by``. None is all rows.

        Returns
        -------
        Claim
            The claim, with its ``bound`` in the metric's own units and direction.

        Raises
        ------
        KeyError
            If there is none. The message says what there is.
        """
        for name in (subgroup if subgroup is None else subgroup_name(subgroup), str(subgroup)):
            if found := self._claims_by_subject.get((metric, name)):
                return found
        brief = reprlib.Repr()
        brief.maxlist, brief.maxother, brief.maxstring = 30, 200, 60
        metrics = list(dict.fromkeys(claim.metric for claim in reversed(self.claims)))[::-1]
        subgroups = list(dict.fromkeys(c.subgroup for c in self._statement.family("subgroups")))
        asked = [claim.metric for claim in self._statement.family("metrics")]
        there = brief.repr(list(dict.fromkeys([*asked, *metrics])))
        there += (
            f", and the subgroups {brief.repr(subgroups)}" if subgroups else ", and no subgroups"
        )
        where = "" if subgroup is None else f" in the subgroup {subgroup!r}"
        raise KeyError(f"There is no claim on {metric!r}{where}. The certificate has {there}.")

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
            Files of any size. Each is stored under its name, without its folder.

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
        digests: dict[str, str] = {}
        for path in map(Path, [files] if isinstance(files, str | os.PathLike) else files or ()):
            digest = sha256_of(path)
            if digests.setdefault(path.name, digest) != digest:
                raise ValueError(
                    f"Two different files are named {path.name!r}, and a certificate stores no "
                    "folders. Rename one."
                )
        info = {str(key): str(value) for key, value in info.items()}
        return replace(self, info=self.info | info, files=self.files | digests)

    def at(self, delta: float) -> "Certificate":
        """The same evidence, restated at another ``delta``, with every price still paid.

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
        restated = _certificate(
            proved(replace(self._statement, delta=check_chance("delta", delta)))
        )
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
        formats.check(plain := self._plain())
        if cause := verification.discrepancy(plain):
            raise ValueError(f"The certificate does not verify: {cause}")
        return True

    def to_json(self) -> str:
        """The certificate as strict JSON, which every later release can read."""
        return formats.dumps(self._plain())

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
            If the text is cut short, malformed, larger than 16 MiB or in a newer format.
        """
        return cls(**_arguments(formats.loads(text)))

    def to_markdown(self) -> str:
        """The certificate as a section of a model card, in Markdown."""
        return render.markdown(wording.describe(self._statement))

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
        sections = wording.describe(self._statement)
        return render.page(sections) if standalone else render.html(sections)

    def _repr_html_(self) -> str:
        return self.to_html()

    def __str__(self) -> str:
        return render.text(wording.describe(self._statement))

    def __repr__(self) -> str:
        return (
            f"Certificate(bound={self.bound!r}, delta={self.delta!r}, method={self.method!r}, "
            f"n={self.n}, unit={self.unit!r}, caveats={len(self.caveats)})"
        )

    # Pickles hold the numbered format too. It keeps the types of labels, which skops would lose
    # as keys of a dict.
    def __getstate__(self) -> dict[str, Any]:
        return self._plain()

    def __setstate__(self, state: dict[str, Any]) -> None:
        formats.check_format(state)
        vars(self).update(vars(Certificate(**_arguments(state))))


def _arguments(plain: Plain) -> dict[str, Any]:
    """The arguments of ``Certificate``, from a file or a pickle."""
    arguments = {name: plain[name] for name in format2.FIELDS if name in plain}
    arguments |= {name: dict(plain[name]) for name in _BY_LABEL}
    return arguments | {"bound": math.inf if plain["bound"] is None else plain["bound"]}


def _certificate(statement: Statement) -> Certificate:
    return Certificate(**_arguments(format2.write(with_usefulness(statement))))


def issue(statement: Statement) -> Certificate:
    """The certificate of a statement whose bounds are still to be computed."""
    versions = {
        "sk-pacbayes": __version__,
        "scikit-learn": sklearn.__version__,
        "numpy": np.__version__,
        "scipy": scipy.__version__,
    }
    return _certificate(proved(replace(statement, versions=versions)))


def announced(statement: Statement, caveats: Iterable[str]) -> Certificate:
    """``issue`` with more caveats, and a warning for each that the certificate has."""
    certificate = issue(replace(statement, caveats=(*caveats, *statement.caveats)))
    announce(certificate.caveats)
    return certificate


def amended(
    certificate: Certificate, caveats: Iterable[str] = (), n_candidates: int | None = None
) -> Certificate:
    """The certificate with more caveats, and paying for a search over ``n_candidates`` in all."""
    new = [caveat for caveat in caveats if caveat not in certificate.caveats]
    repriced = n_candidates not in (None, certificate.statistics["search"])
    if not (new or repriced):
        return certificate
    statement = replace(certificate._statement, caveats=(*certificate.caveats, *new))
    if n_candidates and repriced:
        procedure = replace(statement.procedure, n_candidates=n_candidates)
        statement = proved(replace(statement, procedure=procedure))
    return _certificate(statement)
