"""Checks, files and devices: what every other part needs."""
