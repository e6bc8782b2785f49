"""Bringing the records of older files up to the present version.

A step turns one version's record into the next one's. It holds what that version's numbers meant,
and so shares no numerics with the estimators, which are free to change.
"""

import numpy as np
from scipy.special import expit

from irtmagic.storage.records import VERSION, Record, prior_from

type Support = tuple[float, float]


def upgraded(record: Record) -> Record:
    """The record of a saved fit of any version, in the present one."""
    for version in range(record["version"], VERSION):
        record = STEPS[version](record)
    return record


def _from_version_1(old: Record) -> Record:
    """Version 1 held the optimiser's coordinates."""
    model, status = old["model"], dict(old["result"])
    items = [item for item in old["data"]["coding"]["items"].values() if not item["dropped"]]
    categories = np.array([len(item["labels"]) for item in items])
    read = _fmp_group if model["kind"] == "fmp" else _q_group
    record = {key: old[key] for key in ("data", "seed")} | {"status": status}
    record |= {
        "model": _model(model, categories),
        "groups": [read(model, categories, status.pop("coordinates"))],
    }
    if "mixing" in status:
        record["mode"] = [read(model, categories, status.pop("mode"))]
        status["mixing"] = dict(zip(("rhat", "ess"), status["mixing"], strict=True))
    if "calibration" in old:
        (criteria,) = old["calibration"].get("item_criteria") or [None]
        record["calibration"] = old["calibration"] | {"item_criteria": criteria}
    record["priors_from_data"] = old.get("priors_from_data", [])
    return record | old.get("choice", {"chosen_by": "", "selection": None})


def _model(old: Record, categories: np.ndarray) -> Record:
    counts, family = categories.tolist(), old.get("family", "gpcm")
    bounds = "c" if family == "3pl" else "".join(old.get("asymptotes", ""))
    types = {
        "families": ["gpcm" if family == "3pl" and n > 2 else family for n in counts],
        "categories": counts,
        "k": np.asarray(old["k"]).tolist(),
        "asymptotes": [bounds if n == 2 else "" for n in counts],
        "scales": counts,
        "lowest": [0] * len(counts),
        "highest": [n - 1 for n in counts],
    }
    one_trait = {"traits": ["theta"], "q": np.ones((len(counts), 1), dtype=bool), "correlated": []}
    defaults: Record = one_trait | {"given_priors": {}, "priors": {}, "notes": []}
    record = {key: old.get(key, default) for key, default in defaults.items()}
    return record | {"notation": old["kind"], "item_types": types, "modifiers": []}


def _fmp_group(model: Record, categories: np.ndarray, coordinates: np.ndarray) -> Record:
    k, steps = np.asarray(model["k"]), np.arange(1, categories.max()) < categories[:, None]
    bounded = (categories == 2)[:, None] & np.isin(["c", "d"], model["asymptotes"])
    free = [steps, bounded[:, :1], bounded[:, 1:], np.arange(2 * k.max() + 1) <= 2 * k[:, None]]
    (xi, c, d, polynomial), rest = _cells(coordinates, free)
    items = {
        name: _bounded(v, _support(model, name)) for name, v in {"xi": xi, "c": c, "d": d}.items()
    }
    return _group(items | _polynomial(model, "b", polynomial), _correlation(rest, [], 1))


