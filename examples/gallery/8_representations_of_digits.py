"""Which codes can stand in for the pixels?

Each code is learnt on one half of the digits and compared on the other. A bar is an estimated 95%
interval for what is lost, in the worst decision about the digit, when the first stands in for the
second. With 899 images the intervals are wide: they cannot rule out a small loss.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

import neural

train, test, known, unseen = train_test_split(
    *load_digits(return_X_y=True), test_size=0.5, random_state=0
)
probe, found = KNeighborsClassifier(10, weights="distance"), {}
for size in (2, 4, 8, 16):
    code = PCA(size).fit(train).transform(test)
    found[f"PCA of {size}, for the pixels"] = neural.compare_representations(
        unseen, code, test, probe=probe
    )

# One sample of the code is the VIB's objective, and more come nearer to the VDB's.
vib, vdb = (
    neural.VDBClassifier(code_size=2, beta=0.03, n_samples=m, random_state=0).fit(train, known)
    for m in (1, 12)
)
both = neural.compare_representations(unseen, vib.transform(test), vdb.transform(test))
print(both)
found |= {"VIB, for the VDB": both, "VDB, for the VIB": both.reverse}

figure, ax = plt.subplots(figsize=(6, 3), layout="constrained")
for name, each in found.items():
    ax.plot([each.low, each.high], [name, name], color="grey")
    ax.plot(each.deficiency, name, "ko")
ax.set(xlabel="estimated deficiency", xlim=(0, None))
ax.invert_yaxis()
