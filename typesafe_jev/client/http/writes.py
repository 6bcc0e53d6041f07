"""Holding a request's writes until the reply is wanted, so that its head and body leave as one packet."""

_WORTH_JOINING = 2**16  # A larger body takes several packets anyway, and copying it costs more.


class HeldWrites:
    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def add(self, data: bytes) -> None:
        if data:
            self._pieces.append(data)

    def take(self) -> list[bytes]:
        pieces = self._pieces
        self._pieces = []
        if 0 < sum(map(len, pieces)) < _WORTH_JOINING:
            return [b"".join(pieces)]
        return pieces
