"""Print the requirements of both halves and their tests, each pinned to its lowest version."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = project["optional-dependencies"]
for requirement in project["dependencies"] + extras["neural"] + extras["test"]:
    print(requirement.replace(">=", "=="))
