"""Time scoring: beside R's mirt, which needs Rscript; up to a million persons; and for one."""

import argparse
import subprocess
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from clock import again, timed

import irtmagic as irt

PERSONS = 100_000
METHODS = ("eap", "map", "ml", "wle")


def bank_of(family: str) -> irt.ItemBank:
    """30 items: binary, or graded with five categories."""
    rng = np.random.default_rng(0)
    slopes, places = rng.uniform(0.8, 2.2, 30), rng.normal(0, 0.8, (30, 1))
    steps = [0] if family == "2PL" else [-1.2, -0.4, 0.4, 1.2]
    return irt.ItemBank.from_abcd(slopes, places + steps, family="graded").with_codes(0)


def answers(bank: irt.ItemBank, persons: int) -> pd.DataFrame:
    return bank.simulate(np.random.default_rng(1).normal(size=persons), seed=2).astype(np.int8)


def afresh(file: Path, data: pd.DataFrame | dict, method: str) -> pd.DataFrame:
    """Scores from the file, so that no table of an earlier call is at hand."""
    return irt.load(file).score(data, method)


def beside_mirt(file: Path, family: str, method: str, theirs: int) -> str:
    """mirt scores the first persons, one pattern at a time, so its time is scaled by patterns."""
    bank, folder = irt.load(file), file.parent
    data = answers(bank, PERSONS)
    steps = ["d"] if family == "2PL" else [f"d{step + 1}" for step in range(bank.maxncat - 1)]
    pd.DataFrame(np.c_[bank.coefficients, bank.xi], bank.names, ["a1", *steps]).to_csv(
        folder / "items.csv"
    )
    data[:theirs].to_csv(folder / "data.csv", index=False)
    command = [
        "Rscript",
        Path(__file__).with_suffix(".R"),
        folder / "items.csv",
        folder / "data.csv",
    ]
    command += [family, method.upper(), folder / "scores.csv"]
    measured = float(subprocess.run(command, capture_output=True, check=True, text=True).stdout)
    scaled = measured * (~data.duplicated()).sum() / (~data[:theirs].duplicated()).sum()
    ours = again(partial(afresh, file, data, method))
    gaps = (bank.score(data[:theirs], method).theta - pd.read_csv(folder / "scores.csv").F1).abs()
    return (
        f"{family} {method}: {PERSONS:,} persons in {ours:.3f} s; mirt {measured:.1f} s for "
        f"{theirs:,}, so {scaled:.0f} s: {scaled / ours:.0f} times. Scores differ by "
        f"{gaps.quantile(0.999):.4f} or less in 99.9%, and by {gaps.max():.4f} at most"
    )


def growth(file: Path, method: str) -> str:
    everyone, found = answers(irt.load(file), 10 * PERSONS), []
    for persons in PERSONS // 10, PERSONS, 10 * PERSONS:
        work = partial(afresh, file, everyone[:persons], method)
        seconds = again(work)
        tracemalloc.start()
        work()
        found.append(
            f"{persons:,}: {seconds:.2f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
        )
        tracemalloc.stop()
    return f"graded {method}, time and peak memory: {'; '.join(found)}"


def one_person(file: Path, method: str) -> str:
    bank = irt.load(file)
    people = answers(bank, 201).to_dict("records")
    first, *later = (1000 * timed(partial(bank.score, each, method))[1] for each in people)
    return (
        f"one person, {method}: {np.median(later):.1f} ms; the first after loading {first:.1f} ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mirt", type=int, default=2000, help="the persons that mirt scores")
    theirs = min(parser.parse_args().mirt, PERSONS)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "bank.irt")
        for family in "2PL", "graded":
            bank_of(family).save(file)
            for method in "map", "wle":
                print(beside_mirt(file, family, method, theirs), flush=True)
        for method in "eap", "map", "wle":
            print(growth(file, method), flush=True)
        bank_of("graded").scaled().with_cuts([40, 60]).save(file)
        for method in METHODS:
            print(one_person(file, method), flush=True)
