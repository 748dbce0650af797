#!/usr/bin/env python3
"""Checks the application model against real parts: a cluster, a stampede of clients, and Sentinel failovers.

Prints the figures of docs/hazards.md, in about a minute. Every server is its own, on a loopback port.
"""

import argparse
import random
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lab import Client, compare, evictlab, free_port, process, server, wait_until

HEADER = "time,op,key,size,ttl\n"


@contextmanager
def node(binary: str, conf: str, *options: str) -> Iterator[tuple[int, "subprocess.Popen[bytes]"]]:
    """Yields the port of a server that has bound it, and its process."""
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        (folder / "conf").write_text(f"bind 127.0.0.1\nport {port}\ndir {folder}\nunixsocket {folder}/s\n{conf}\n")
        with process(binary, folder / "conf", *options) as child:
            wait_until((folder / "s").exists)
            yield port, child


def field(client: Client, name: str) -> str:
    return str(re.findall(rf"^{name}:(\S+)", client.text("INFO"), re.MULTILINE)[0])


def cluster(binary: str, folder: Path) -> bool:
    rng = random.Random(1)
    tagged = [f"{{tenant{int(200 ** rng.random())}}}:{index}" for index in range(30_000)]
    keys = [f"user:{index}" for index in range(90_000)] + tagged + ["{}x", "a{}{b}", "{{c}}", "d{e", "f}g{h}"]
    (folder / "keys.csv").write_text(HEADER + "".join(f"{i / 1e3},set,{key},100,\n" for i, key in enumerate(keys)))
    with ExitStack() as stack:
        conf = "save ''\nlatency-tracking no\ncluster-enabled yes\ncluster-port "
        ports = [stack.enter_context(node(binary, f"{conf}{free_port()}"))[0] for _ in range(3)]
        addresses = [f"127.0.0.1:{port}" for port in ports]
        subprocess.run(
            ["redis-cli", "--cluster", "create", *addresses, "--cluster-yes"], check=True, capture_output=True
        )
        clients = [Client(port) for port in ports]
        wait_until(lambda: all("cluster_state:ok" in client.text("CLUSTER", "INFO") for client in clients))
        # Every node is offered every key, and takes only its own.
        for client in clients:
            for start in range(0, len(keys), 200):
                client.pipeline([("SET", key, "x" * 100) for key in keys[start : start + 200]])
        time.sleep(3)
        real = [(int(client.text("DBSIZE")[1:]), int(field(client, "used_memory"))) for client in clients]
        product = "valkey" if "valkey_version" in clients[0].text("INFO") else "redis"
        release = f"{product}-{field(clients[0], f'{product}_version')}"
        allocator = "jemalloc-16" if "Quantum size: 16" in clients[0].text("MEMORY", "MALLOC-STATS") else "jemalloc"
    settings = ["--set", "shards=3", "--set", f"allocator={allocator}", "--set", "latency-tracking=no"]
    shards = compare(folder / "keys.csv", "--server", release, *settings)[0]["shards"]
    for shard, (held, used) in zip(shards, real):
        print(f"{release}: {shard['keys']} keys, real {held}; used_memory {shard['used_memory']}, real {used}")
    return [shard["keys"] for shard in shards] == [held for held, _ in real]


def stampede(binary: str, folder: Path) -> bool:
    """Clients come at random, 500 a second, for three keys that live 2 s and take 150 ms to rebuild."""
    rng, now, reads = random.Random(1), 0.0, []
    while (now := now + rng.expovariate(500)) < 12:
        reads.append((now, f"k{rng.randrange(3)}"))
    (folder / "hot.csv").write_text(HEADER + "".join(f"{at:.6f},get,{key},100,2\n" for at, key in reads))

    def backend_reads(path: Path, has_mutex: bool) -> int:
        own = threading.local()

        def read(key: str) -> int:
            client = own.client = getattr(own, "client", None) or Client(path)
            while client.call("GET", key) is None:
                if has_mutex and client.call("SET", f"lock:{key}", "1", "NX") is None:
                    time.sleep(0.02)
                    continue
                # Another may have filled the key between the miss and the lock.
                is_needed = not has_mutex or client.call("GET", key) is None
                if is_needed:
                    time.sleep(0.15)
                    client.call("SET", key, "x" * 100, "EX", "2")
                client.call("DEL", f"lock:{key}")
                return int(is_needed)
            return 0

        with ThreadPoolExecutor(200) as pool:
            start, answers = time.monotonic(), []
            for at, key in reads:
                time.sleep(max(0, start + at - time.monotonic()))
                answers.append(pool.submit(read, key))
            return sum(answer.result() for answer in answers)

    holds = True
    for run in compare(folder / "hot.csv", "--set", "backend-latency=150ms", "--set", "on-miss=fill,mutex"):
        with server(binary, folder) as path:
            real = backend_reads(path, run["settings"]["on-miss"] == "mutex")
        print(f"on-miss={run['settings']['on-miss']}: {run['backend_reads']} backend reads, real {real}")
        holds &= abs(run["backend_reads"] / real - 1) <= 0.2
    return holds


def one_failover(binary: str, down_after: int, pause: float) -> float:
    """Seconds from stopping the primary until a client that asks the Sentinels writes again."""
    with ExitStack() as stack:
        old, primary = stack.enter_context(node(binary, "save ''\nrepl-diskless-sync-delay 0"))
        new, _ = stack.enter_context(node(binary, f"save ''\nreplicaof 127.0.0.1 {old}"))
        replica = Client(new)
        wait_until(lambda: field(replica, "master_link_status") == "up")
        conf = f"sentinel monitor m 127.0.0.1 {old} 2\nsentinel down-after-milliseconds m {1000 * down_after}"
        conf += "\nsentinel failover-timeout m 5000"
        sentinels = [Client(stack.enter_context(node(binary, conf, "--sentinel"))[0]) for _ in range(3)]
        wait_until(lambda: all("slaves=1,sentinels=3" in it.text("INFO", "sentinel") for it in sentinels))
        time.sleep(pause)
        primary.send_signal(signal.SIGSTOP)
        began = time.monotonic()
        wait_until(lambda: str(new) in sentinels[0].text("SENTINEL", "get-master-addr-by-name", "m"), 60)
        # A promotion closes the replica's connections.
        wait_until(lambda: Client(new).call("SET", "k", "v") == b"+OK\r\n")
        return time.monotonic() - began


def sentinel(binary: str, folder: Path) -> bool:
    evictlab("generate", "ycsb-b", folder / "load.evl", "--requests", 60_000)
    holds = True
    for down_after in (1, 3, 8):
        settings = ["--set", "replicas=1", "--set", "fail-at=5s", "--set", f"down-after={down_after}s"]
        modelled = compare(folder / "load.evl", *settings)[0]["outage_seconds"]
        with ThreadPoolExecutor(8) as pool:
            rounds = [pool.submit(one_failover, binary, down_after, 1 + turn / 8) for turn in range(8)]
            real = sorted(outage.result() for outage in rounds)
        print(f"down-after {down_after} s: {modelled:.2f} s, real {' '.join(f'{outage:.2f}' for outage in real)}")
        holds &= real[0] <= modelled <= real[-1]
    return holds


def main() -> int:
    checks = {"cluster": cluster, "stampede": stampede, "sentinel": sentinel}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", nargs="?", choices=list(checks), help="default: all")
    parser.add_argument("--binary", default="redis-server")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        chosen = [check for title, check in checks.items() if arguments.check in (None, title)]
        verdicts = [check(arguments.binary, Path(name)) for check in chosen]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
