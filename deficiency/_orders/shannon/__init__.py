"""Shannon's order, in which both the input and the output may be processed."""
