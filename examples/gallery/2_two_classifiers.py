"""Can a network's int8 copy replace it? Can a different model?

A small network is trained on half of the digits, and its weights and activations are rounded to
eight bits. Its rival, a vote of five nearest neighbours, is about as accurate. These 899 images
show no loss by either swap, and bound the copy's more tightly, since its errors are the network's.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

import deficiency as dfc

images, digits = load_digits(return_X_y=True)
train, test, known, unseen = train_test_split(images / 16, digits, test_size=0.5, random_state=0)
network = MLPClassifier((64,), max_iter=1000, random_state=0).fit(train, known)


def in_int8(values):
    step = np.abs(values).max() / 127
    return step * np.round(values / step)


def logits(rounded):
    (first, second), (hidden_bias, bias) = network.coefs_, network.intercepts_
    hidden = np.maximum(rounded(test) @ rounded(first) + hidden_bias, 0)
    return rounded(hidden) @ rounded(second) + bias


rivals = {
    "its int8 copy": logits(in_int8),
    "the vote": KNeighborsClassifier(5).fit(train, known).predict_proba(test),
}
figure, axes = plt.subplots(1, 2, figsize=(11, 4.4), layout="constrained")
for ax, (name, outputs) in zip(axes, rivals.items(), strict=True):
    ranking = dfc.rank_predictions(unseen, {name: outputs, "the network": logits(np.asarray)})
    found = ranking.pairs[name, "the network"]
    print(found, end="\n\n")
    dfc.plot.decisions(found, ax=ax)
