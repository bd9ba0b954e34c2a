"""The build hook that puts the app's files inside the package, so that a wheel installs one name."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class AppFiles(BuildHookInterface):
    """Adds the hook's `files` from pyproject.toml to a wheel, as force-include would."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        """Leave them out of an editable install, which reads the checkout's, and whose copies would go stale."""
        if version != "editable":
            build_data["force_include"].update(self.config["files"])
