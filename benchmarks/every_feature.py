"""Time each feature's first and second call, on a small and a large test of shapes not tuned to.

python benchmarks/every_feature.py [PERSONS ITEMS]
"""

import sys
import time
from contextlib import chdir
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import irtmagic as irt

SETUP = """%load_ext irtmagic
data.to_csv("data.csv")
one, two = irt.fit_qmatrix(data, **ml), irt.fit_qmatrix(data, q, correlated=True, **ml)
groups = irt.fit_qmatrix(data, group=sex, **ml)
skills = irt.fit_qmatrix(data, q, family="lcdm", **ml)
other = irt.fit_qmatrix(data[::2], **ml).bank"""
STEPS = """irt.read_responses("data.csv")
irt.fit_qmatrix(data, **ml)
%qmatrix data --method ml --no-progress
irt.fit_qmatrix(data, family="3pl", **ml)
irt.fit_qmatrix(data, q, correlated=True, **ml)
irt.fit_qmatrix(data, q, correlated=True, **ml)._repr_html_()
irt.fit_qmatrix(data, group=sex, **ml)
irt.fit_qmatrix(data, covariates=people, **ml)
irt.fit_qmatrix(data, weights=people.age, **ml).summary()
irt.fit_qmatrix(data, distribution="flexible", **ml)
irt.fit_qmatrix(data, q, family="lcdm", **ml)
irt.fit_qmatrix(data, q, family="lcdm", **ml)._repr_html_()
irt.fit_fmp(data, 1, progress=False)
irt.fit_fmp(data, "auto", progress=False)
irt.explore(data, traits=range(1, 4), progress=False)
one.scores(data)
one.scores(data, method="wle")
two.scores(data)
skills.scores(data)
two.plausible_values()
one.score_table()
one.classification(0)
skills.classification()
one.short_form(5)
one.item_statistics()
one.item_fit()
two.item_fit()
skills.item_fit()
two.model_fit()
two.local_dependence()
two.person_fit()
two.reliability()
two.predictive_checks()
two.parallel_analysis()
two.check_q(progress=False)
skills.check_q(progress=False)
one.evidence()
one.dif(sex)
groups.dif()
groups.invariance()
one.plot("curves", items="item1-item12")._repr_png_()
one.plot("wright")._repr_png_()
one.report("report.html")
one.save("one.irt"), irt.load("one.irt")
one.export_scores("scores.xlsx")
irt.link(other, one.bank)
irt.QMatrixEditor(data, q).fit
irt.KSlider(data).fit
irt.GroupEditor(data, group=sex).fit""".splitlines()


def timed(persons, items):
    q = f"f: 1-{items // 2 + 2}; g: {items // 2}-{items}"
    truth = irt.simulate(
        q, persons, items=items, a=(0.7, 1.5), b=(-2, 2), mdisc=None, correlation=0.7
    )
    rng, shell = np.random.default_rng(0), InteractiveShell.instance()
    people = pd.DataFrame(
        {"sex": rng.choice([*"FM"], persons), "age": rng.uniform(18, 60, persons)}
    )
    data = truth.responses.mask(rng.random((persons, items)) < 0.05)
    ml = {"method": "ml", "progress": False}
    shell.push(
        {"irt": irt, "data": data, "q": truth.q, "people": people, "sex": people.sex, "ml": ml}
    )
    shell.run_cell(SETUP).raise_error()
    for step in STEPS:
        times = []
        for _ in range(2):
            start = time.perf_counter()
            with capture_output():
                shell.run_cell(step, silent=True).raise_error()
            times.append(time.perf_counter() - start)
        print(f"{times[0]:7.2f}{times[1]:7.2f}  {step}", flush=True)


if __name__ == "__main__":
    for shape in [sys.argv[1:]] if sys.argv[1:] else [(350, 17), (30_000, 70)]:
        print("{} x {}: seconds, first and second".format(*shape))
        with TemporaryDirectory() as folder, chdir(folder):
            timed(*map(int, shape))
