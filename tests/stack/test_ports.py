import socket

from crossberg.stack.runtime import ports


def test_find_free_ports_skips_port_in_use(monkeypatch):
    (used_port,) = ports.find_free_ports(1)
    monkeypatch.setattr(ports, "_MIN_START_PORT", used_port)
    monkeypatch.setattr(ports, "_MAX_START_PORT", used_port + 1)
    with socket.create_server(("127.0.0.1", used_port)):
        free_ports = ports.find_free_ports(3)
    assert len(set(free_ports) - {used_port}) == 3
