"""``name__param`` for the voters of a list, as in ``VotingClassifier``."""

from typing import Any, Self

from sklearn.base import BaseEstimator

from sk_pacbayes._utils.model_types import named_models, nested_params


class ListedParams(BaseEstimator):
    """An estimator whose ``estimator`` parameter may be a list."""

    estimator: Any

    def _named_voters(self) -> list[tuple[str, Any]]:
        return named_models(self.estimator) if isinstance(self.estimator, list | tuple) else []

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters. With ``deep``, those of each listed voter too, by its name."""
        params = super().get_params(deep=deep)
        listed = {}
        for name, model in self._named_voters() if deep else ():
            listed[name] = model
            listed |= {f"{name}__{key}": value for key, value in nested_params(model).items()}
        return listed | params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A listed voter takes ``name__param``, and ``name`` replaces it."""
        if "estimator" in params:
            self.estimator = params.pop("estimator")
        named = self._named_voters()
        if named:
            params = {key.removeprefix("estimator__"): value for key, value in params.items()}
        replaced = {name for name, _ in named} & set(params) - set(self.get_params(deep=False))
        if replaced:
            # A new list, so that the caller's is left as it was. Its names are fixed from here on.
            self.estimator = [
                (name, params.pop(name) if name in replaced else model) for name, model in named
            ]
        super().set_params(**params)
        return self
