"""As much of DNS (RFC 1035) as it takes to give a name one IPv4 address, or to say that it has none."""

import socket
import struct
from collections.abc import Callable

# A header has an identifier and flags, and then four counts: of questions, of answers, and of two other kinds
# of record that are not used here.
_HEADER = struct.Struct(">HHHHHH")
_TYPE_AND_CLASS = struct.Struct(">HH")
_IPV4_ADDRESS = 1
_INTERNET = 1
_AUTHORITATIVE_REPLY = 0x8580
_NO_SUCH_NAME = 3
# An answer need not repeat the name. It may point to the question's name, which follows the header.
_POINTER_TO_QUESTION = 0xC000 | _HEADER.size


def reply_to(query: bytes, address_of: Callable[[str], str | None]) -> bytes:
    """The reply to a DNS query. Raises ValueError if the query cannot be read."""
    try:
        identifier = _HEADER.unpack_from(query)[0]
        labels = []
        position = _HEADER.size
        # A name is a row of labels, each after a byte that gives its length. A length of 0 ends it.
        while length := query[position]:
            labels.append(query[position + 1 : position + 1 + length].decode("ascii"))
            position += 1 + length
        record_type, _ = _TYPE_AND_CLASS.unpack_from(query, position + 1)
    except (IndexError, struct.error):
        raise ValueError("The query is cut short.") from None
    question = query[_HEADER.size : position + 1 + _TYPE_AND_CLASS.size]

    # A question of another type gets an empty answer. A client that wants to connect asks for IPv4 as well.
    if record_type != _IPV4_ADDRESS:
        return _HEADER.pack(identifier, _AUTHORITATIVE_REPLY, 1, 0, 0, 0) + question
    address = address_of(".".join(labels).lower())
    if address is None:
        return _HEADER.pack(identifier, _AUTHORITATIVE_REPLY | _NO_SUCH_NAME, 1, 0, 0, 0) + question
    seconds_to_keep = 60
    record = struct.pack(">HHHIH", _POINTER_TO_QUESTION, _IPV4_ADDRESS, _INTERNET, seconds_to_keep, 4)
    header = _HEADER.pack(identifier, _AUTHORITATIVE_REPLY, 1, 1, 0, 0)
    return header + question + record + socket.inet_aton(address)
