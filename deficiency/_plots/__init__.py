"""The pictures that `deficiency.plot` makes public."""
