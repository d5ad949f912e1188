"""What an estimator of one tree has. Each method checks its arguments and delegates to a lower layer."""

from collections.abc import Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.utils import Bunch, metadata_routing

from .._core.arguments import NONE, Accepted, check, instance, number, one_of, whole
from .._editing import simple_edits as edits
from .._editing.forcing import force_split
from .._editing.reestimating import reestimated
from .._editing.resampling import Resampler
from .._export.scikit import to_sklearn
from .._export.sql import DIALECTS, DialectName, SQLOutput, to_sql
from .._forest.sampling import draw_seeds
from .._learners.quinlan_learners import QuinlanLearner
from .._model.growing import open_pool
from .._model.known_targets import Target
from .._model.model import Model
from .._model.output import Risk
from .._model.predict import decision_path, end_ids
from .._pruning.cost_complexity import pruning_table
from .._pruning.reduced_error import prune_on_rows
from .._tables import Columns, with_note
from .._views.competitor_table import competitors
from .._views.drift import count_by_node, drift
from .._views.explain import explain
from .._views.node_predictions import class_names
from .._views.node_sums import as_listed, sum_by_node
from .._views.node_table import nodes
from .._views.pictures.dot import to_dot
from .._views.pictures.layout import lay_out
from .._views.pictures.plot import plot_drawing, plot_pruning
from .._views.report.page import Evidence, notebook_html, to_html
from .._views.rule_table import rules
from .._views.stability import stability
from .._views.text import to_text
from .._views.validation import check_labels, checked_class, validate
from .base import Estimator, is_lazy
from .displaying import ShowMissing, read_display

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

_NAME = Accepted(
    "a name, or a tuple of its parts",
    lambda parts: isinstance(parts, tuple) and bool(parts) and all(isinstance(part, str) for part in parts),
)


