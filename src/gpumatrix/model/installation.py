"""An interpreter with a stack's packages."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Installation:
    """An interpreter with a stack's packages. Its paths are those that the cell sees."""

    executable: str
    version: str  # Of the language, to its minor.
    prefix: str
    site_packages: str
    variables: Mapping[str, str] = field(default_factory=dict)  # To find its packages.
    launcher: tuple[str, ...] = ()  # Goes before a command, to activate the environment.
    driver_folder: str = ""  # Of a `compat` driver, which goes first on the library path.
