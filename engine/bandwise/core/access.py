"""Who may reach the app. The command that starts it tells its process through the environment."""

import os
import re
import secrets
from dataclasses import dataclass
from typing import ClassVar, Self

from bandwise.errors import InputError


@dataclass(frozen=True)
class Access:
    """The token that the app requires, and the host names that it answers to beside those of loopback."""

    TOKEN_VARIABLE: ClassVar = "BANDWISE_TOKEN"
    HOSTS_VARIABLE: ClassVar = "BANDWISE_HOSTS"
    LOOPBACK_NAMES: ClassVar = "127.0.0.1", "localhost", "::1"

    token: str
    hosts: tuple[str, ...] = ()

    @classmethod
    def from_environment(cls) -> Self:
        """Read it from this process's environment. Where that has no token, draw a random one."""
        token = os.environ.get(cls.TOKEN_VARIABLE) or secrets.token_hex(24)
        if not re.fullmatch(r"[\w-]{16,}", token, re.ASCII):
            raise InputError(
                f"{cls.TOKEN_VARIABLE} needs 16 or more letters, digits, - or _. Unset it to get a random one."
            )
        return cls(token, tuple(os.environ.get(cls.HOSTS_VARIABLE, "").split()))

    def to_environment(self) -> dict[str, str]:
        """Return the variables that pass it to another process."""
        return {self.TOKEN_VARIABLE: self.token, self.HOSTS_VARIABLE: " ".join(self.hosts)}

    def answers_to(self, host: str | None) -> bool:
        """Tell whether a host name, in lower case and without a port, is one of the app's."""
        return host in self.LOOPBACK_NAMES or host in [name.lower() for name in self.hosts]

    def address(self, port: int) -> str:
        """Return the address, with the token, that lets a browser in."""
        host = (*self.hosts, *self.LOOPBACK_NAMES)[0]
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/?token={self.token}"