class BaseTree(Estimator[Model]):
    """The base class of the four estimators of one tree."""

    __metadata_request__predict: ClassVar = {"check_input": metadata_routing.UNUSED}

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each column's share of the impurity that the splits removed; all zeros for a lone root."""
        return self._fitted.tree.importances

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.intp]:
        """The id of the node at which each row ends. A row that C4.5 divides follows the heaviest branch."""
        if is_lazy(X):
            return self._map_rows("apply", X)
        model, table, n_threads = self._open(X)
        return end_ids(model, table, np.arange(table.n_rows), model.tree.predictor.descend(table, n_threads))

    def decision_path(self, X: Any, check_input: bool = True) -> sparse.csr_matrix:
        """A sparse matrix of rows x node ids, marking each row's way to the node that `apply` gives."""
        return decision_path(*self._open(X)[:2])

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        return int(self._fitted.tree.depths.max())

    def get_n_leaves(self) -> int:
        """The number of leaves, empty ones included."""
        return self._fitted.n_leaves

    # Views

    def _repr_html_inner(self) -> str:
        """What scikit-learn's `_repr_html_` calls. An unfitted estimator keeps scikit-learn's diagram."""
        if not self.__sklearn_is_fitted__():
            return super()._repr_html_inner()
        return notebook_html(self._model, repr(self))

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        bundle = {"text/plain": repr(self)}
        if get_config()["display"] == "diagram":
            bundle["text/html"] = self._repr_html_inner()
        return bundle

    @property
    def _counts_cases(self) -> bool:
        return self._parameters().get("weights") == "cases"

    def to_text(
        self,
        *,
        max_depth: int | None = None,
        max_levels: int | None = None,
        pos_label: Any = None,
        impurity: bool = False,
        precision: int | None = None,
        show_missing: ShowMissing = "seen",
    ) -> str:
        """The tree as text, one line a node: its id, condition, rows and prediction.

        Parameters
        ----------
        max_depth : int, optional
            Leave out deeper nodes; a line says where there are more.
        max_levels : int, optional
            Shorten longer sets of levels. By default the text is the whole model.
        pos_label : optional
            The class of interest, whose rate is then shown at every node.
        impurity : bool, default=False
            Show each node's impurity and each split's gain.
        precision : int, optional
            The significant digits of thresholds, with more where two would look alike. By default, exact.
        show_missing : {"seen", "always"}, default="seen"
            Write "or missing" only for the columns that had missing values in training, or for all.
        """
        model = self._fitted
        return to_text(model, read_display("to_text", model, locals()))

    def nodes(self) -> Columns:
        """A table with a row for each node, in the order of their ids.

        Returns
        -------
        table
            `node`, `parent` (-1 at the root), `depth`, `feature` (of the node's own split), `condition` (that
            leads to the node), `n`, `impurity` (entropy is in bits), `gain` (of the node's own split) and
            `prediction`; then each class's count. If `monotonic_cst` has moved any estimate, `constrained`
            marks those nodes.
        """
        model = self._fitted
        table = nodes(model, read_display("nodes", model, {}))
        return _noting_class_weight(table, model, "The classes' counts and the impurities include")

    def rules(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        max_levels: int | None = None,
        pos_label: Any = None,
        show_missing: ShowMissing = "seen",
    ) -> Columns:
        """A table with a rule for each leaf, in which the conditions on one column are merged.

        Parameters
        ----------
        X, y, sample_weight : optional
            Rows to count in place of the training rows. The predictions stay the model's.
        max_levels : int, optional
            Shorten longer sets of levels.
        pos_label : optional
            The class that `confidence` and `lift` describe, in place of each leaf's predicted class.
        show_missing : {"seen", "always"}, default="seen"
            Write "or missing" only for the columns that have any in training or in `X`, or for all.

        Returns
        -------
        table
            `node`, `rule`, `prediction`, `n` (rows, or C4.5's cases) and `support` (the share of all weight).
            For classes, `confidence` is the share of the leaf's weight that has the predicted class, and
            `lift` its ratio to that class's share of all rows. For regression, `std` is the target's standard
            deviation in the leaf, which without `X` is known only under squared error, and `mean` is its
            observed mean. Several outputs give a list of predictions, and the other figures pool the outputs.
            If `monotonic_cst` has moved any estimate, `constrained` marks those leaves.
        """
        model = self._fitted
        rows = self._open_optional("rules", model, X, y, sample_weight, once=True)
        display = read_display("rules", model, locals())
        model = as_listed(model, None)
        table = rules(model, None if rows is None else sum_by_node(model, rows), display)
        return table if rows else _noting_class_weight(table, model, "Support, confidence and lift include")

    def validate(self, X: Any, y: Any, sample_weight: Any = None, *, pos_label: Any = None) -> Columns:
        """A table of each leaf's estimate beside what these rows show there, highest estimate first.

        Parameters
        ----------
        pos_label : optional
            The class whose rate is shown. Of two, it is by default that of the cut-off, or else the rarer.

        Returns
        -------
        table
            `node`, `rule`, `n_train` and `estimate` describe the model. `n` counts these rows, and `observed`
            is their rate of the class, their mean, or the quantile that the leaves estimate. `low` and `high`
            bound its 95% interval, and are NaN if the rows cannot give one. `lift` is `observed` over the
            same figure for all the rows. `cum_share` is the share of their weight so far, and `cum_capture`
            that of their events or of their target's total. `weight` is their weight in the leaf, `actual`
            their events or total, `expected` the model's total for them, and `ratio` the one over the other.
            An inner node is listed too if ID3 stops some of these rows there.
        """
        model = self._fitted
        rows = self._open_labelled(model, X, y, sample_weight, once=not model.criterion.uses_medians)
        display = read_display("validate", model, locals())
        positive = checked_class(model, display)
        model = as_listed(model, None)
        seen = sum_by_node(model, rows)
        check_labels(model, seen)
        gains = validate(model, rows, seen, positive, display, cases=self._counts_cases)
        if positive is not None and pos_label is None:
            with_note(gains, f"The rates are those of the class {model.view(class_names)[0][positive]}.")
        return _noting_class_weight(gains, model, "Only the estimates include")

    def drift(self, X: Any, sample_weight: Any = None) -> Columns:
        """A table of each leaf's share of these rows, beside its share in training. It needs no labels.

        Returns
        -------
        table
            `node`, `rule`, `share_train` and `share` (of the weight, without `class_weight`), and `psi`,
            which sums to the population stability index. An inner node is listed too if ID3 stops rows there.
        """
        model = as_listed(self._fitted, None)
        rows = self._open_labelled(model, X, Target.UNKNOWN, sample_weight, once=True)
        return drift(model, count_by_node(model, rows), read_display("drift", model, {}))

    def stability(
        self, X: Any, y: Any, sample_weight: Any = None, *, n_resamples: int = 100, random_state: Any = None
    ) -> Bunch:
        """How far the tree recurs when it is fitted again on bootstrap samples, at its size and shrinkage.

        Parameters
        ----------
        X, y, sample_weight
            The training rows.
        n_resamples : int, default=100
            The number of refits, which run on `n_jobs` threads.
        random_state : int or RandomState, optional
            Seeds the samples. The result does not depend on the threads.

        Returns
        -------
        Bunch
            `splits` is a table with a row for each split: `node`, `feature`, `condition` (of the first
            branch), `same_feature` (the share of refits that split that column at that place), and `low` and
            `high`, between which lie 90% of those refits' thresholds. `features` is a table of `feature`,
            `used` and `at_root`, which are shares of the refits too. `changed` has, for each row, the share
            of refits that predict another class than this tree, or for regression the standard deviation of
            their estimates.
        """
        model, learner = self._fitted, self._learner()
        check("n_resamples", n_resamples, whole(1, 10**6), "stability")
        seeds = draw_seeds(random_state, n_resamples)
        dataset, options = learner.read_for_model(model, X, y, sample_weight), learner.options
        with open_pool(options.n_jobs, options.verbose, dataset.n_rows, n_resamples * dataset.n_rows) as pool:
            resampler = Resampler(learner, model, dataset, pool)
            return stability(model, dataset, resampler, seeds, pool, read_display("stability", model, {}))

    def explain(
        self,
        X: Any,
        *,
        max_levels: int | None = None,
        pos_label: Any = None,
        show_missing: ShowMissing = "seen",
    ) -> Columns:
        """A table of each row's steps through the tree, and how each one moves its estimate.

        Parameters
        ----------
        max_levels : int, optional
            Shorten longer sets of levels.
        pos_label : optional
            The class whose probability is followed, so that a condition has one sign for all the rows.
        show_missing : {"seen", "always"}, default="seen"
            As in `rules`.

        Returns
        -------
        table
            `row` (its position in `X`), `step` (0 at the root), `node`, `condition` (why the row came there),
            `share` (of the row; 1 unless C4.5 divided it), `estimate` (the node's, or its probability of the
            class), `change` (from the parent's), `feature` (the condition's column) and `label` (the class:
            `pos_label`, or else the row's predicted one). The root's estimate plus the sum of
            `share * change` is the row's own. Several outputs give lists of estimates and changes.
        """
        model, table, n_threads = self._open(X)
        steps = explain(model, table, n_threads, read_display("explain", model, locals(), table))
        return _noting_class_weight(steps, model, "The estimates include")

    def plot(
        self,
        *,
        ax: "Axes | None" = None,
        max_depth: int | None = None,
        max_leaves: int | None = 40,
        max_levels: int | None = 4,
        pos_label: Any = None,
        impurity: bool = False,
        precision: int | None = None,
        show_missing: ShowMissing = "seen",
    ) -> "Axes":
        """Draw the tree with matplotlib, and return the Axes.

        Parameters
        ----------
        ax : Axes, optional
            Scale the picture to fit these. By default a new figure takes the size that the tree needs.
        max_depth : int, optional
            Leave out deeper nodes.
        max_leaves : int or None, default=40
            Of a larger tree, draw the heaviest nodes near the root, and say so.
        max_levels : int or None, default=4
            Shorten longer sets of levels.
        pos_label : optional
            The class whose rate every node shows and is shaded by. The default is that of `validate`.
        impurity : bool, default=False
            Show each node's impurity and each split's gain.
        precision : int, optional
            The significant digits of thresholds, with more where two would look alike. By default, four.
        show_missing : {"seen", "always"}, default="seen"
            As in `to_text`.
        """
        model = self._fitted
        return plot_drawing(lay_out(model, read_display("plot", model, locals())), ax)

    def plot_pruning(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw `pruning_table_` with matplotlib, as loss against leaves, and return the Axes.

        The cross-validated loss and its standard error are there if `fit` ran a cross-validation.

        Parameters
        ----------
        ax : Axes, optional
            Draw on these, not on a new figure.
        """
        return plot_pruning(self._fitted, ax)

    def to_dot(
        self,
        *,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        max_levels: int | None = None,
        pos_label: Any = None,
        impurity: bool = False,
        precision: int | None = None,
        show_missing: ShowMissing = "seen",
    ) -> str:
        """The tree in Graphviz's DOT language, with node ids as names. Write it as UTF-8.

        `max_depth`, `max_leaves`, `max_levels`, `pos_label`, `impurity`, `precision` and `show_missing` are
        as in `plot`, but by default nothing is left out.
        """
        model = self._fitted
        return to_dot(model, read_display("to_dot", model, locals()))

    def to_html(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        max_leaves: int | None = 1000,
        max_levels: int | None = None,
        pos_label: Any = None,
        show_missing: ShowMissing = "seen",
        title: str | None = None,
        stability: Bunch | None = None,
    ) -> str:
        """One offline page: a picture, importances, the pruning curve, a collapsible tree and the rules.

        Parameters
        ----------
        X, y, sample_weight : optional
            Other rows. With `y`, the page has their `scores`, the table of `validate` and its charts. Without
            it, the page has the table of `drift`.
        max_leaves : int or None, default=1000
            Of a larger tree, list the heaviest nodes and the rules with most support, and say so.
        max_levels : int, optional
            Shorten longer sets of levels.
        pos_label : optional
            The class of interest, as in `validate`.
        show_missing : {"seen", "always"}, default="seen"
            As in `rules`.
        title : str, optional
            The page's heading.
        stability : Bunch, optional
            This tree's result of `stability`, which gets a section.
        """
        check("title", title, NONE | instance("a string", str), "to_html")
        model = self._fitted
        display, is_labelled = read_display("to_html", model, locals()), X is None or y is not None
        rows = self._open_optional("to_html", model, X, y if is_labelled else Target.UNKNOWN, sample_weight)
        evidence = Evidence(rows, is_labelled, self._counts_cases, stability)
        return to_html(model, type(self).__name__ if title is None else title, repr(self), evidence, display)

    # Pruning and edits. An edit gives a new estimator.

    @property
    def ccp_alpha_(self) -> float:
        """The alpha that the tree is pruned to: the one given, or the one that cross-validation chose."""
        return self._fitted.history.ccp_alpha

    @property
    def pruning_table_(self) -> Columns:
        """A row for each subtree on the pruning path, smallest first.

        The columns are `ccp_alpha`, `cp`, `n_leaves`, `train_loss`, `cv_loss`, `cv_se` and `chosen`. The two
        for cross-validation are NaN unless `fit` ran one.
        """
        return deepcopy(pruning_table(self._fitted))

    @property
    def edits_(self) -> list[dict[str, Any]]:
        """The edits made since `fit`, oldest first, each a dict in which `"edit"` names the method."""
        return deepcopy(list(self._fitted.history.edits))

    def pruned(
        self,
        *,
        ccp_alpha: float | None = None,
        n_leaves: int | None = None,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        risk: Risk | None = None,
    ) -> Self:
        """A smaller model, chosen in one of three ways.

        Parameters
        ----------
        ccp_alpha : float, optional
            The subtree for this price of a leaf; higher values prune more. No branch ever comes back.
        n_leaves : int, optional
            The largest subtree on the pruning path with at most this many leaves.
        X, y, sample_weight : optional
            Held-out rows. Every subtree that does no better on them than a leaf goes.
        risk : {"error", "impurity"}, optional
            What a classifier loses on those rows: the cost of its mistakes, or the Brier score. By default it
            is the `risk` that CART was fitted with, and mistakes for ID3 and C4.5. `"impurity"` suits a rare
            class, which no leaf may predict although its rate varies.
        """
        model = self._fitted
        check("risk", risk, NONE | one_of("error", "impurity"), "pruned")
        held_out = X is not None or y is not None or sample_weight is not None
        if (ccp_alpha is not None) + (n_leaves is not None) + held_out != 1 or (held_out and X is None):
            raise ValueError("pruned takes exactly one of: ccp_alpha, n_leaves, or X with y.")
        if ccp_alpha is not None:
            check("ccp_alpha", ccp_alpha, number(0), "pruned")
            return self._with(edits.prune_to_alpha(model, float(ccp_alpha)))
        if n_leaves is not None:
            check("n_leaves", n_leaves, whole(1), "pruned")
            return self._with(edits.prune_to_size(model, int(n_leaves)))
        risk = risk or ("error" if issubclass(self._learner_class, QuinlanLearner) else model.history.risk)
        return self._with(prune_on_rows(model, self._open_labelled(model, X, y, sample_weight), risk))

    def reestimated(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A model with the same splits, whose counts and estimates are those of these rows.

        A node that gets no rows takes its parent's estimate. `class_weight` applies as it does in `fit`.
        """
        model, learner = self._fitted, self._learner()
        return self._with(reestimated(learner, model, self._open_labelled(model, X, y, sample_weight)))

    def simplified(self) -> Self:
        """A model in which sibling leaves that predict alike are folded into their parent, repeatedly."""
        return self._with(edits.simplify(self._fitted))

    def snip(self, node: int) -> Self:
        """A model in which the node with the id `node` is a leaf. Later nodes get lower ids."""
        model = self._fitted
        return self._with(edits.snip(model, _checked_id(model, node, "snip")))

    def force_split(
        self, X: Any, y: Any, *, node: int, feature: str | int, at: Any = None, sample_weight: Any = None
    ) -> Self:
        """A model in which a node splits as told, with new subtrees below it, grown and pruned as in `fit`.

        They are pruned to the model's alpha too. After an edit that has none (pruning on held-out rows,
        `snip` or `simplified`), the node gets no more leaves than it had, or than the forced split needs.

        Parameters
        ----------
        X, y, sample_weight
            The training rows, so that the counts above and below the node agree.
        node : int
            The node's id.
        feature : str or int
            A column's name or position.
        at : threshold, levels or "missing", optional
            Values up to the threshold, or the levels given, go left. `"missing"` parts the missing values
            from the rest, unless it is a level's name. By default the column's best split, or for ID3 and
            C4.5 a branch for each level.
        """
        model, learner = self._fitted, self._learner()
        dataset = learner.read_for_model(model, X, y, sample_weight)
        position, stored = model.schema.position(feature), _stored_node(model, node, "force_split")
        with open_pool(learner.options.n_jobs, learner.options.verbose, len(dataset.rows)) as pool:
            tree = force_split(learner, model, dataset, stored, position, at, pool)
        name, shown = model.schema.features[position].name, None if at is None else str(at)
        model = model.edited(tree, "force_split", node=int(node), feature=name, at=shown)
        return self._with(model.with_level_order(dataset))

    def competitors(self, X: Any, y: Any, node: int = 0, sample_weight: Any = None) -> Columns:
        """A table of a node's split, then every other column's best split, then the node's surrogates.

        The competitors are in the algorithm's own order, best first, so they follow gain ratio or the
        penalty on many levels where those apply. A threshold of C4.5 that gains less than the MDL correction
        takes away is listed with a gain of 0.

        Parameters
        ----------
        X, y, sample_weight
            The splits are evaluated on those of these rows that reach the node.
        node : int, default=0
            The node's id.

        Returns
        -------
        table
            `role` (chosen, competitor or surrogate), `feature`, `condition` (of the first branch), `gain`
            (the fall in the node's impurity), a surrogate's `agreement`, and `score` (what ranks the split:
            its gain ratio, or its gain less the penalty on many levels).
        """
        model, learner = self._fitted, self._learner()
        dataset = learner.read_for_model(model, X, y, sample_weight)
        with open_pool(learner.options.n_jobs, False, 0) as pool:
            table = competitors(learner, model, dataset, _stored_node(model, node, "competitors"), pool)
        return _noting_class_weight(table, model, "The gains include")

    # Exports

    def to_sql(
        self,
        table: str | tuple[str, ...],
        *,
        dialect: DialectName,
        output: SQLOutput | Sequence[SQLOutput] = "prediction",
        prefix: str = "",
    ) -> str:
        """A SELECT of a table's columns and the model's output, which equals this library's on every row.

        The query fails on a cell that it cannot read as `predict` would, such as a datetime that has lost
        its offset, or a duration that is a number of no stated unit.

        Parameters
        ----------
        table : str, or tuple of str
            The name of a table or view, or its parts, such as `("sales", "orders")`. It is quoted for you.
            Its columns have the training columns' names, or x0, x1 and so on if those had none.
        dialect : {"sqlite", "duckdb", "postgres", "mysql", "spark", "snowflake", "bigquery", "sqlserver"}
            SQLite must hold dates, times, datetimes and durations as ISO 8601 text.
        output : {"prediction", "proba", "leaf"} or a list of them, default="prediction"
            What `predict`, `predict_proba` or `apply` gives. The columns are named `prediction`,
            `proba_<class>` or `leaf`; with several outputs, `prediction_<i>` or `proba_<i>_<class>`.
        prefix : str, default=""
            Goes before each output's name. A name that the database would take for a training column's,
            or for another output's, is a ValueError. If the table has another column of such a name, the
            query fails.
        """
        model, parts = self._fitted, (table,) if isinstance(table, str) else table
        check("table", parts, _NAME, "to_sql")
        check("dialect", dialect, one_of(*DIALECTS), "to_sql")
        offered = ("prediction", "proba", "leaf") if model.classes else ("prediction", "leaf")
        outputs: list[Any] = list(output) if isinstance(output, list | tuple) and output else [output]
        for each in outputs:
            check("output", each, one_of(*offered), f"{type(self).__name__}.to_sql")
        if len(set(outputs)) < len(outputs):
            raise ValueError(f"output is {output!r}. Name each output once.")
        check("prefix", prefix, Accepted("a string", lambda value: isinstance(value, str)), "to_sql")
        return to_sql(model, parts, DIALECTS[dialect], outputs, prefix, self.on_unseen)

    def to_sklearn(self) -> "DecisionTreeClassifier | DecisionTreeRegressor":
        """A fitted `DecisionTreeClassifier` or `DecisionTreeRegressor` with the same nodes and predictions.

        That opens tools such as dtreeviz. The result has thresholds on float32 numbers and, from
        scikit-learn 1.10, subsets of up to 256 levels. Each split has one side for missing values, and a leaf
        predicts its most probable class. A tree that needs more (dates, surrogates, divided rows, costs, or a
        split between values that float32 merges) is a ValueError that says where and why.
        """
        return to_sklearn(self._fitted, self.get_params(deep=False))


def _noting_class_weight(table: Columns, model: Model, subject: str) -> Columns:
    return with_note(table, f"{subject} class_weight.") if model.history.is_class_weighted else table


def _checked_id(model: Model, node: int, owner: str) -> int:
    last = model.ids.count - 1
    check("node", node, Accepted(f"an id from 0 to {last}", whole(0, last).test), owner)
    return int(node)


def _stored_node(model: Model, node_id: int, owner: str) -> int:
    """The position in the tree's arrays of the node with this id."""
    node = model.ids.node_of(_checked_id(model, node_id, owner))
    if node is None:
        raise ValueError(f"Node {node_id} is an empty branch, with no training rows to split. Give another.")
    return node
