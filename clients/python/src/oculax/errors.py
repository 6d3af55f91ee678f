from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import grpc


class OculaxError(Exception):
    """A call that has no answer. `reason` is a constant such as UNAVAILABLE or NOT_FUNDUS."""

    def __init__(self, reason: str, message: str, id: Any = "") -> None:
        super().__init__(reason, message, id)
        self.reason = reason
        self.message = message
        self.id = id

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"


class Refusal(OculaxError):
    """The input is at fault, so sending it again will not help."""


@contextmanager
def translated(id: Any = "") -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        reason = dict(error.trailing_metadata() or ()).get("oculax-reason", error.code().name)
        kind = Refusal if error.code() == grpc.StatusCode.INVALID_ARGUMENT else OculaxError
        raise kind(reason, (error.details() or "").removeprefix(f"{reason}: "), id) from None
