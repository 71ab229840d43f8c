"""Frozen results that keep their problem, so that they can check themselves."""
