"""How good are equal bins?

A tumour's radius, in 24 steps, predicts the diagnosis. Three bins of equal size are one code for
it, and the best three bins are another. Each is scored against the IB curve.
"""

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer

import deficiency as dfc

tumours = load_breast_cancer(as_frame=True)
steps = pd.qcut(tumours.data["mean radius"], 24, labels=False)
channel, prior = dfc.from_joint(pd.crosstab(steps, tumours.target))

curve = dfc.ib_curve(channel, prior)
encoders = {
    "equal bins": np.eye(3)[np.arange(24) // 8],
    "best bins": dfc.deterministic_bottleneck(channel, prior, n_codes=3).encoder,
}
scores = [curve.score(encoder) for encoder in encoders.values()]
for name, score in zip(encoders, scores, strict=True):
    print(f"{name}: {score.inefficiency:.4f} nats below the curve, at beta {score.beta:.3f}")
points = [(score.rate, score.sufficiency) for score in scores]
figure = dfc.plot.information_plane(curve, points=points, labels=list(encoders))
