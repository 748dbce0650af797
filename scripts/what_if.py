#!/usr/bin/env python3
"""End to end: record a full server in mid-flight, predict other set-ups, and then run them for real.

Each prediction must be within 2 points, and a recording that is too short must give no figure.
It runs in real time, for about a minute. Build the release binary first.
"""

import argparse
import itertools
import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from lab import Client, compare, evictlab, server

KEYS, SKEW, RATE = 100_000, 0.9, 3000
WARM_SECONDS, RECORDED_SECONDS = 25, 40
RECORDED = ("allkeys-lru", "8mb")
SET_UPS = [RECORDED, ("allkeys-lru", "4mb"), ("allkeys-lru", "16mb"), ("allkeys-lfu", "8mb")]
TOLERANCE = 0.02


def application(socket: Path) -> float:
    """A cache-aside client, and a few sessions that nothing refills. Returns the hit ratio once warm."""
    client, rng, started = Client(socket), random.Random(1), time.monotonic()
    weights = list(itertools.accumulate(rank**-SKEW for rank in range(1, KEYS + 1)))
    keys = rng.choices(range(KEYS), cum_weights=weights, k=RATE * (WARM_SECONDS + RECORDED_SECONDS + 3))
    outcomes = []
    for index, key in enumerate(keys):
        if index % 30 == 0:
            time.sleep(max(0.0, started + index / RATE - time.monotonic()))
            client.call("SET", f"session:{index // 30}", "s" * 200, "EX", "20")
            outcomes.append(client.call("GET", f"session:{index // 30 - rng.randrange(300)}") is not None)
        outcomes.append(client.call("GET", f"product:{key}") is not None)
        if not outcomes[-1]:
            client.call("SET", f"product:{key}", "v" * int(random.Random(key).lognormvariate(6.3, 0.7)), "EX", "600")
    warm = outcomes[len(outcomes) * (WARM_SECONDS + RECORDED_SECONDS // 2) * RATE // len(keys) :]
    return sum(warm) / len(warm)


def run_for_real(binary: str, folder: Path, policy: str, limit: str) -> float:
    folder.mkdir()
    with server(binary, folder, "--maxmemory", limit, "--maxmemory-policy", policy) as socket:
        return application(socket)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="redis-server")
    binary = parser.parse_args().binary
    with tempfile.TemporaryDirectory() as name, ProcessPoolExecutor(len(SET_UPS)) as pool:
        folder = Path(name)
        real = [pool.submit(run_for_real, binary, folder / f"{p}-{m}", p, m) for p, m in SET_UPS]
        url = f"unix://{folder / '-'.join(RECORDED) / 'server.sock'}"
        time.sleep(WARM_SECONDS - 3)
        evictlab("record", url, folder / "short.evl", "--duration", "2s")
        evictlab("record", url, folder / "live.evl", "--duration", f"{RECORDED_SECONDS}s")

        holds = True
        print("| Policy | maxmemory | Predicted | Real | Error |\n|---|---|---|---|---|")
        for (policy, limit), future in zip(SET_UPS, real):
            (run,) = compare(folder / "live.evl", "--policy", policy, "--maxmemory", limit)
            predicted, measured = run["recording"]["settled_hit_ratio"], future.result()
            holds &= predicted is not None and abs(predicted - measured) <= TOLERANCE
            error = "too short" if predicted is None else f"{100 * (predicted - measured):+.2f}"
            print(f"| {policy} | {limit} | {predicted or run['hit_ratio']:.2%} | {measured:.2%} | {error} |")
        (short,) = compare(folder / "short.evl", "--maxmemory", "16mb")
        admits = short["recording"]["settled_hit_ratio"] is None
        print(f"From a 2 s recording, 16mb is {'too short to know' if admits else 'WRONGLY given a figure'}.")
    return 0 if holds and admits else 1


if __name__ == "__main__":
    sys.exit(main())
