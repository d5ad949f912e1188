"""Records the fixtures of the current format. In `tests`, run `python -m formats.record`.

Run it once for each new format. Users hold files like these, so a format's folder never changes afterwards.
Between them the models use every field and every kind of split.
"""

import json
import pickle
import sys
import uuid
from datetime import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold
from support.internals import VERSION

import fasttree as ft

FOLDER = Path(__file__).parent


def frame_of(cells):
    """The table that a fixture's rows stand for."""
    X = pd.DataFrame(cells)
    if "clock" in X:  # These kinds of column came with format 2.
        X = X.assign(
            clock=[None if minute is None else time(9, minute) for minute in cells["clock"]],
            key=[None if key is None else uuid.UUID(int=key) for key in cells["key"]],
            raw=[None if text is None else text.encode() for text in cells["raw"]],
            band=pd.cut(X["band"], [0, 18, 65]),
            big=pd.array([None if step is None else 2**53 + step for step in cells["big"]], "Int64"),
        )
    return X.assign(
        small=X["small"].astype("float32"),
        size=pd.Categorical(X["size"], ["S", "M", "L", "XL"], ordered=True),
        flag=X["flag"].astype("boolean"),
        day=pd.to_datetime(X["day"], unit="D").dt.date,
        moment=pd.to_datetime(X["moment"], unit="s", utc=True).dt.tz_convert("Europe/Paris"),
        wait=pd.to_timedelta(X["wait"], unit="s"),
    )


def answers_of(model, X):
    said = {"prediction": model.predict(X), "leaf": model.apply(X), "importances": model.feature_importances_}
    if hasattr(model, "predict_proba"):
        shares = model.predict_proba(X)
        said["proba"] = np.hstack(shares) if isinstance(shares, list) else shares
    if hasattr(model, "predict_quantiles") and model.n_outputs_ == 1:
        said["quantiles"] = model.predict_quantiles(X, [0.2, 0.9])
    if hasattr(model, "predict_survival"):
        said["survival"] = model.predict_survival(X, np.array([0, 2, 5], "m8[D]"))
    return {name: values.tolist() for name, values in said.items()}


def draw_cells(rng, n, towns):
    choices = {
        "number": [-1.5, 0.1, 0.2, 1.0, 1 + 2**-40, 7.0],
        "small": [0.1, 0.2, 0.3],
        "town": towns,
        "size": ["S", "M", "L"],
        "flag": [False, True],
        "day": [-400, 0, 19_000],
        "moment": [0, 1_400_000_000, 1_400_000_001],
        "wait": [-5, 60, 90_000],
        "clock": [0, 30],
        "key": [10, 11],
        "raw": ["a", "é"],
        "band": [5, 40],
        "big": [1, 2],
        "paid": ["1.5", "20", "?"],
    }
    cells = {
        name: [None if rng.random() < 0.1 else values[i] for i in rng.integers(len(values), size=n)]
        for name, values in choices.items()
    }
    # One town goes with high numbers, so that its levels make a surrogate.
    for row, number in enumerate(cells["number"]):
        if number is not None and number > 1 and row % 4:
            cells["town"][row] = towns[2]
    return cells | {"blank": [None] * n}


def forests(X, score, y, rng):
    shared = {"n_estimators": 3, "on_unseen": "ignore", "max_depth": 4, "random_state": 0}
    bagged = shared | {"n_estimators": 20, "max_depth": 2, "oob_score": True}
    return {
        "forest_classes": ft.RandomForestClassifier(class_weight="balanced", **bagged).fit(X, y),
        "forest_numbers": ft.RandomForestRegressor(**shared).fit(X, score, rng.random(len(X))),
        "extra_monotonic": ft.ExtraTreesClassifier(monotonic_cst={"number": 1}, **shared).fit(X, score > 1),
        "extra_medians": ft.ExtraTreesRegressor(criterion="absolute_error", **shared).fit(X, score),
    }


def survival_models(X, score, rng):
    days = rng.exponential(9 / np.exp(score)).round()
    y = pd.DataFrame({"time": pd.to_timedelta(days, unit="D"), "event": rng.random(len(X)) < 0.7})
    shared, weights = {"on_unseen": "ignore", "min_samples_leaf": 7, "random_state": 0}, rng.random(len(X))
    return {
        "survival_tree": ft.SurvivalTree(shrinkage=2.0, **shared).fit(X, y, weights),
        "survival_forest": ft.SurvivalForest(3, **shared).fit(X, y),
    }


