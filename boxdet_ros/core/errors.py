"""Faults that a user can put right. Each carries a message that names the cause."""


class BoxdetError(Exception):
    """Bad input, settings or model. The command line prints the message and exits non-zero."""


class FrameError(BoxdetError):
    """One frame cannot be used; the next may be. `status` goes into the frame's record."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status
