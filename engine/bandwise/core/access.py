"""Who may reach the app. The command that starts it decides, and tells its process through the environment."""

import os
from dataclasses import dataclass
from typing import ClassVar, Self


@dataclass(frozen=True)
class Access:
    """The token that the app requires, if any, and the host names that it answers to beside those of loopback."""

    TOKEN_VARIABLE: ClassVar = "BANDWISE_TOKEN"
    HOSTS_VARIABLE: ClassVar = "BANDWISE_HOSTS"
    LOOPBACK_NAMES: ClassVar = "127.0.0.1", "localhost", "::1"

    token: str = ""
    hosts: tuple[str, ...] = ()

    @classmethod
    def from_environment(cls) -> Self:
        """Read it from this process's environment."""
        return cls(os.environ.get(cls.TOKEN_VARIABLE, ""), tuple(os.environ.get(cls.HOSTS_VARIABLE, "").split()))

    def to_environment(self) -> dict[str, str]:
        """Return the variables that pass it to another process."""
        return {self.TOKEN_VARIABLE: self.token, self.HOSTS_VARIABLE: " ".join(self.hosts)}

    def answers_to(self, host: str | None) -> bool:
        """Tell whether a host name, in lower case and without a port, is one of the app's."""
        return host in self.LOOPBACK_NAMES or host in [name.lower() for name in self.hosts]
