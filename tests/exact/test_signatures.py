"""`help()` shows a signature as it is written, and does not spell out type aliases."""

import inspect

import deficiency as dfc
from deficiency import channels, plot, strategies


def public_callables():
    for module in (dfc, channels, plot, strategies):
        for name in getattr(module, "__all__", dir(module)):
            found = getattr(module, name)
            if name[0] != "_" and getattr(found, "__module__", "").startswith("deficiency"):
                members = inspect.getmembers(found, inspect.isfunction)
                if inspect.isclass(found):
                    yield from (f for key, f in members if key[0] != "_" or key == "__init__")
                elif callable(found):
                    yield found


def test_no_signature_runs_long():
    """The usual cure is `from __future__ import annotations` in the module that is named."""
    signatures = {(f.__module__, f.__qualname__): inspect.signature(f) for f in public_callables()}
    assert len(signatures) > 50
    too_long = [
        name
        for name, signature in signatures.items()
        if any(len(str(parameter)) > 80 for parameter in signature.parameters.values())
        or "numpy." in str(signature)
    ]
    assert too_long == []
