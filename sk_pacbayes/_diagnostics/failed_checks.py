"""A check that breaks has ruled nothing out, so it costs the bound. The fit goes on."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from sk_pacbayes._certificate.caveats import Caveat

Arguments = ParamSpec("Arguments")
Check = Callable[Arguments, list[str]]


def failed(subject: str, error: Exception) -> str:
    # The error's own text may quote the rows, which a certificate must not hold.
    return Caveat.of(
        "check-failed",
        f"The check for {subject} failed with {type(error).__name__}, so there may be such a "
        "leak. If you can rule it out yourself, certificate.assuming('check-failed') gives the "
        "figures.",
    )


def reports_failure(subject: str) -> Callable[[Check[Arguments]], Check[Arguments]]:
    """Turn an exception in a check for ``subject`` into a caveat."""

    def decorate(check: Check[Arguments]) -> Check[Arguments]:
        @wraps(check)
        def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> list[str]:
            try:
                return check(*args, **kwargs)
            except Exception as error:
                return [failed(subject, error)]

        return guarded

    return decorate
