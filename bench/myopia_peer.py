"""`oculax train risk --recipe paper --horizon next_visit`, in scikit-learn and imbalanced-learn."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cohorts import FINDINGS
from imblearn.over_sampling import SMOTE
from joblib import Parallel, delayed
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GroupKFold

MEASURES = [
    f"{name}_{eye}" for name in ("sphere", "cylinder", "axis", "acuity") for eye in ("od", "os")
]
INPUTS = ["age", "male", *MEASURES, *FINDINGS]


def next_visit_rows(path: Path) -> tuple[Any, Any, Any]:
    table = pd.read_csv(path, true_values=["yes"], false_values=["no"])
    table["male"] = table.sex == "M"
    sers = [table[f"sphere_{eye}"] + table[f"cylinder_{eye}"] / 2 for eye in ("od", "os")]
    table["myopic"] = np.minimum(*sers) <= -0.5
    table["next"] = table.groupby("patient_id").myopic.shift(-1)
    rows = table[~table.myopic & table.next.notna()]
    return rows[INPUTS].to_numpy(float), rows.next.to_numpy(bool), rows.patient_id.to_numpy()


def fit(forest: bool, x: Any, y: Any, quick: bool) -> Any:
    trees = 25 if quick else 100
    if forest:
        return RandomForestClassifier(
            trees, max_depth=6, min_samples_leaf=10, max_samples=0.632
        ).fit(x, y)
    return GradientBoostingClassifier(
        n_estimators=trees, learning_rate=0.25 if quick else 0.07
    ).fit(x, y)


def trial(forest: bool, splits: list[Any], columns: list[int], quick: bool) -> tuple[float, Any]:
    aucs, importance = [], 0
    for x, y, held_x, held_y in splits:
        model = fit(forest, x[:, columns], y, quick)
        aucs.append(roc_auc_score(held_y, model.predict_proba(held_x[:, columns])[:, 1]))
        importance += model.feature_importances_
    return float(np.mean(aucs)), importance


def eliminate(forest: bool, splits: list[Any]) -> list[int]:
    columns = list(range(len(INPUTS)))
    best, importance = trial(forest, splits, columns, quick=True)
    order = [c for c in np.argsort(importance) if not INPUTS[c].startswith("sphere")]
    failures = 0
    while failures < len(order):
        column = order.pop(0)
        without = [c for c in columns if c != column]
        auc, _ = trial(forest, splits, without, quick=True)
        if auc >= best - 0.001:
            best, columns, failures = max(best, auc), without, 0
        else:
            order.append(column)
            failures += 1
    return columns


def procedure(x: Any, y: Any, groups: Any, test_x: Any) -> Any:
    """The winner's probabilities for `test_x`."""
    splits = [
        (*SMOTE().fit_resample(x[a], y[a]), x[b], y[b])
        for a, b in GroupKFold(3).split(x, y, groups)
    ]
    whole_x, whole_y = SMOTE().fit_resample(x, y)
    candidates = []
    for forest in (True, False):
        columns = eliminate(forest, splits[: math.ceil(180 / y.sum())])
        model = fit(forest, whole_x[:, columns], whole_y, quick=False)
        auc, _ = trial(forest, splits, columns, quick=False)
        candidates.append((auc, model.predict_proba(test_x[:, columns])[:, 1]))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def train(path: Path, folds: int) -> float:
    """Validates, then fits on all rows. Returns the mean AUC of the folds."""
    x, y, groups = next_visit_rows(path)
    everything = np.arange(len(y))
    parts = [*GroupKFold(folds).split(x, y, groups), (everything, everything)]
    scores = Parallel(n_jobs=-1)(delayed(procedure)(x[a], y[a], groups[a], x[b]) for a, b in parts)
    return float(
        np.mean([roc_auc_score(y[b], s) for (_, b), s in zip(parts[:-1], scores, strict=False)])
    )
