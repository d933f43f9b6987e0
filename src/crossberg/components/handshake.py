"""A protocol handshake, used as a cheap liveness check."""

import socket


def perform_handshake(host: str, port: int, timeout: float, request: bytes) -> bytes:
    with socket.create_connection((host, port), timeout) as connection:
        connection.sendall(request)
        response = connection.recv(4096)
    if not response:
        raise ConnectionError(f"{host}:{port} closed the connection without a response")
    return response
