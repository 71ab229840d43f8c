"""The estimators' defaults beside a scaled linear model and an MLP, cross-validated."""

import warnings
from statistics import median

from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import KFold, cross_validate
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import duration, heading, is_quick, row

import neural


def models(regression: bool) -> list:
    if regression:
        network = TransformedTargetRegressor(
            MLPRegressor(random_state=0), transformer=StandardScaler()
        )
        ours, peers = neural.VDBRegressor(random_state=0), (RidgeCV(), network)
    else:
        ours = neural.VDBClassifier(random_state=0)
        peers = LogisticRegression(), MLPClassifier(random_state=0)
    return [ours, *(make_pipeline(StandardScaler(), peer) for peer in peers)]


def main(quick: bool) -> None:
    heading("Set", "Measure", "VDB", "Linear", "MLP", "Our time a fold")
    folds = KFold(2 if quick else 5, shuffle=True, random_state=1)
    for name in ("wine", "breast_cancer", "digits", "diabetes")[: 1 if quick else None]:
        data, regression = getattr(datasets, f"load_{name}")(return_X_y=True), name == "diabetes"
        with warnings.catch_warnings(action="ignore"):
            found = [cross_validate(model, *data, cv=folds) for model in models(regression)]
        scores = (f"{each['test_score'].mean():.3f}" for each in found)
        row(
            name,
            "R²" if regression else "accuracy",
            *scores,
            duration(median(found[0]["fit_time"])),
        )


if __name__ == "__main__":
    main(is_quick(__doc__))
