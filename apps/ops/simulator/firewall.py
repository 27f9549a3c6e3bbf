"""A modem's firewall. It drops a stranger's packets, so that the connection times out."""

import ctypes
import socket
import struct
from ipaddress import IPv4Address

ALLOWED = ("127.77.255.1", "127.77.255.2", "127.77.255.3")  # Real firmware has three addresses built in.

# A Linux socket filter, in classic BPF: see socket(7) and the kernel's networking/filter page.
SO_ATTACH_FILTER = 26
LOAD_WORD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
SOURCE_ADDRESS = 0xFFF00000 + 12  # SKF_NET_OFF, which is where the IP header begins, and the field's place in it
DROP, KEEP = 0, 0xFFFFFFFF


def guard(listener: socket.socket) -> None:
    """Let only the allowed addresses reach this socket. Call it before the socket listens."""
    program = [(LOAD_WORD, 0, 0, SOURCE_ADDRESS)]
    for address in ALLOWED:
        program += [(JUMP_IF_EQUAL, 0, 1, int(IPv4Address(address))), (RETURN, 0, 0, KEEP)]
    program.append((RETURN, 0, 0, DROP))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    listener.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", len(program), ctypes.addressof(code)))
