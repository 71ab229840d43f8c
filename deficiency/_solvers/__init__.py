"""Numerical methods. They propose witnesses; `_certificates` decides what those prove."""
