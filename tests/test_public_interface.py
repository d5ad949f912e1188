"""What has been released keeps working. Add to these lists; never change or remove what they hold."""

import inspect
from operator import attrgetter

import pandas as pd
import pytest

import fasttree as ft

CART, QUINLAN = ["CARTClassifier", "CARTRegressor"], ["C45Classifier", "ID3Classifier"]
ESTIMATORS, CLASSIFIERS = CART + QUINLAN, ["CARTClassifier", *QUINLAN]

OF_ALL = "max_depth=None, categorical_features='from_dtype', on_unseen='warn', n_jobs=None, verbose=False"
OF_CART = (
    "splitter='best', min_samples_split=2, min_samples_leaf=1, min_weight_fraction_leaf=0.0, "
    "max_features=None, random_state=None, max_leaf_nodes=None, min_impurity_decrease=0.0, ccp_alpha=0.0, "
    "monotonic_cst=None, prune=None, cv=10, cp=None, missing='learn', max_surrogates=5, category_penalty=1.0"
)
FUNCTIONS = {
    "CARTClassifier": (
        f"*, {OF_ALL}, {OF_CART}, criterion='gini', class_weight=None, risk='impurity', class_prior=None, "
        "costs=None"
    ),
    "CARTRegressor": f"*, {OF_ALL}, {OF_CART}, criterion='squared_error'",
    "C45Classifier": (
        f"*, {OF_ALL}, prune='error_based', confidence=0.25, min_cases=2, subtree_raising=True, "
        "binary_splits=False, laplace=False, folds=3, min_gap=0.0, weights='cases'"
    ),
    "ID3Classifier": (
        f"*, {OF_ALL}, criterion='entropy', min_gain=0.0, min_samples_split=2, prune=None, confidence=0.25, "
        "folds=3"
    ),
    "load": "path",
    "impurity.entropy": "y, *, base=2, sample_weight=None",
    "impurity.gini": "y, *, sample_weight=None",
    "impurity.conditional_entropy": "x, y, *, sample_weight=None",
    "impurity.information_gain": "x, y, *, criterion='entropy', sample_weight=None",
    "impurity.gain_ratio": "x, y, *, sample_weight=None",
}
METHODS = [
    (CART, "fit", "X, y, sample_weight=None, check_input=True, groups=None"),
    (CART, "cost_complexity_pruning_path", "X, y, sample_weight=None"),
    (QUINLAN, "fit", "X, y, sample_weight=None"),
    (CLASSIFIERS, "predict_proba", "X, check_input=True"),
    (CLASSIFIERS, "predict_log_proba", "X"),
    (ESTIMATORS, "predict", "X, check_input=True"),
    (ESTIMATORS, "score", "X, y, sample_weight=None"),
    (ESTIMATORS, "apply", "X, check_input=True"),
    (ESTIMATORS, "decision_path", "X, check_input=True"),
    (ESTIMATORS, "get_depth", ""),
    (ESTIMATORS, "get_n_leaves", ""),
    (ESTIMATORS, "to_text", "*, max_depth=None, max_levels=None"),
    (ESTIMATORS, "rules", "X=None, y=None, sample_weight=None, *, max_levels=None"),
    (ESTIMATORS, "explain", "X, *, max_levels=None"),
    (ESTIMATORS, "competitors", "X, y, node=0, sample_weight=None"),
    (ESTIMATORS, "plot", "*, ax=None, max_depth=None, max_leaves=40, max_levels=4"),
    (ESTIMATORS, "plot_pruning", "*, ax=None"),
    (ESTIMATORS, "to_dot", "*, max_depth=None, max_leaves=None, max_levels=None"),
    (ESTIMATORS, "to_html", "X=None, y=None, sample_weight=None, *, max_leaves=1000, max_levels=None"),
    (ESTIMATORS, "pruned", "*, ccp_alpha=None, n_leaves=None, X=None, y=None, sample_weight=None"),
    (ESTIMATORS, "simplified", ""),
    (ESTIMATORS, "snip", "node"),
    (ESTIMATORS, "force_split", "X, y, *, node, feature, at=None, sample_weight=None"),
    (ESTIMATORS, "save", "path"),
    (ESTIMATORS, "to_sql", "table, *, dialect, output='prediction'"),
    (ESTIMATORS, "to_sklearn", ""),
]
SIGNATURES = FUNCTIONS | {
    f"{owner}.{name}": f"self, {arguments}" for owners, name, arguments in METHODS for owner in owners
}
ATTRIBUTES = [
    (ESTIMATORS, "n_features_in_ feature_names_in_ n_outputs_ feature_importances_"),
    (ESTIMATORS, "ccp_alpha_ pruning_table_ edits_"),
    (CLASSIFIERS, "classes_ n_classes_"),
    (CART, "max_features_ tree_.children_left tree_.children_right tree_.feature tree_.threshold"),
    (CART, "tree_.missing_go_to_left tree_.impurity tree_.n_node_samples tree_.weighted_n_node_samples"),
    (CART, "tree_.value tree_.node_count tree_.capacity tree_.max_depth tree_.n_leaves tree_.n_features"),
    (CART, "tree_.n_outputs tree_.n_classes tree_.max_n_classes tree_.apply tree_.predict"),
    (CART, "tree_.decision_path tree_.compute_feature_importances tree_.compute_node_depths"),
    (CART, "tree_.compute_partial_dependence"),
]
X, Y = pd.DataFrame({"x": [0, 1] * 4}), [0, 1] * 4


