"""The model behind both magics and every item bank.

Step x of item j has the logit ``weights[j, x] * m_j(sum_d a[j, d] theta[d]) - thresholds[j, x]``,
where m_j is a monotone polynomial. With a Q-matrix, m_j has the slope 1 at zero (da Silva, Liu,
Huggins-Manley and Bazán, doi:10.1177/0013164418814898). In the FMP model, `a` is 1 and m_j has a
slope of its own (Feuerstahler, doi:10.3390/psych3030031).

A point of the model has three forms:

parameters    a vector of the free parameters on their natural scale, which results hold
values        whole arrays by name, with the fixed entries filled in, which formulas read
coordinates   a vector of real numbers without bounds, in which searches and the sampler move
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from irtmagic.model.arrays import Array, Values, namespace
from irtmagic.model.families import family_named
from irtmagic.model.families.family import Family, ItemTypes
from irtmagic.model.fixed import FixedItems
from irtmagic.model.flexible import Flexible
from irtmagic.model.groups import GroupLayout, Groups
from irtmagic.model.items import UNUSED, Items
from irtmagic.model.links import LinkFunction, joint_link
from irtmagic.model.polynomials import MonotonePolynomials
from irtmagic.model.population import GroupPopulations, NormalPopulation, TiltedPopulation
from irtmagic.model.priors import REAL, Support, constrain, log_density
from irtmagic.model.regression import Regression
from irtmagic.model.rotation import Rotation
from irtmagic.model.table import Applied, Block, Layout, ParameterTable, columns_of
from irtmagic.spec import Modifier, Prior, QSpec

GREEK = ("omega", "alpha", "tau")


class Notation(NamedTuple):
    """How a paper writes the model."""

    name: str
    thresholds: str
    sign: int  # -1 where they are written as intercepts
    polynomial: str
    slopes: str  # the parameter that carries an item's steepness


QMATRIX = Notation("qmatrix", "b", 1, "m", "a")
FMP = Notation("fmp", "xi", -1, "b", "omega")


@dataclass(frozen=True, eq=False)
class Model:
    """Items of these `types` on the traits of `spec`, under `priors` by parameter.

    The spec gives the Q-matrix, the correlations and the modifiers. `slope_error` is a slope's
    rough standard error, which only shapes the coordinates. With `groups`, the `table` describes
    the items of any one group, and the `layout` all parameters. A `distribution` is what the
    traits have besides a normal one. With `fixed` items there are always groups, if only one.
    A `rotation` tells apart traits that all have every item.
    """

    spec: QSpec
    types: ItemTypes
    notation: Notation = QMATRIX
    priors: Mapping[str, Prior] = field(default_factory=dict)
    slope_error: float = 0.1
    groups: Groups | None = None
    distribution: Regression | Flexible | None = None
    fixed: FixedItems | None = None
    rotation: Rotation | None = None

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._key == other._key

    @cached_property
    def _key(self) -> tuple:
        """Models that differ only in their names are equal, and share a compiled sampler."""
        table, priors = self.table, tuple(sorted(self.priors.items()))
        arrays = table.exists, self.layout.index, table.value, *(own for _, own in table.priors)
        by_item = tuple(prior for prior, _ in table.priors), *(array.tobytes() for array in arrays)
        return self.types, self.notation, self.population, priors, self.slope_error, by_item

    def with_priors(self, priors: Mapping[str, Prior]) -> Self:
        return replace(self, priors=dict(priors))

    def with_k(self, k: np.ndarray) -> Model:
        k = np.where(self.fixed.members, self.k, k) if self.fixed else k
        return self if (k == self.k).all() else replace(self, types=self.types.with_k(k))

    def linear(self) -> Model:
        """This model with k = 0 for every item that is not fixed."""
        return self.with_k(0 * self.k)

    def with_groups(self, groups: Groups | None) -> Self:
        """This model for other `groups` or for none, less any priors that it cannot use."""
        return self._with_priors_of(replace(self, groups=groups))

    def without_distribution(self) -> Self:
        """This model with normal traits, and no regression."""
        return self._with_priors_of(replace(self, distribution=None))

    def _with_priors_of(self, model: Self) -> Self:
        unused = set(self.population.prior_names) - set(model.population.prior_names)
        return model.with_priors({n: p for n, p in self.priors.items() if n not in unused})

    @cached_property
    def one_group(self) -> Model:
        """The model of any one group's items, on standard normal traits."""
        return self if self.is_standard else self.with_groups(None).without_distribution()

    # The structure

    @property
    def is_standard(self) -> bool:
        """Whether all persons' traits are from one normal distribution, with means 0 and SDs 1."""
        return not (self.groups or self.distribution)

    @property
    def regression(self) -> Regression | None:
        return self.distribution if isinstance(self.distribution, Regression) else None

    @property
    def flexible(self) -> Flexible | None:
        return self.distribution if isinstance(self.distribution, Flexible) else None

    @property
    def differs_by_group(self) -> bool:
        """Whether any item's parameters may differ between groups."""
        return bool(self.groups and not self.groups.share_items)

    @cached_property
    def copies(self) -> np.ndarray:
        """How many groups have each item's (item,) parameters to themselves; 1 for an anchor."""
        if not self.groups:
            return np.ones(len(self.q), dtype=int)
        return np.where(self.groups.differing, np.sum(self.groups.taken, axis=0), 1)

    @property
    def q(self) -> np.ndarray:
        return self.spec.matrix

    @property
    def needs_anchors(self) -> np.ndarray:
        """The columns of Q whose traits have a common scale in groups only through anchors."""
        return self.q

    @cached_property
    def k(self) -> np.ndarray:
        return np.array(self.types.k)

    @cached_property
    def categories(self) -> np.ndarray:
        return np.array(self.types.categories)

    @cached_property
    def families(self) -> dict[Family, np.ndarray]:
        """Each family that occurs, and which items (item,) are of it."""
        names = np.array(self.types.families)
        return {family_named(name): names == name for name in dict.fromkeys(self.types.families)}

    def items_where(self, attribute: str) -> np.ndarray:
        """Which items (item,) are of a family that has this `attribute`, such as "unordered"."""
        found = [own & getattr(family, attribute) for family, own in self.families.items()]
        return np.any(found, axis=0)

    @cached_property
    def link(self) -> LinkFunction:
        links = [family_named(name).link for name in self.types.families]
        return joint_link(links, self.categories)

    @cached_property
    def needs_order(self) -> np.ndarray:
        """Which items' (item,) thresholds must ascend."""
        found = [own & family.link.needs_order for family, own in self.families.items()]
        return np.any(found, axis=0) & (self.categories > 2)

    @cached_property
    def population(self) -> NormalPopulation:
        traits, pairs = len(self.spec.traits), self.spec.correlated
        base = NormalPopulation(traits, pairs)
        if self.groups:
            free = ("mean",) * self.groups.free_means + ("sd",) * self.groups.free_sds
            base = GroupPopulations(traits, pairs, free, tuple(self.groups.placed.tolist()))
        if self.distribution:
            return TiltedPopulation(traits, pairs, base=base, distribution=self.distribution)
        return base

    @cached_property
    def polynomials(self) -> MonotonePolynomials:
        by_item = {each.parameter for each in self.spec.modifiers if each.kind == "prior"}
        greek = not (by_item | self.priors.keys()).isdisjoint(GREEK)
        return MonotonePolynomials(self.k, self.notation.polynomial, greek, self.notation == FMP)

    @cached_property
    def blocks(self) -> dict[str, Block]:
        """The parameters as the families lay them out, before the user's modifiers."""
        types, tied = self.types, self.items_where("equal_slopes")[:, None]
        by_trait = np.where(tied, np.arange(self.q.shape[1]), -1)
        first, is_fmp = np.arange(types.steps.shape[1]) == 0, self.notation == FMP
        thresholds = types.steps & (first | ~self.items_where("one_threshold")[:, None])
        blocks = {
            "a": Block("trait", self.q & (not is_fmp), float(is_fmp), equal=by_trait),
            self.notation.thresholds: Block("step", thresholds),
        }
        if any(types.asymptotes):
            for bound, name in enumerate("cd"):
                exists = np.array([name in own for own in types.asymptotes])
                blocks[name] = Block("", exists[:, None], float(bound), support=(0, 1))
        for family, members in self.families.items():
            for name, block in family.blocks(types, members).items():
                blocks[name] = blocks[name].joined(block, members) if name in blocks else block
        blocks |= self.polynomials.blocks(by_trait[:, :1])
        if self.fixed:
            return self.fixed.applied(blocks, *self.notation[1:3], self.polynomials)
        return blocks

    @cached_property
    def table(self) -> ParameterTable:
        return ParameterTable(self.spec.items, self.blocks, self.population.size, self.modifiers)

    @cached_property
    def modifiers(self) -> list[Applied]:
        """The spec's modifiers of parameters, each with those of its cells that exist."""
        given = [each for each in self.spec.modifiers if each.parameter]
        rows = {name: row for row, name in enumerate(self.spec.items)} if given else {}
        return [self._applied(each, np.array([rows[n] for n in each.items])) for each in given]

    def _applied(self, modifier: Modifier, rows: np.ndarray) -> Applied:
        name, column = modifier.parameter, modifier.column
        if name == "omega" and not self.polynomials.greek:  # then b1 stands for it
            name, column = self.notation.polynomial, 1
            if isinstance(modifier.value, float):
                modifier = replace(modifier, value=float(np.exp(min(modifier.value, 50))))
        if name not in self.blocks:
            return Applied(modifier, rows[:0], rows[:0])
        exists = self.blocks[name].exists[rows]
        if column is not None:
            place = self.spec.traits.index(column) if isinstance(column, str) else column - 1
            exists = exists & (np.arange(exists.shape[1]) == place)
        which, columns = np.nonzero(exists)
        return Applied(modifier, rows[which], columns + columns_of(self.blocks)[name].start)

    @cached_property
    def layout(self) -> Layout:
        items, shared = self.table.layout, len(self.distribution.units) if self.distribution else 0
        if not self.groups:
            return Layout(items.index, self.population.size + shared) if shared else items
        steps = [b.axis == "step" for b in self.blocks.values() for _ in b.exists.T]
        return GroupLayout(items, self.groups, self.population.traits, np.array(steps), shared)

    @property
    def size(self) -> int:
        """The number of free parameters."""
        return self.layout.size

    @property
    def redundant(self) -> int:
        """How many of them the rotation settles, and the data do not."""
        traits = self.population.traits
        return traits * (traits - 1) // 2 + self.population.size if self.rotation else 0

    @cached_property
    def exchangeable(self) -> tuple[tuple[int, ...], ...]:
        """Groups of traits that can swap labels: no item and no constraint tells them apart."""
        marked = self.table.labels[:, self.table.columns["a"]] != ""
        free = np.all(self.table.free("a") & ~marked, axis=0, where=self.q)
        groups = (tuple(d for d in group if free[d]) for group in self.spec.exchangeable)
        return tuple(group for group in groups if len(group) > 1 and not self.rotation)

    @cached_property
    def switching(self) -> np.ndarray:
        """Which traits (trait,) are among those."""
        return np.isin(range(self.q.shape[1]), [d for group in self.exchangeable for d in group])

    # From parameters to items

    def values(self, parameters: np.ndarray) -> Values:
        """The values of `parameters` (..., size)."""
        cells, population = self.layout.split(parameters)
        values = self.table.named(np.where(self.table.layout.free, cells, self.table.value))
        return self.derived(values | self.population.values(population))

    def parameters(self, values: Values) -> np.ndarray:
        """The inverse of `values`."""
        cells = self.table.cells(values)
        has_some = self.population.size or not self.is_standard
        population = self.population.parameters(values) if has_some else cells[..., 0, :0]
        return self.layout.join(cells, population)

    def derived(self, values: Values) -> Values:
        """The blocks' `values`, with what follows from them, such as weights and coefficients."""
        name, sign = self.notation.thresholds, self.notation.sign
        signed = values[name] if sign > 0 else -values[name]
        values = values | {"thresholds": namespace(signed).where(self.types.steps, signed, UNUSED)}
        for family, members in self.families.items():
            for key, new in family.derive(values, self.types, members).items():
                values[key] = namespace(new).where(members[:, None], new, values.get(key, 1))
        if "tau" in values:
            values[self.notation.polynomial] = self.polynomials.of_greek(values)
        return values

    def items_on_traits(self, values: Values) -> Items:
        """The items that `values` describe, with slopes on the spec's own traits."""
        xp = namespace(values["a"])
        bounds = xp.concat([values["c"], values["d"]], axis=-1) if "c" in values else None
        polynomial = values.get(self.notation.polynomial)
        return Items(
            values["a"], values["thresholds"], polynomial, bounds, self.link, values.get("weights")
        )

    def items(self, values: Values) -> Items:
        """The same on independent standard normal traits, as every integration takes them.

        With groups, there is a row for each group and item.
        """
        items = replace(self.items_on_traits(values), support=self.support)
        return self.population.standardized(items, values)

    @cached_property
    def support(self) -> np.ndarray | None:
        """Which of those slopes (item, trait) can be nonzero. Traits that can turn have no say."""
        if self.population.traits == 1 or self.exchangeable:
            return None
        return self.q @ np.tril(self.population.linked)

    def factor(self, values: Values) -> np.ndarray:
        """The matrix (..., trait, trait) that turns those independent traits into the spec's."""
        identity = np.eye(self.population.traits)
        return values.get("factor", identity + np.zeros((*values["a"].shape[:-2], 1, 1)))

    # Priors

    @property
    def penalised(self) -> bool:
        """Whether any parameter has a prior."""
        return bool(self.priors or self.table.priors)

    @cached_property
    def prior_names(self) -> tuple[str, ...]:
        """The names that take a prior for all items."""
        blocks = [name for name in self.blocks if name not in (*GREEK, self.notation.polynomial)]
        names = [name for name in blocks if self.table.free(name).any()]
        if self.notation == FMP:
            scale = self.table.free("omega" if self.polynomials.greek else "b")[:, 0]
            names[1:1] = GREEK if scale.any() else GREEK[1:]
        elif self.k.any():
            names += GREEK[1:]
        names[2:2] = self.population.prior_names
        return tuple(names)

    def priors_of(self, name: str) -> Iterator[tuple[Prior | None, np.ndarray]]:
        """A block's free cells (item, column), by prior. That for all items, or None, is last."""
        rest = self.table.free(name)
        for prior, cells in self.table.priors:
            if (own := cells[:, self.table.columns[name]]).any():
                rest = rest & ~own
                yield prior, own
        if rest.any():
            yield self.priors.get(name), rest

    @cached_property
    def supports(self) -> dict[str, list[tuple[Support, np.ndarray]]]:
        """By block: each interval in which free cells must lie, with those cells."""
        found: dict[str, list[tuple[Support, np.ndarray]]] = {name: [] for name in self.blocks}
        for name, intervals in found.items():
            for prior, cells in self.priors_of(name):
                support = prior.support if prior else self.blocks[name].support
                if support != REAL:
                    intervals.append((support, cells))
        return found

    @cached_property
    def _densities(self) -> list[tuple[str, Prior, np.ndarray, float]]:
        """Each prior with its block, the cells at which it counts, and a value in its support."""
        first = self.table.named(self.layout.counted) if self.penalised else {}
        return [
            (name, prior, cells & first[name], float(constrain(np.zeros(()), prior.support)[0]))
            for name in first
            for prior, cells in self.priors_of(name)
            if prior
        ]

    def log_prior(self, values: Values, only: str = "", without: Collection[str] = ()) -> Array:
        """The log prior density by row of `items`, over which the population's share is spread.

        It may be `only` that of one name, or be `without` some names' priors for all items.
        """
        xp = namespace(values["a"])
        total = xp.zeros_like(values["a"][..., 0])
        for name, prior, cells, inside in self._densities:
            if only in ("", name) and not (name in without and prior is self.priors[name]):
                density = log_density(prior, xp.where(cells, values[name], inside))
                total += xp.where(cells, density, 0).sum(axis=-1)
        for name in self.population.prior_names:
            if name in self.priors and only in ("", name):
                density = self.population.log_prior(values, name, self.priors[name])
                total += density[..., None] / len(self.q)
        return self.in_rows(total)

    def in_rows(self, terms: Array) -> Array:
        """Terms by item, or by group and item, with an entry for each row of `items`."""
        return terms.reshape(*terms.shape[:-2], len(self.layout.index)) if self.groups else terms
