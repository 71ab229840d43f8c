"""Can the better classifier stand in for the worse?

A confusion matrix is a channel from the true digit to the predicted one. Logistic regression is far
more accurate than naive Bayes, yet no processing of its answers gives naive Bayes's exactly. The
deficiencies say how near each comes to the other.
"""

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB

import deficiency as dfc

images, digits = load_digits(return_X_y=True)
logistic, bayes = (
    dfc.from_samples(digits, cross_val_predict(model, images / 16, digits))[0]
    for model in (LogisticRegression(max_iter=500), GaussianNB())
)
forward = dfc.le_cam_deficiency(logistic, bayes, side="output")
backward = dfc.le_cam_deficiency(bayes, logistic, side="output")
print(forward, backward, sep="\n")
figure = dfc.plot.comparison(forward, backward, titles=["Logistic for Bayes", "Bayes for logistic"])
