"""The data sets that the benchmarks measure on."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine

# The names that a table's column of labels may have.
LABELS = ("y", "Class", "Churn")


def add_data_argument(parser):
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="a folder of .npz files with arrays X and y, and of .csv files "
        "(default: scikit-learn's own sets)",
    )


def load_sets(folder):
    """Each set's rows and labels by name, from the smallest up."""
    if folder is None:
        loaders = {"iris": load_iris, "wine": load_wine, "wdbc": load_breast_cancer}
        return {
            name: load(return_X_y=True) for name, load in {**loaders, "digits": load_digits}.items()
        }
    sets = {}
    for path in folder.glob("*.npz"):
        with np.load(path) as arrays:
            sets[path.stem] = arrays["X"], arrays["y"]
    if not sets:
        raise SystemExit(f"There is no .npz file in {folder}.")
    return dict(sorted(sets.items(), key=lambda item: len(item[1][1])))


def load_tables(folder):
    """The name, columns and labels of each .csv file with labels, as pandas reads it."""
    import pandas as pd

    for path in sorted(folder.glob("*.csv")) if folder else ():
        table = pd.read_csv(path)
        for label in table.columns.intersection(LABELS)[:1]:
            yield path.stem, table.drop(columns=label), table[label].to_numpy()


def one_hot(X):
    """The rows as a plain forest needs them, with a column for each category of a text column."""
    if isinstance(X, np.ndarray):
        return X
    import pandas as pd

    X = X.copy()
    for name in X.select_dtypes(exclude="number"):
        if X[name].nunique() > 1000:  # numbers with a few blanks, or an identifier
            X[name] = pd.to_numeric(X[name], errors="coerce")
    return pd.get_dummies(X.dropna(axis=1, how="all")).to_numpy(np.float32)
