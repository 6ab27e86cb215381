"""Print a pip constraint for each lower bound in pyproject.toml, for `make test-oldest`.

Arguments, such as torch==2.13.0, replace the bounds of their own packages.
"""

import re
import sys
import tomllib
from pathlib import Path

LOWER_BOUND = re.compile(r"([\w.-]+)>=([\d.]+)")


def oldest_requirements(pyproject: Path, overrides: list[str]) -> list[str]:
    project = tomllib.loads(pyproject.read_text(encoding="utf-8"))["project"]
    requirements = list(project["dependencies"])
    for extra in project["optional-dependencies"].values():
        requirements += extra

    pins = {}
    for requirement in requirements:
        if bound := LOWER_BOUND.match(requirement):
            name, version = bound.groups()
            pins[name] = f"{name}=={version}"
    for override in overrides:
        name = re.split(r"[=<>!~ ]", override)[0]
        pins[name] = override
    return list(pins.values())


if __name__ == "__main__":
    pyproject = Path(__file__).parent.parent / "pyproject.toml"
    print(*oldest_requirements(pyproject, sys.argv[1:]), sep="\n")
