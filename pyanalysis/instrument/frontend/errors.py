"""Why a kernel gets no per-line figures."""


class RewriteError(Exception):
    """The kernel cannot be preprocessed, parsed or built. It keeps its other figures."""

    def __init__(self, reason: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.file = file
        self.line = line
