"""Errors, named by whose fault they are. Each message gives the cause and the fix."""


class ClawholdError(Exception):
    """The root of everything that clawhold raises on purpose."""


class SetupError(ClawholdError):
    """An option, file or program on this machine is wrong or missing."""


class HeldError(SetupError):
    """Another process on this machine holds the agent."""


class StoreError(ClawholdError):
    """The state could not be read or written."""


class UnreachableError(ClawholdError):
    """The server gave no usable answer."""


class RefusedError(ClawholdError):
    """The server understood a request and said no."""

    def __init__(self, message: str, code: int, data: object = None, *, status: int = 200) -> None:
        super().__init__(message)
        self.code = code
        self.data = data
        self.status = status


class NotRunningError(ClawholdError):
    """No bridge is there to take a request."""


class ToolError(ClawholdError):
    """A request from the agent or the desk cannot be carried out."""


class PairingError(ClawholdError):
    """A connect code could not be redeemed."""


class NeedsPersonError(ClawholdError):
    """Starting again cannot help until a person has acted."""


class PairingLostError(NeedsPersonError):
    """This machine does not hold the agent."""


class SupersededError(PairingLostError):
    """Another installation has taken the agent over."""

    def __init__(self, flag: str = "") -> None:
        super().__init__(
            "Another installation has taken over this agent, so this one stays offline."
            f" To take it back, run this and then start it again: clawhold reclaim{flag}"
        )
