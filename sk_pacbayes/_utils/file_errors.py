"""The two ways in which a stored certificate can be wrong."""


class DiscrepancyError(ValueError):
    """The certificate is well formed, but its figures contradict each other."""


def discrepancy(cause: str) -> DiscrepancyError:
    return DiscrepancyError(f"The certificate does not verify: {cause.removesuffix('.')}.")


def malformed(cause: str) -> ValueError:
    return ValueError(f"This is not a well-formed certificate: {cause}.")
