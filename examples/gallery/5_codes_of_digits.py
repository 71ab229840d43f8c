"""Ten digits in two numbers

`VDBClassifier` with a code of two dimensions. The picture shows the codes of digits that it has
not seen.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import neural

train, test, known, unseen = train_test_split(*load_digits(return_X_y=True), random_state=0)
model = neural.VDBClassifier(code_size=2, beta=0.03, random_state=0).fit(train, known)
print(f"accuracy {model.score(test, unseen):.3f}")

figure, ax = plt.subplots(figsize=(5.5, 4.4), layout="constrained")
dots = ax.scatter(*model.transform(test).T, c=unseen, cmap="tab10", s=10)
figure.legend(*dots.legend_elements(), title="digit", loc="outside right")
