"""Numerical methods that know no problem. They propose; a certificate decides what is proved."""
