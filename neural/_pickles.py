"""Earlier names of modules. A pickle finds each class by the module that held it at the time."""

import sys

from neural._data import schema
from neural._measures import evaluation, information, prediction

_MOVED = {
    "neural._evaluation": evaluation,
    "neural._information": information,
    "neural._prediction": prediction,
    "neural._schema": schema,
}


def register_earlier_names() -> None:
    sys.modules.update(_MOVED)
