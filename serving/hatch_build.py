"""Fill in the serving install's metadata from the main project's, so that it is written once."""

import tomllib
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.requirements import Requirement


class ServingMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        main = Path(self.root).parent / "pyproject.toml"
        project = tomllib.loads(main.read_text(encoding="utf-8"))["project"]
        for field in metadata["dynamic"]:
            metadata[field] = project[field]
        bounded = {Requirement(line).name: line for line in project["dependencies"]}
        metadata["dependencies"] = [bounded[name] for name in self.config["packages"]]
