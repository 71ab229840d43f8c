"""What does a wine's colour tell that its flavanoids do not?

Each measurement of 178 Italian wines is cut into thirds, and the target is the cultivar. These are
the table's own parts; `deficiency decompose --confidence` adds their sampling error.
"""

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine

import deficiency as dfc

wines, names = load_wine(as_frame=True), ["flavanoids", "color_intensity"]
thirds = [pd.qcut(wines.data[name], 3, labels=False) for name in names]
counts = np.zeros((3, 3, 3))
np.add.at(counts, (*thirds, wines.target), 1)

parts = dfc.partial_information(counts).in_bits()
print(parts)
figure = dfc.plot.decomposition(parts, names=names, title="About the cultivar")
