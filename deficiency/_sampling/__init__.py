"""Sampling error. Nothing here is proved: it is estimated, and measured by simulation."""
