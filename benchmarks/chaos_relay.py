"""A loopback relay whose connections can go silent, as behind a failed switch or a hung proxy."""

import contextlib
import socket
import threading


class Relay:
    """Passes bytes to and from a port on this machine. ``port`` is where clients connect."""

    def __init__(self, target):
        self._target, self._listener = target, socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._open, self._silent, self._lock = set(), set(), threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    def silence(self):
        """Nothing passes through today's connections again, not even their closing."""
        with self._lock:
            self._silent |= self._open

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._target))
                with self._lock:
                    self._open |= {client, server}
                for pair in ((client, server), (server, client)):
                    pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass, args=pair, daemon=True).start()

    def _pass(self, source, sink):
        with contextlib.suppress(OSError):
            while (data := source.recv(65536)) and source not in self._silent:
                sink.sendall(data)
        with self._lock:
            if source not in self._silent:
                self._open.discard(source)
                with contextlib.suppress(OSError):
                    sink.shutdown(socket.SHUT_RDWR)
                source.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._lock:
            for each in (self._listener, *self._open):
                with contextlib.suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)
                each.close()
