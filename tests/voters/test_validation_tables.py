"""The rows of a validation set are read from any form that a library takes."""

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from scipy import sparse
from support.tools import Spy, cases, data, quiet, watch

from sk_pacbayes import PACBayesMajorityVote
from sk_pacbayes._utils.validation_sets import validation_tables

X, y = data(30)
X = X.astype(np.float32)
X[0, :2] = 0, np.nan


class Pool:
    """What is read of CatBoost's container."""

    def __init__(self, rows, categories=()):
        self.rows = rows
        self.shape = rows.shape
        self.categories = list(categories)

    def get_label(self):
        return y

    def get_features(self):
        if self.categories:
            raise RuntimeError("There are features that are not numbers.")
        return self.rows

    def get_cat_feature_indices(self):
        return self.categories

    def get_text_feature_indices(self):
        return []

    get_embedding_feature_indices = get_text_feature_indices

    def is_quantized(self):
        return False


@cases(
    {
        "array": X,
        "pair": (X, y),
        "pairs": [(pd.DataFrame(X), pd.Series(y))],
        "lists": [(X.tolist(), y.tolist())],
        "dict": {"valid": (X, y)},
        "pool": Pool(X),
        "pools": [Pool(X)],
        "dmatrix": [(xgboost.DMatrix(X, y), "valid")],
        "dataset": [lightgbm.Dataset(X, y)],
    }
)
def test_the_rows_are_found(case):
    [(name, table)] = validation_tables({"eval_set": case, "verbose": 0}, X[:5])
    assert name == "eval_set"
    np.testing.assert_array_equal(table, X)


def test_sparse_rows_and_documents_are_found():
    rows = sparse.csr_matrix(np.eye(4))
    [(_, table)] = validation_tables({"evals": [xgboost.DMatrix(rows)]}, rows)
    assert (table != rows).nnz == 0
    [(_, table)] = validation_tables({"X_val": ["a b", "c"]}, np.array(["c"], dtype=object))
    assert table.tolist() == ["a b", "c"]


@cases(
    {
        "categories": Pool(X, categories=[0]),
        "bins": xgboost.QuantileDMatrix(X, y),
        "freed": lightgbm.Dataset(X, y, params={"verbose": -1}).construct(),
    }
)
def test_a_container_that_cannot_be_read_is_named(case):
    assert list(validation_tables({"eval_set": case}, X)) == [("eval_set", None)]


@quiet
def test_a_pool_of_as_many_rows_as_x_reaches_the_voter_whole():
    seen = watch()
    PACBayesMajorityVote([Spy()], random_state=0).fit(*data(30, seed=1), note=Pool(X))
    assert seen[0]["note"].shape == X.shape
