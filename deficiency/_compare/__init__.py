"""Comparison of two channels."""
