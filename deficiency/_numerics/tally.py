"""The time that a kernel has spent in Python, in this run and earlier ones."""

from contextlib import suppress
from pathlib import Path

_TICK = 0.05


class Tally:
    """Seconds, summed over runs. Each `_TICK` appends a byte, so processes can share the file."""

    def __init__(self, file: Path | None) -> None:
        self._file, self._unsaved, self.seconds = file, 0.0, 0.0
        if file is not None:
            with suppress(OSError):
                self.seconds = file.stat().st_size * _TICK

    def add(self, seconds: float) -> None:
        self.seconds += seconds
        ticks, self._unsaved = divmod(self._unsaved + seconds, _TICK)
        if ticks and self._file is not None:
            with suppress(OSError), self._file.open("ab") as stream:
                stream.write(b"." * int(ticks))
