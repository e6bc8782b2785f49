"""Real data that ship with the package, each with its Q-matrix and its credit."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

_FOLDER = Path(__file__).with_name("bundled")


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Item scores (person x item), a 0/1 Q-matrix (item x trait) and facts about the persons."""

    name: str
    responses: pd.DataFrame
    q: pd.DataFrame
    persons: pd.DataFrame
    description: str

    def __repr__(self) -> str:
        persons, items = self.responses.shape
        return (
            f"<Dataset {self.name}: {persons:,} persons, {items} items, {self.q.shape[1]} traits; "
            "see .responses, .q, .persons and .description>"
        )


def ecpe() -> Dataset:
    """An English grammar test: 2,922 persons, 28 binary items, three skills.

    Returns
    -------
    Dataset
        ``.responses``, the Q-matrix ``.q`` and a ``.description`` with the credit.

    Examples
    --------
    >>> datasets.ecpe().responses.shape
    (2922, 28)
    """
    return _dataset("ecpe", pd.read_csv(_FOLDER / "ecpe.csv"))


def fractions() -> Dataset:
    """Fraction subtraction: 536 persons, 20 binary items, eight skills.

    Returns
    -------
    Dataset
        ``.responses``, the Q-matrix ``.q`` and a ``.description`` with the credit.

    Examples
    --------
    >>> datasets.fractions().responses.shape
    (536, 20)
    """
    return _dataset("fractions", pd.read_csv(_FOLDER / "fractions.csv"))


def aggression() -> Dataset:
    """Verbal aggression: 316 persons, 24 items scored 0 to 2, five traits.

    Returns
    -------
    Dataset
        ``.responses``, the Q-matrix ``.q`` and a ``.description`` with the credit.
        ``.persons`` has gender and anger.

    Examples
    --------
    >>> datasets.aggression().responses.shape
    (316, 24)
    """
    long = pd.read_csv(_FOLDER / "aggression_long.csv").rename(columns=str.lower)
    wide = long.pivot(index="id", columns="item", values="score")[long["item"].unique()]
    persons = long.groupby("id")[["gender", "anger"]].first()
    return _dataset("aggression", wide.rename_axis(columns=None), persons)


def _dataset(name: str, responses: pd.DataFrame, persons: pd.DataFrame | None = None) -> Dataset:
    credits = (_FOLDER / "CREDITS.md").read_text(encoding="utf-8")
    credit = credits.split(f"## {name}\n")[1].split("##")[0]
    return Dataset(
        name,
        responses,
        q=pd.read_csv(_FOLDER / f"{name}_q.csv", index_col="item"),
        persons=pd.DataFrame(index=responses.index) if persons is None else persons,
        description=" ".join(credit.split()),
    )
