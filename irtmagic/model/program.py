"""A model as the source of a plain NumPyro function, written from its parameter table.

The program samples each person's traits, and states the posterior that a fit samples.
"""

import re
import textwrap
from collections.abc import Callable, Iterator
from functools import singledispatch
from itertools import chain, combinations, starmap
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from irtmagic.errors import SpecError
from irtmagic.model.arrays import Values
from irtmagic.model.estimates import Estimates
from irtmagic.model.links import ADJACENT, MixedLinks
from irtmagic.model.model import FMP, Model
from irtmagic.model.priors import constructor
from irtmagic.spec import Prior

HEADER = """import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
"""
SIGNATURE = '''def model(y=None, persons={persons}{more}):
    """y is (person, item), scored from 0, with NaN or -1 for no answer. Without y, it is drawn."""
    answered = True
    if y is not None:
        answered, persons = np.asarray(y) >= 0, len(y)
        y = np.where(answered, y, 0).astype(int)
'''


class Site(NamedTuple):
    """Free parameters with one prior, which the program samples together."""

    name: str
    prior: Prior
    places: np.ndarray  # in the vector of parameters, in the shape of the site


def item_sites(model: Model, name: str) -> list[Site]:
    """The sites of a block. One that is the whole block has its name, and others end in _free."""
    index = model.table.named(model.layout.index)[name]
    groups = [(prior, cells) for prior, cells in model.priors_of(name) if prior][::-1]
    is_mean = name == "b" and index.shape[1] > 1  # which is what b is, of an ordered item
    if len(groups) == 1 and len(np.unique(index[index >= 0])) == index.size and not is_mean:
        return [Site(name, groups[0][0], index[:, 0] if _is_vector(model, name) else index)]
    return [
        Site(f"{name}_free" + (f"_{number}" if number > 1 else ""), prior, np.unique(index[cells]))
        for number, (prior, cells) in enumerate(groups, 1)
    ]


def site_values(model: Model, parameters: np.ndarray, values: Values) -> Values:
    """The draws (..., size) of a model with priors, under the names of the program's sites."""
    if _obstacle(model):
        return {}
    found = population_values(model, values)
    items, parameters = model.one_group, Estimates(model, parameters).of_group(0).parameters
    sites = (site for name in items.blocks for site in item_sites(items, name))
    found |= {site.name: parameters[..., site.places] for site in sites}
    groups = _correlated_groups(model)
    if groups is None:
        return found | {"correlation_free": parameters[..., items.layout.item_size :]}
    for name, traits in groups.items():
        found[name] = model.population.correlation(values)[..., *np.ix_(traits, traits)]
    return found


@singledispatch
def population_values(model: Model, values: Values) -> Values:
    """Those of the sites that groups, a regression or a flexible shape add."""
    found = {}
    if groups := model.groups:
        found = {f"{name}_free": values[name][..., groups.placed, :] for name in ("mean", "sd")}
    if own := model.distribution:
        free = own.parameters(values[own.name]) * own.units
        found[f"{own.name}_free"] = free[..., 0, :] if groups else free
    return found


def _obstacle(model: Model) -> str:
    """What keeps a model from being written as a program, if anything."""
    if model.differs_by_group:
        return "items differ by group"
    if (
        model.groups
        and model.population.pairs
        and "correlation" not in (_correlated_groups(model) or ())
    ):
        return "groups have only some of the correlations"
    return ""


def model_code(model: Model, persons: int) -> str:
    """The source of a function ``model``. Every free parameter must have a prior."""
    program = program_of(model, persons)
    for prior in program.objects.values():
        raise SpecError(
            f"this {prior.name} prior cannot be written as code, since numbers alone do not "
            "rebuild it. Use fit.model, or one of NumPyro's own distributions."
        )
    return program.source


def model_function(
    model: Model,
    scores: np.ndarray,
    group: np.ndarray | None = None,
    covariates: np.ndarray | None = None,
) -> Callable[..., None]:
    """That function, for these `scores` (person, item), and `covariates` as patterns hold them."""
    given = {"group": group} if model.groups else {}
    if own := model.regression:
        assert covariates is not None
        given["x"] = own.means + own.sds * (covariates.T + np.array(own.centres)[group])
    program = program_of(model, len(scores))
    namespace = {name: prior.custom for name, prior in program.objects.items()}
    exec(program.source, namespace)  # it holds numbers and our own words, and none of the user's

    def function(observed: bool = True) -> None:
        """The fitted model. With ``observed=False`` the responses `y` are drawn afresh."""
        namespace["model"](scores if observed else None, **given)

    return function


def _is_vector(model: Model, name: str) -> bool:
    block = model.blocks[name]
    return not block.axis or (name == "b" and block.exists.shape[1] == 1)


