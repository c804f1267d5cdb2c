"""The exception for a failing status."""


class AclError(RuntimeError):
    """A call that the runtime refused, or a fault in queued work."""

    __module__ = "pyacl"

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.message} (status {self.code})"
