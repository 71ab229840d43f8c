"""Compare two models on a shared test set. Nothing here is proved: it is estimated."""