def _is_bernoulli(model: Model) -> bool:
    """Whether every item is binary and logistic, with nothing that a family adds."""
    own = any(family.blocks(model.types, members) for family, members in model.families.items())
    return model.categories.max() == 2 and model.link == ADJACENT and not own


def _correlated_groups(model: Model) -> dict[str, np.ndarray] | None:
    """The traits of each LKJ site; None unless every pair within such groups correlates."""
    population = model.population
    links = np.zeros((population.traits,) * 2)
    links[population.places] = 1
    count, group_of = connected_components(links, directed=False)
    groups = [own for n in range(count) if len(own := np.flatnonzero(group_of == n)) > 1]
    if {pair for own in groups for pair in combinations(own.tolist(), 2)} != set(population.pairs):
        return None
    if groups and count == 1:
        return {"correlation": groups[0]}
    return {f"correlation_{number}": own for number, own in enumerate(groups, 1)}


@singledispatch
def program_of(model: Model, persons: int) -> Program:
    return Program(model, persons)


class Program:
    """The source for continuous traits. `skill_program` has a subclass."""

    def __init__(self, model: Model, persons: int) -> None:
        if obstacle := _obstacle(model):
            raise SpecError(f"there is no NumPyro program where {obstacle}. See .parameters.")
        self.whole, self.model = model, model.one_group
        self.constants: dict[str, str] = {}  # the names of arrays, by their text
        self.objects: dict[str, Prior] = {}  # the priors that no code can name
        parts = self._parameters(), self._traits(), chain(self._steps(), self._responses())
        body = "\n\n".join(map("\n".join, parts))
        header = HEADER if "jax." in body else HEADER.removeprefix("import jax\n")
        top = "\n".join([header, *starmap(_array, self.constants.items())]).rstrip()
        top = "\n\n\n".join([top, *self._definitions()])
        more = ", group" * bool(model.groups) + ", x" * bool(model.regression)
        function = SIGNATURE.format(persons=persons, more=", *" * bool(more) + more)
        self.source = f"{top}\n\n\n{function}\n{textwrap.indent(body, '    ')}\n"

    def _definitions(self) -> Iterator[str]:
        """What stands between the constants and the function."""
        yield from ()

    def constant(self, name: str, array: np.ndarray) -> str:
        """Declare `array` above the function, unless it is there already; return its name."""
        text = repr((array.astype(int) if array.dtype == bool else array).tolist())
        text = text.replace("inf", "np.inf") + (", dtype=bool" if array.dtype == bool else "")
        if name in self.constants.values():
            name += f"_{len(self.constants) + 1}"
        return self.constants.setdefault(text, name)

    def _distribution(self, site: Site) -> str:
        if (keywords := constructor(site.prior)) is None:
            self.objects[name := f"prior_{site.name}"] = site.prior
        elif site.prior.custom is None:
            name = f"dist.{site.prior}"
        else:
            name = f"dist.{site.prior.name}({', '.join(f'{k}={v!r}' for k, v in keywords.items())})"
        return f"{name}.expand({list(site.places.shape)}).to_event()"

    def _parameters(self) -> Iterator[str]:
        for name, block in self.model.blocks.items():
            sites = item_sites(self.model, name)
            for site in sites:
                yield _call(site.name, "sample", site.name, self._distribution(site))
            if not block.exists.any():
                if block.exists.size and name not in ("a", "omega"):  # which would be 1 and 0
                    yield f"{name} = {self._filled(name, [])}"
            elif not sites or sites[0].name != name:
                table = self._filled(name, sites)
                # What a family goes on to change is no site yet.
                is_site = name != self.model.notation.thresholds or _is_vector(self.model, name)
                is_site &= not np.any(block.implied)
                plain = f"{name} = {table}" if len(table) < 90 else f"{name} = (\n    {table}\n)"
                yield _call(name, "deterministic", name, table) if is_site else plain

    def _filled(self, name: str, sites: list[Site]) -> str:
        """An expression for a block's whole table, from its sites and its fixed values."""
        model, columns = self.model, self.model.table.columns[name]
        index, value = model.layout.index[:, columns], model.table.value[:, columns]
        if name == model.notation.thresholds:  # a step that an item lacks is never passed
            value = np.where(model.blocks[name].exists, value, model.notation.sign * np.inf)
        if _is_vector(model, name):
            index, value = index[:, 0], value[:, 0]
        free, known = index >= 0, np.unique(value[index < 0])
        if len(known) == 1:
            number = repr(float(known[0])).replace("inf", "jnp.inf")
            fixed = f"jnp.full({index.shape}, {number})"
        elif len(known):
            fixed = f"jnp.array({self.constant(f'{name.upper()}_FIXED', np.where(free, 0, value))})"
        if not sites:
            return fixed
        order = np.concatenate([site.places for site in sites])
        drawn = ", ".join(site.name for site in sites)
        drawn = drawn if len(sites) == 1 else f"jnp.concat([{drawn}])"
        places = np.argsort(order)[np.searchsorted(np.sort(order), index)]
        if not np.array_equal(order, index[free]):  # a repeat is an equality
            drawn += f"[{self.constant(f'{name.upper()}_INDEX', places[free])}]"
        if free.all():
            return drawn if index.ndim == 1 else f"{drawn}.reshape{index.shape}"
        is_q = name == "a" and (free == model.q).all()
        mask = self.constant("Q" if is_q else f"{name.upper()}_FREE", free)
        return f"{fixed}.at[{mask}].set({drawn})"

    def _traits(self) -> Iterator[str]:
        population = self.model.population
        normal = f"dist.Normal(0, 1).expand([{population.traits}]).to_event()"
        if population.pairs:
            yield from self._correlation()
        name = "z" if population.pairs or not self.whole.is_standard else "theta"
        yield 'with numpyro.plate("person", persons):'
        yield f'    {name} = numpyro.sample("{name}", {normal})'
        theta = "z @ jnp.linalg.cholesky(correlation).T" if population.pairs else "z"
        if self.whole.flexible:
            yield self._sampled("shape", [len(self.whole.flexible.units)])
            yield from self.whole.flexible.code(self.constant)
        if groups := self.whole.groups:
            yield "# group (person,) numbers each person's group from 0, as in fit.groups."
            for own_name, fixed in ("mean", 0), ("sd", 1):
                yield self._sampled(own_name, [int(groups.placed.sum()), population.traits])
                whole = f"{own_name}_free"
                whole = whole if groups.placed[0] else f"jnp.insert({whole}, 0, {fixed}, axis=0)"
                yield _call(own_name, "deterministic", own_name, whole)
            if population.pairs:
                yield "z = jnp.matvec(jnp.linalg.cholesky(correlation)[group], z)"
            theta = "mean[group] + sd[group] * z"
        if own := self.whole.regression:
            yield "# x (person, term) has the covariates. Their priors are for one SD of each."
            yield self._sampled("coefficient", [len(own.units)])
            free = np.array(own.free)
            table = f"jnp.zeros({free.shape}).at[{self.constant('REGRESSED', free)}]"
            yield f"table = {table}.set(coefficient_free / {self.constant('X_SD', own.units)})"
            yield _call("coefficient", "deterministic", "coefficient", "table")
            means = self.constant("X_MEAN", np.array(own.means))
            yield f"explained = (np.asarray(x, float) - {means}) @ coefficient"
            theta += " + explained"
        if name != "theta":
            yield _call("theta", "deterministic", "theta", theta)

    def _sampled(self, name: str, shape: list[int]) -> str:
        """The line that samples the free entries of one of the population's values."""
        site = Site(f"{name}_free", self.whole.priors[name], np.zeros(shape))
        return _call(site.name, "sample", site.name, self._distribution(site))

    def _correlation(self) -> Iterator[str]:
        population, groups = self.model.population, _correlated_groups(self.model)
        concentration = self.model.priors["correlation"].arguments["concentration"]
        identity = f"jnp.eye({population.traits})"
        if groups is None:
            first, second = (side.tolist() for side in population.places)
            uniform = f"dist.Uniform(-1, 1).expand([{population.size}]).to_event()"
            density = f"{concentration - 1!r} * jnp.linalg.slogdet(matrix)[1]"
            yield "# NumPyro has no LKJ with zeros, so uniform correlations are reweighted to it."
            yield _call("pairs", "sample", "correlation_free", uniform)
            yield f"upper = (0 * {identity}).at[{first}, {second}].set(pairs)"
            yield f"matrix = {identity} + upper + upper.T"
            yield "valid = jnp.linalg.eigvalsh(matrix)[0] > 0"
            yield f"matrix = jnp.where(valid, matrix, {identity})"
            yield f'numpyro.factor("lkj", jnp.where(valid, {density}, -jnp.inf))'
        elif "correlation" not in groups:
            yield f"matrix = {identity}"
        for name, traits in (groups or {}).items():
            each = f".expand([{len(self.whole.groups)}]).to_event()" if self.whole.groups else ""
            yield _call(name, "sample", name, f"dist.LKJ({len(traits)}, {concentration!r}){each}")
            if name == "correlation":
                return
            yield f"matrix = matrix.at[np.ix_({traits.tolist()}, {traits.tolist()})].set({name})"
        yield _call("correlation", "deterministic", "correlation", "matrix")

    def _steps(self) -> Iterator[str]:
        model, notation = self.model, self.model.notation
        yield "predictor = theta" if notation == FMP else "predictor = theta @ a.T"
        if "tau" in model.blocks:
            yield from self._polynomial()
        own_lines = [
            line
            for family, members in model.families.items()
            for line in family.code(model.types, members, self.constant)
        ]
        if _is_vector(model, notation.thresholds):
            yield from [] if _is_bernoulli(model) else ["steps = b[:, None]", *own_lines]
            return
        yield "steps = -xi" if notation == FMP else "steps = b"
        own = model.table.named(model.layout.own)[notation.thresholds]
        ordered = model.needs_order & (own == model.types.steps).all(axis=1)
        if ordered.all():
            yield "steps = jnp.sort(steps)"
        elif ordered.any():
            mask = self.constant("ASCENDING", ordered)
            yield f"steps = jnp.where({mask}[:, None], jnp.sort(steps), steps)"
        yield from own_lines
        name, value = ("xi", "-steps") if notation == FMP else ("steps", "steps")
        if not any(site.name == name for site in item_sites(model, notation.thresholds)):
            yield f'numpyro.deterministic("{name}", {value})'

    def _polynomial(self) -> Iterator[str]:
        model = self.model
        name, k, count = model.notation.polynomial, model.k.max(), len(model.q)
        start = "jnp.exp(omega)[:, None]" if model.notation == FMP else f"jnp.ones(({count}, 1))"
        yield f"derivative = {start}"
        if k:
            yield "for h, t in zip(alpha.T, tau.T, strict=True):  # each factor is positive"
            yield "    factor = jnp.stack([1 + 0 * h, -2 * h, h**2 + jnp.exp(t)], axis=1)"
            yield "    derivative = jax.vmap(jnp.convolve)(derivative, factor)"
        yield _call(name, "deterministic", name, f"derivative / np.arange(1, {2 * k + 2})")
        yield f"predictor = sum({name}[:, n] * predictor ** (n + 1) for n in range({2 * k + 1}))"

    def _responses(self) -> Iterator[str]:
        model, link = self.model, self.model.link
        bounded = "c" in model.blocks
        if _is_bernoulli(model):
            thresholds = "b" if _is_vector(model, model.notation.thresholds) else "steps[:, 0]"
            yield f"logits = predictor - {thresholds}"
            chance = "probs=c + (d - c) * jax.nn.sigmoid(logits)" if bounded else "logits=logits"
            yield f"answer = dist.Bernoulli({chance})"
        else:
            weights = "weights * " if "weights" in model.values(np.zeros(model.size)) else ""
            yield f"logits = {weights}predictor[..., None] - steps"
            first, *others = (
                link.members.items() if isinstance(link, MixedLinks) else [(link, None)]
            )
            yield f"chances = {first[0].code}"
            for other, members in others:
                mask = self.constant(other.name.upper(), np.isin(range(len(model.q)), members))
                yield f"{other.name} = {other.code}"
                yield f"chances = jnp.where({mask}[:, None], {other.name}, chances)"
            if bounded:
                yield "chances = (d - c)[:, None] * chances"
                yield "chances = chances.at[..., 0].add(1 - d).at[..., 1].add(c)"
            yield "answer = dist.Categorical(probs=jnp.clip(chances, 1e-30), validate_args=False)"
        plates = (
            f'numpyro.plate("respondent", persons, dim=-2), numpyro.plate("item", {len(model.q)})'
        )
        yield f"with {plates}:"
        yield '    numpyro.sample("y", answer.mask(answered), obs=y)'


def _array(text: str, name: str) -> str:
    """A constant's declaration, wrapped between rows if they are short."""
    if len(line := f"{name} = np.array({text})") <= 100:
        return line
    glued = re.sub(r"\[[^][]{,90}\]", lambda row: row[0].replace(" ", "\0"), text)
    wrapped = textwrap.fill(glued, 100, initial_indent="    ", subsequent_indent="     ")
    return f"{name} = np.array(\n{wrapped}\n)".replace("\0", " ")


def _call(variable: str, function: str, site: str, argument: str) -> str:
    """``variable = numpyro.function("site", argument)``, within 100 columns if it can be."""
    line = f'{variable} = numpyro.{function}("{site}", {argument})'
    if len(line) <= 96:
        return line
    gap = " " if len(site + argument) <= 88 else "\n    "
    argument = (
        argument if len(argument) <= 92 else re.sub(r"\.(set|expand)\(", r"\n    \g<0>", argument)
    )
    return f'{variable} = numpyro.{function}(\n    "{site}",{gap}{argument}\n)'
