"""The `vdb` command, which says what to install if torch is absent."""

import sys

from neural import _ADVICE, _MISSING


def main() -> None:
    if _MISSING:
        sys.exit(f"error: {_ADVICE}")
    from neural._cli import main as run

    run()


if __name__ == "__main__":
    main()
