"""The names of categories and classes. Distinct text stays distinct."""

import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from deficiency.commands import plain_spelling


def text_of(label: Any) -> str:
    """Text stays as it is. A number is named by its value, so 1 and 1.0 are both "1"."""
    if isinstance(label, bytes):
        return label.decode()
    if isinstance(label, float | np.floating) and label.is_integer() and abs(float(label)) < 1e16:
        return str(int(label))
    return str(label)


def plain_text(text: str) -> str:
    """One spelling for "1", "1.0" and "1.00e+00", and for "TRUE" and "True".

    Schemas that are not `verbatim` hold their names in this form, so it must never change.
    """
    if re.fullmatch(r"-?\d+[.,]\d+(e[+-]\d\d)?", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    return text.title() if text.lower() in ("true", "false") else text


def _value(text: str) -> str:
    """`plain_text`, except that "1,000" may be a thousand."""
    return text if re.fullmatch(r"-?\d{1,3},\d{3}", text) else plain_text(text)


def sorted_names(names: Iterable[str]) -> list[str]:
    """Words in order, and then whole numbers by their value."""

    def order(name: str) -> tuple[int, str, str]:
        plain = plain_text(name)
        return len(plain) if plain.isdecimal() else 0, plain, name

    return sorted(set(names), key=order)


def look_alike(names: Iterable[str]) -> str:
    """Two names that may be two spellings of one value, if there are any."""
    first_spelling: dict[str, str] = {}
    for name in names:
        if (first := first_spelling.setdefault(plain_spelling(_value(name.strip())), name)) != name:
            return f"{first!r} and {name!r}"
    return ""


def matched(names: Iterable[str], known: Sequence[str], what: str) -> dict[str, str]:
    """The known name for each of `names` that has one.

    Programs respell values when they save them. So a new name that can only be another spelling of
    one known name, as "1.0" of "1", is taken as that, with a warning unless it is a truth value.
    """
    spellings: dict[str, list[str]] = {}
    for name in known:
        spellings.setdefault(_value(name), []).append(name)
    found, respelt = {name: name for name in known}, []
    for name in sorted(set(names) - set(known)):
        if len(candidates := spellings.get(_value(name), [])) == 1:
            found[name] = candidates[0]
            if _value(name) not in ("True", "False"):
                respelt.append(name)
    if respelt:
        warnings.warn(
            f"{what} holds {respelt[0]!r}, which was taken as {found[respelt[0]]!r} of the "
            "training data",
            stacklevel=2,
        )
    return found
