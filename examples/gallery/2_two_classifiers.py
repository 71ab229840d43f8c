"""Can the better classifier stand in for the worse?

Logistic regression is far more accurate on the digits than naive Bayes. The two are tested on the
same images, so `compare_predictions` compares them case by case. The picture is of their confusion
matrices, taken as exact channels: there, no processing of the one gives the other.
"""

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB

import deficiency as dfc

images, digits = load_digits(return_X_y=True, as_frame=True)
guesses = digits.to_frame()
for name, model in {"logistic": LogisticRegression(max_iter=500), "Bayes": GaussianNB()}.items():
    guesses[name] = cross_val_predict(model, images / 16, digits)
print(dfc.compare_predictions(digits, guesses.logistic, guesses.Bayes))

logistic, bayes = (dfc.from_samples(digits, guesses[name])[0] for name in ("logistic", "Bayes"))
forward = dfc.le_cam_deficiency(logistic, bayes, side="output")
backward = dfc.le_cam_deficiency(bayes, logistic, side="output")
figure = dfc.plot.comparison(forward, backward, titles=["Logistic for Bayes", "Bayes for logistic"])
