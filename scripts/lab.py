"""What the measuring scripts share: the release binary, and a private server with a minimal client."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("EVICTLAB", ROOT / "target/release/evictlab"))
Run = dict[str, Any]


def evictlab(*arguments: object) -> str:
    return subprocess.run([BINARY, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def compare(*arguments: object) -> list[Run]:
    runs: list[Run] = json.loads(evictlab("compare", *arguments, "--json"))["runs"]
    return runs


class Client:
    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.replies = self.socket.makefile("rb")

    def call(self, *words: str) -> bytes | None:
        """For commands whose reply is one value."""
        self.socket.sendall((f"*{len(words)}\r\n" + "".join(f"${len(w)}\r\n{w}\r\n" for w in words)).encode())
        line = self.replies.readline()
        if not line.startswith(b"$"):
            return line
        return None if line.startswith(b"$-1") else self.replies.read(int(line[1:]) + 2)


@contextmanager
def server(binary: str, folder: Path, *options: str) -> Iterator[Path]:
    """Yields the socket of a server that listens nowhere else."""
    path = folder / "server.sock"
    command = [binary, "--port", "0", "--unixsocket", str(path), "--save", "", "--dir", str(folder), *options]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    try:
        while not path.exists() and process.poll() is None:
            time.sleep(0.01)
        yield path
    finally:
        process.terminate()
        process.wait()
