"""How much of hair colour is needed to predict eye colour?

The DB, four samples and the IB, on Snee's survey of 592 students. The squares are the best ways to
merge hair colours outright.
"""

import deficiency as dfc

channel, prior = dfc.read_channel("examples/data/hair_eye.csv")
curves = [dfc.db_curve(channel, prior, n_samples=count, band=4e-3) for count in (None, 4, 1)]
hard = dfc.deterministic_curve(channel, prior)
print(dfc.deterministic_bottleneck(channel, prior, n_codes=2).clusters)
figure = dfc.plot.information_plane(*curves, hard, title="Eye colour from hair colour")