def models(X, rng):
    score = (X["number"] > 1) * 2.0 + X["town"].isin(["Köln", "a'b"]) + (X["size"] == "L") + X["small"].isna()
    score += rng.normal(size=len(X)) / 3
    y = pd.Series(
        pd.Categorical(
            np.array(["low", "mid", "high"])[np.digitize(score, [0.7, 1.7])], ["low", "none", "mid", "high"]
        )
    )
    shared = {"on_unseen": "ignore", "max_depth": 4, "categorical_features": ["big"]}
    validated = ft.CARTClassifier(
        missing="surrogate",
        max_surrogates=5,
        risk="error",
        costs={("high", "low"): 4},
        class_prior=np.array([0.3, 0.3, 0.4]),
        prune="cv",
        cv=KFold(3),
        **shared,
    )
    monotonic = ft.CARTClassifier(
        monotonic_cst={"number": 1}, max_features=np.int64(8), random_state=0, **shared
    )
    id3 = ft.ID3Classifier(**shared | {"max_depth": 3}).fit(X, y)
    searched = ft.CARTClassifier(
        search="local", shrinkage=3.0, prune="cv", cv=0.3, class_weight="balanced", **shared
    ).fit(X, (score > 1).rename("is high"))
    amounts, new_kinds = np.exp(score), ["clock", "key", "raw", "band", "big"]
    return {
        **forests(X, score, y, rng),
        **survival_models(X, score, rng),
        "cart_full": ft.CARTRegressor(monotonic_cst={"small": 1}, on_unseen="ignore").fit(X, amounts),
        "cart_grown": ft.CARTClassifier(on_unseen="ignore").fit(X, y),
        "cart_cutoff": searched.reestimated(X[:60], score[:60] > 1).with_cutoff(0.3, pos_label=True),
        "cart_quantile": ft.CARTRegressor(criterion="quantile", quantile=0.8, **shared).fit(X, amounts),
        "cart_tweedie": ft.CARTRegressor(criterion="tweedie", power=1.3, shrinkage="cv", **shared).fit(
            X, amounts
        ),
        "cart_gamma": ft.CARTRegressor(criterion="gamma", **shared).fit(X, amounts),
        "c45_cutoff": ft.C45Classifier(**shared).fit(X, score > 1).with_cutoff(0.7, pos_label=False),
        "id3_new_kinds": ft.ID3Classifier(on_unseen="ignore", max_depth=5).fit(X[new_kinds], y),
        "cart_classifier": validated.fit(X, y).pruned(n_leaves=8),
        "cart_monotonic": monotonic.fit(X, score > 1),
        "cart_outputs": ft.CARTClassifier(criterion="entropy", **shared).fit(
            X, np.column_stack([score > 1, score // 2]).astype(int)
        ),
        "cart_regressor": ft.CARTRegressor(**shared).fit(
            X, np.column_stack([score, X["wait"].isna() * 3]), rng.random(len(X))
        ),
        "c45": ft.C45Classifier(laplace=True, **shared).fit(X, y),
        "c45_binary": ft.C45Classifier(binary_splits=True, **shared).fit(X, y),
        "id3": id3.force_split(X, y, node=0, feature="town", at=["Köln", "a'b"]),
    }


def main():
    folder = FOLDER / str(VERSION)
    if folder.exists():
        sys.exit(f"Format {VERSION} is recorded already.")
    rng, towns = np.random.default_rng(1), ["Köln", "a'b", "東京", ""]
    fitted = models(frame_of(draw_cells(rng, 90, towns)), rng)
    rows = draw_cells(rng, 60, [*towns, "unseen"])
    folder.mkdir()
    for name, model in fitted.items():
        model.save(folder / f"{name}.{'zip' if hasattr(model, 'estimators_') else 'json'}")
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
    expected = {name: answers_of(model, frame_of(rows)) for name, model in fitted.items()}
    (folder / "expected.json").write_text(json.dumps({"rows": rows, "answers": expected}) + "\n")


if __name__ == "__main__":
    main()