def _q_group(model: Record, categories: np.ndarray, coordinates: np.ndarray) -> Record:
    q, k, width, family = model["q"], np.asarray(model["k"]), model["width"], model["family"]
    traits, tied = q.shape[1], family == "1pl"
    steps = np.arange(1, categories.max()) < categories[:, None]
    guessing = (categories == 2)[:, None] & (family == "3pl")
    free = [q & (not tied), steps, guessing, np.arange(2 * k.max()) < 2 * k[:, None]]
    (a, b, c, pairs), rest = _cells(coordinates, free)
    if tied:
        a, rest = a + rest[..., None, :traits], rest[..., traits:]

    def unit(slopes: np.ndarray, among: np.ndarray) -> np.ndarray:
        squares = np.where(among & bool(model["priors"]), slopes**2, 0)
        return np.sqrt(1 + squares.sum(axis=-1, keepdims=True) / 1.7**2)

    main, support = (
        np.arange(traits) == np.argmax(q * q.sum(axis=0), axis=1)[:, None],
        _support(model, "a"),
    )
    a = a * np.where(main, unit(_bounded(a, support, width), q & ~main & (not tied)), 1)
    a = _bounded(a, support, width)
    b = b * unit(a, q)
    if family == "graded":
        b = np.concatenate([b[..., :1], _bounded(b[..., 1:], (0, np.inf), width)], -1).cumsum(-1)
    items = {"a": a, "b": _bounded(b, _support(model, "b")), "c": _bounded(c, _support(model, "c"))}
    polynomial = np.concatenate([np.ones_like(c), pairs], axis=-1)
    correlation = _correlation(rest, model["correlated"], traits)
    return _group(items | _polynomial(model, "m", polynomial), correlation)


def _group(items: Record, correlation: np.ndarray) -> Record:
    return {
        "name": None,
        "items": items,
        "population": {"kind": "normal", "correlation": correlation},
    }


def _cells(coordinates: np.ndarray, free: list[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """The blocks whose `free` cells come first, in reading order; and the other coordinates."""
    mask = np.hstack(free)
    cells = np.zeros((*coordinates.shape[:-1], *mask.shape))
    cells[..., mask] = coordinates[..., : mask.sum()]
    ends = np.cumsum([block.shape[1] for block in free])[:-1]
    return np.split(cells, ends, axis=-1), coordinates[..., mask.sum() :]


def _support(model: Record, name: str) -> Support:
    if name in model["priors"]:
        return prior_from(model["priors"][name]).support
    return (0, 1) if name in ("c", "d") else (-np.inf, np.inf)


def _bounded(cells: np.ndarray, support: Support, width: float = 1.0) -> np.ndarray:
    low, high = support
    if np.isfinite(support).all():
        return low + (high - low) * expit(cells)
    if np.isinf(support).all():
        return cells
    bound, side = (low, width) if np.isfinite(low) else (high, -width)
    return bound + side * np.logaddexp(0, (cells - bound) / side)


def _polynomial(model: Record, name: str, cells: np.ndarray) -> Record:
    """From a scale and then pairs: Greek ones under a prior, and else complex coefficients."""
    scale, first, second = cells[..., :1], cells[..., 1::2], cells[..., 2::2]
    if model["priors"].keys() & {"omega", "alpha", "tau"}:
        greek = {"omega": scale, "alpha": first, "tau": second}
        return {letter: _bounded(v, _support(model, letter)) for letter, v in greek.items()}
    q, derivative = np.concatenate([scale, first + 1j * second], axis=-1), 0 * cells
    for power in range(q.shape[-1]):  # the derivative is the squared modulus of q
        derivative[..., power : power + q.shape[-1]] += (q[..., power, None] * q.conj()).real
    return {name: derivative / np.arange(1, cells.shape[-1] + 1)}


def _correlation(coordinates: np.ndarray, pairs: list[list[int]], traits: int) -> np.ndarray:
    rows = np.eye(traits) + np.zeros((*coordinates.shape[:-1], 1, 1))
    for second, first in zip(*np.tril_indices(traits, -1), strict=True):
        if [first, second] in pairs:
            rows[..., second, first] = np.sinh(coordinates[..., pairs.index([first, second])])
        else:  # the entry that makes the two rows orthogonal
            rows[..., second, first] = -(rows[..., second, :] * rows[..., first, :]).sum(axis=-1)
    rows /= np.linalg.norm(rows, axis=-1, keepdims=True)
    return rows @ rows.mT


STEPS = {1: _from_version_1}
