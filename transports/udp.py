"""UDP sockets on a port of our choosing."""

import errno
import random
import socket

PORT_TRIES = 200


def bind_udp(host: str, port: int) -> socket.socket:
    with socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM
    ) as draft:
        draft.bind((host, port))
        return draft.dup()


def bind_within(host: str, ports: range) -> socket.socket:
    for port in random.sample(ports, min(len(ports), PORT_TRIES)):
        try:
            return bind_udp(host, port)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise OSError(errno.EADDRINUSE, "no port is free")