def signature(arguments):
    return inspect.signature(eval(f"lambda {arguments}: None"))


def broken(promised, actual):
    """The parameters through which a call that suits `promised` would now fail, or mean something else."""
    old, new = promised.parameters, actual.parameters
    positional = [name for name in new if new[name].kind == new[name].POSITIONAL_OR_KEYWORD]
    names = [name for name in new if name not in old and new[name].default is inspect.Parameter.empty]
    for place, (name, was) in enumerate(old.items()):
        moved = was.kind == was.POSITIONAL_OR_KEYWORD and positional[place : place + 1] != [name]
        has_default = was.default is not was.empty
        if name not in new or moved or (has_default and repr(new[name].default) != repr(was.default)):
            names.append(name)
    return names


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        ("a, b=1, *, c=2", []),
        ("a=0, b=1, d=3, *, e=4, c=2", []),
        ("a, b=1, *, c=2, d", ["d"]),
        ("a, d=3, b=1, *, c=2", ["b"]),
        ("a, *, b=1, c=2", ["b"]),
        ("a, b=1.0, *, c=3", ["b", "c"]),
        ("a, b=1", ["c"]),
    ],
)
def test_the_comparison_allows_additions_only(now, expected):
    assert broken(signature("a, b=1, *, c=2"), signature(now)) == expected


@pytest.mark.parametrize("name", SIGNATURES)
def test_signatures(name):
    assert broken(signature(SIGNATURES[name]), inspect.signature(attrgetter(name)(ft))) == []


@pytest.mark.parametrize("name", ESTIMATORS)
def test_fitted_attributes(name):
    model = getattr(ft, name)().fit(X, Y)
    promised = " ".join(names for owners, names in ATTRIBUTES if name in owners).split()
    assert all(attrgetter(attribute)(model) is not None for attribute in promised)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_columns_of_tables(name):
    model = getattr(ft, name)().fit(X, Y)
    measures = "confidence lift" if name in CLASSIFIERS else "std"
    for table, promised in [
        (model.rules(), f"node rule prediction n support {measures}"),
        (model.explain(X), "row step node condition share estimate change"),
        (model.competitors(X, Y), "role feature condition gain agreement"),
        (model.pruning_table_, "ccp_alpha cp n_leaves train_loss cv_loss cv_se chosen"),
    ]:
        assert isinstance(table, dict)
        assert list(table)[: len(promised.split())] == promised.split()


def test_the_names_that_pickles_hold():
    homes = ["fasttree.cart", "fasttree.cart", "fasttree.c45", "fasttree.id3"]
    assert [getattr(ft, name).__module__ for name in ESTIMATORS] == homes


def test_the_package_exports_them():
    assert {*ESTIMATORS, "impurity", "load"} <= set(ft.__all__)
    assert isinstance(ft.__version__, str)
