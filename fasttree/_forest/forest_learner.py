"""The fit of a forest. The table is read and encoded once, and each thread grows whole trees on it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, ClassVar

import numpy as np

from .._core.arguments import FLAG, NONE, Accepted, check, instance, number, one_of, whole
from .._core.messages import warn
from .._core.thread_pool import ThreadPool
from .._growth.builder import Builder
from .._growth.class_weights import weigh_classes
from .._growth.dataset import Dataset, DatasetSummary, rescaled
from .._growth.exposure import SurvivalDataset
from .._input import Classes
from .._learners.cart_learners import (
    CARTClassificationLearner,
    CARTLearner,
    CARTRegressionLearner,
    engine_seed,
)
from .._learners.learner import Weights
from .._learners.plan import Plan
from .._learners.survival_learner import SurvivalLearner
from .._model.growing import estimated, open_pool, tree_in_target_units, tree_of
from .._model.hazards import by_leaf
from .._pruning.cost_complexity import prune_at
from .compact import CompactTree, compact
from .compaction import narrowed
from .distributions import LeafSampler
from .forest_model import Forest, Member
from .out_of_bag import predict_out_of_bag
from .sampling import Sampler, draw_seeds, seeded

_MOST_TREES = 10**6
_ACCEPTED = {  # The other parameters are the trees', and their learner checks them.
    "n_estimators": whole(1, _MOST_TREES),
    "bootstrap": FLAG,
    "oob_score": FLAG | Accepted("a function of the true and the predicted targets", callable),
    "warm_start": FLAG,
    "max_samples": NONE | whole(1) | number(0, brackets="()"),
    "class_weight": one_of(None, "balanced", "balanced_subsample") | instance("a dict or a list", dict, list),
}
_UNPRUNED = {"prune": None, "cv": 10, "shrinkage": 0.0, "cp": None, "missing": "learn", "max_surrogates": 5}


class ForestLearner:
    """It never changes. `trees` is the learner of one tree, which also reads the rows."""

    tree_learner: ClassVar[type[CARTLearner]]
    fixed: ClassVar[dict[str, Any]]  # the trees' parameters that a forest does not offer

    def __init__(self, name: str, parameters: Mapping[str, Any]) -> None:
        self.name = name
        self.own: dict[str, Any] = {key: parameters.get(key) for key in _ACCEPTED}
        for key, accepted in _ACCEPTED.items():
            check(key, self.own[key], accepted, name)
        self.trees = self.tree_learner(name, self.fixed | tree_parameters(parameters))
        self.trees.check_options()
        for key in "max_samples", "oob_score":
            if self.own[key] and not self.own["bootstrap"]:
                raise ValueError(f"{key} is only available if bootstrap=True. Set that, or leave {key} out.")

    def earlier(self, forest: Forest | None) -> Forest | None:
        """The forest to which `fit` adds trees, if it does."""
        if forest is None or not self.own["warm_start"]:
            return None
        if self.own["n_estimators"] < len(forest.members):
            raise ValueError(
                f"n_estimators={self.own['n_estimators']} must be larger or equal to "
                f"len(estimators_)={len(forest.members)} when warm_start==True. Raise it, or start afresh."
            )
        if self.trees.criterion != forest.criterion:
            raise ValueError(
                f"warm_start cannot change the criterion, which was {forest.criterion.name!r}. "
                "Keep it and its parameter, or set warm_start=False."
            )
        if self.own["n_estimators"] == len(forest.members):
            warn("Warm-start fitting without increasing n_estimators does not fit new trees.")
        return forest

    def fit(self, given: Dataset, earlier: Forest | None) -> Forest:
        """`given` has the rows with their sample weights alone."""
        options, members = self.trees.options, () if earlier is None else earlier.members
        sample_weights = given.weights_by_row()
        weights = self.row_weights(given.classes, given.target, sample_weights)
        sampler, dataset = self.sampler(given.table.n_rows, weights), given
        if weights is not sample_weights:
            dataset = Dataset(given.schema, given.encoded, given.target, given.classes, weights)
        if members and sampler.is_like(members[-1].sampler):
            sampler = members[-1].sampler
        if self.own["oob_score"] and not all(sampler.is_like(member.sampler) for member in members):
            raise ValueError(
                "oob_score needs all the trees to be drawn from the same rows, but the rows, their weights "
                "or max_samples have changed since the earlier ones were grown. Set oob_score=False."
            )
        seeds = self.seeds()[len(members) :]
        n_visits = len(seeds) * (sampler.n_drawn or dataset.n_rows)
        with open_pool(options.n_jobs, options.verbose, dataset.n_rows, n_visits) as pool:
            grown, gaps = self._grow(dataset, sampler, seeds, pool)
            if earlier is not None:
                gaps |= earlier.history.gaps or frozenset()
            forest = self.forest_of(dataset, (*members, *grown), gaps)
            if not (score := self.own["oob_score"]):
                return forest
            metric, targets = score if callable(score) else None, given.target_as_given()
            found = predict_out_of_bag(forest, given.table, targets, sample_weights, metric, pool)
        return replace(forest, out_of_bag=found)

    def _grow(
        self, dataset: Dataset, sampler: Sampler, seeds: list[int], pool: ThreadPool
    ) -> tuple[list[Member], frozenset[int]]:
        """A tree for each seed, and the columns that have gaps."""
        grower = TreeGrower(self, dataset, dataset.n_rows, pool)
        members = pool.map(lambda seed: Member(grower.grow(seed, sampler.counts(seed)), seed, sampler), seeds)
        return members, grower.builder.gaps()

    # The steps that a fit on Dask takes too

    def seeds(self) -> list[int]:
        return draw_seeds(self.trees.options.random_state, self.own["n_estimators"])

    @property
    def balances_samples(self) -> bool:
        return self.own["bootstrap"] and self.own["class_weight"] == "balanced_subsample"

    def row_weights(self, classes: tuple[Classes, ...], labels: np.ndarray, weights: Weights) -> Weights:
        """As in scikit-learn, these decide how often rows are drawn; or, if none are, weigh them."""
        class_weight = self.own["class_weight"]
        if class_weight is None or self.balances_samples:
            return weights
        if not isinstance(class_weight, str):
            return weigh_classes(class_weight, classes, labels, weights)
        factors = _balancing_factors(labels, weights)
        return factors if weights is None else weights * factors

    def sampler(self, n_rows: int, weights: Weights) -> Sampler:
        return Sampler.of(n_rows, weights, self.own["bootstrap"], self.own["max_samples"])

    def plan(self, summary: DatasetSummary) -> Plan:
        """The trees' learner would draw a seed, which must not come from the forest's `random_state`."""
        plan = self.tree_learner(self.name, vars(self.trees.options) | {"random_state": 0}).plan(summary)
        return replace(
            plan, alpha=summary.rescale_loss(self.trees.options.ccp_alpha, plan.params.criterion, -1)
        )

    def forest_of(self, summary: DatasetSummary, members: tuple[Member, ...], gaps: frozenset[int]) -> Forest:
        plan = self.plan(summary)
        history = replace(plan.history, gaps=gaps, ccp_alpha=float(self.trees.options.ccp_alpha))
        return Forest(summary.schema, members, plan.output, history)


class TreeGrower:
    """Grows a forest's trees on samples of a dataset, from any number of threads at once.

    The dataset may be a part of the training rows, of which there are `n_rows`.
    """

    def __init__(self, learner: ForestLearner, dataset: Dataset, n_rows: int, pool: ThreadPool) -> None:
        self._dataset = dataset = dataset.unweighted() if learner.own["bootstrap"] else dataset
        self._plan, self._balances = learner.plan(dataset), learner.balances_samples
        self._params_for = lru_cache(1)(partial(self._plan.for_fold, n_rows))  # Most samples weigh the same.
        self.builder = Builder(dataset, self._plan.params, pool)
        self._by_time = dataset.lifetimes.in_order() if isinstance(dataset, SurvivalDataset) else None
        has_quantiles = not dataset.classes and dataset.n_outputs == 1 and self._by_time is None
        self._leaf_sampler = LeafSampler(dataset) if has_quantiles else None

    def grow(self, seed: int, counts: np.ndarray) -> CompactTree:
        dataset, plan, criterion = self._dataset, self._plan, self._plan.params.criterion
        factors = _balancing_factors(dataset.target, counts) if self._balances else None
        weights = dataset.weights if factors is None else factors
        weight = float(counts.sum() if weights is None else (counts * weights).sum())
        params = replace(self._params_for(weight, weight), seed=engine_seed(seeded(seed)))
        in_pure_leaf = None if self._leaf_sampler is None else np.zeros(len(counts), np.uint8)
        arrays = self.builder.grow(params, counts, factors=factors, alone=True, in_pure_leaf=in_pure_leaf)
        grown = tree_of(arrays, dataset)
        tree, targets = estimated(grown, dataset, params, counts), None
        if plan.alpha:
            tree = prune_at(plan.model_of(tree), plan.alpha).tree
        if self._leaf_sampler is not None:
            needed = counts * (in_pure_leaf == 0) if tree is grown else counts
            targets = self._leaf_sampler.sample(tree, needed, seed)
        is_plain = criterion.entry.is_variance and dataset.target_unit == 1
        small = compact(tree_in_target_units(tree, dataset, criterion), targets, follows_from_means=is_plain)
        if self._by_time is None:
            return small
        return small._replace(
            rows=narrowed(by_leaf(tree, dataset.table, self._by_time[counts[self._by_time] > 0]))
        )


def tree_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a forest's parameters that its trees have too."""
    return {key: value for key, value in parameters.items() if key not in _ACCEPTED}


