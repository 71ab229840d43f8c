"""The VDB as scikit-learn estimators. Earlier releases' pickles look for the classes here."""

from neural._estimators.classifier import VDBClassifier
from neural._estimators.regressor import VDBRegressor

__all__ = ["VDBClassifier", "VDBRegressor"]
