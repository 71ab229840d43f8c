"""The error for bad input, and warnings that point at the user's own line."""

import sys
import warnings


class InputError(ValueError):
    """An argument or a file cannot be used. The message is the cause, and then the remedy.

    Attributes:
        cause: What is wrong.
        remedy: What to do about it, or `""` if the cause says all.
    """

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}. {remedy}" if remedy else cause)
        self.cause = cause
        self.remedy = remedy


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("deficiency."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