def _balancing_factors(target: np.ndarray, weights: Weights) -> np.ndarray:
    """For each row, the product over the outputs of what gives all their classes the same weight."""
    product, weights = np.ones(len(target)), None if weights is None else rescaled(1.0 * weights)[0]
    for labels in target.T:
        totals = np.bincount(labels, weights)
        product *= (totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1))[labels]
    return product


class RandomClassificationLearner(ForestLearner):
    tree_learner = CARTClassificationLearner
    fixed: ClassVar = _UNPRUNED | {"splitter": "best", "class_prior": None, "costs": None}


class ExtraClassificationLearner(RandomClassificationLearner):
    fixed: ClassVar = RandomClassificationLearner.fixed | {"splitter": "random"}


class RandomRegressionLearner(ForestLearner):
    tree_learner = CARTRegressionLearner
    fixed: ClassVar = _UNPRUNED | {"splitter": "best"}


class ExtraRegressionLearner(RandomRegressionLearner):
    fixed: ClassVar = _UNPRUNED | {"splitter": "random"}


class SurvivalForestLearner(RandomRegressionLearner):
    tree_learner = SurvivalLearner

    def __init__(self, name: str, parameters: Mapping[str, Any]) -> None:
        check("oob_score", parameters["oob_score"], FLAG, name)
        super().__init__(name, {**parameters, "warm_start": False})
