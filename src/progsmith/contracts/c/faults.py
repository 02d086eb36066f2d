"""Why the interpreter stops."""


class Fault(Exception):
    """The program does something undefined, or something of which that is not known.

    The message completes a sentence about the program, as in "divides by zero".
    """

    def __init__(self, message: str, offset: int | None = None) -> None:
        super().__init__(message)
        self.offsets = [] if offset is None else [offset]
        """Those of the statement at fault, and then of each call that led to it."""


class NotModelled(Fault):
    def __init__(self, what: str, offset: int | None = None) -> None:
        super().__init__(f"uses {what}, which is not modelled", offset)


class TooDeep(Fault):
    def __init__(self) -> None:
        super().__init__("recurses too deeply, or needs too large a stack")


class TooLong(Fault):
    def __init__(self) -> None:
        super().__init__("takes too many steps")
