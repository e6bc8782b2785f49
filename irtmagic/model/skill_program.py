"""A skill model as the source of a plain NumPyro function, with the profiles summed out."""

import textwrap
from collections.abc import Iterator

import numpy as np

from irtmagic.model import program
from irtmagic.model.arrays import Values
from irtmagic.model.profiles import PAIR_SD
from irtmagic.model.skills import SkillModel

FREE_SHARES = """# Each class of profiles that the items can tell apart has a share of its own.
members = np.eye({count})[{classes}]
means = members.T @ design / members.sum(axis=0)[:, None]
apart, sizes = means[1:] - means[0], members @ members.sum(axis=0)
design = members[:, 1:] @ np.linalg.cholesky(apart @ apart.T + np.eye(len(apart)) + 1)"""
RESPONSES = """with numpyro.plate("person", persons):
    if y is None:
        profile = numpyro.sample("profile", dist.Categorical(logits=log_shares))
        numpyro.sample("y", dist.Bernoulli(logits=logits[profile]).to_event(1))
    else:
        right, wrong = y * answered, (1 - y) * answered
        given = right @ jax.nn.log_sigmoid(logits).T + wrong @ jax.nn.log_sigmoid(-logits).T
        numpyro.factor("likelihood", jax.nn.logsumexp(log_shares + given, axis=1))"""


@program.population_values.register
def _population_values(model: SkillModel, values: Values) -> Values:
    return {"profiles_free": model.population.unconstrain(values)}


@program.program_of.register
def _program_of(model: SkillModel, persons: int) -> program.Program:
    return SkillProgram(model, persons)


class SkillProgram(program.Program):
    whole: SkillModel

    def _definitions(self) -> Iterator[str]:
        model, skills = self.whole, self.whole.q.shape[1]
        lines = ["# A row for each profile, and a column for each skill."]
        lines += [f"PROFILES = np.arange(2**{skills})[:, None] >> np.arange({skills}) & 1"]
        lines += [
            f"PROFILES = PROFILES[PROFILES[:, {i}] <= PROFILES[:, {j}]]" for i, j in model.hierarchy
        ]
        yield "\n".join(lines)
        for name, item in dict(zip(model.types.families, model.rules.each, strict=True)).items():
            yield f"def {name}(skills, effects):\n{textwrap.indent(item.family.source, '    ')}"
        pairs = zip(model.types.families, model.q, strict=True)
        yield "\n".join(
            ["ITEMS = [", *(f"    ({n}, {np.flatnonzero(own).tolist()})," for n, own in pairs), "]"]
        )

    def _traits(self) -> Iterator[str]:
        population, groups = self.whole.population, self.whole.groups
        shape = [len(groups), population.size] if groups else [population.size]
        first, second = (f"signs[:, {own}]" for own in population.interactions.tolist())
        yield self._sampled("profiles", shape)
        yield "signs, sizes = 2.0 * PROFILES - 1, 1"
        yield f"design = np.hstack([signs, {PAIR_SD} * {first} * {second}])"
        if population.is_free:
            classes = "range(len(PROFILES))"
            if len(population.examples) < len(population.profiles):
                classes = self.constant("CLASS", population.classes)
            yield FREE_SHARES.format(count=len(population.examples), classes=classes)
        yield "log_shares = jax.nn.log_softmax(profiles_free @ design.T - np.log(sizes))"
        if groups:
            yield "# group (person,) numbers each person's group from 0, as in fit.groups."
            yield "log_shares = log_shares[group]"

    def _steps(self) -> Iterator[str]:
        yield "gains = [family(skills, own) for (family, skills), own in zip(ITEMS, effect)]"
        yield "logits = jnp.stack(gains, axis=1) - b  # (profile, item)"

    def _responses(self) -> Iterator[str]:
        yield RESPONSES
