#!/usr/bin/env python3
"""Speed and memory, side by side with libCacheSim. Prints the tables of docs/performance.md.

Needs the release binary, `scripts/build-plugins`, GNU time, and `pip install libcachesim==0.3.5`.
Times are CPU seconds, the best of several runs: the whole process for evictlab, the replay loop for the peer.
"""

import argparse
import csv
import importlib
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from lab import BINARY, ROOT, Client, Run, compare, evictlab, process, server

REQUESTS, KEYS, SIZES, REPEATS = 10_000_000, 2_000_000, (20_000, 200_000), 3
FORM_ROUNDS = 5
PEER_NAMES = {"lru": "LRU", "fifo": "FIFO", "sieve": "Sieve", "s3-fifo": "S3FIFO", "arc": "ARC"}
# On redis-8.8 these hold about as many keys as SIZES.
LIMITS = ("11mb", "100mb")


def usage(*arguments: object) -> tuple[float, float]:
    """CPU seconds and peak MiB of one run of the binary."""
    # A child's peak starts at its parent's size, so a small program stands between.
    command = ["time", "--format=%M", str(BINARY), *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        assert child.stderr
        peak_kib = child.stderr.read().split()[-1]
        _, status, used = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"evictlab {' '.join(map(str, arguments))} failed")
    return used.ru_utime + used.ru_stime, int(peak_kib) / 1024


def ours(*arguments: object) -> float:
    return min(usage("compare", *arguments)[0] for _ in range(REPEATS))


def peer(path: Path, policy: str, size: int) -> float:
    lcs = importlib.import_module("libcachesim")

    def once() -> float:
        params, kind = lcs.ReaderInitParam(ignore_obj_size=True), lcs.TraceType.ORACLE_GENERAL_TRACE
        if path.suffix == ".csv":
            params.has_header, params.has_header_set, params.delimiter = True, True, ","
            params.obj_id_is_num, params.obj_id_is_num_set = False, True
            params.time_field, params.obj_id_field, params.obj_size_field = 1, 3, 4
            kind = lcs.TraceType.CSV_TRACE
        reader = lcs.TraceReader(str(path), kind, params)
        # The peer's fastest table sizes; its default is up to three times slower.
        cache = getattr(lcs, PEER_NAMES[policy])(size, hashpower=16 if size < 100_000 else 20)
        started = time.process_time()
        cache.process_trace(reader)
        return time.process_time() - started

    return min(once() for _ in range(REPEATS))


def trace(folder: Path, name: str, requests: int = REQUESTS, keys: int = KEYS) -> Path:
    if not (folder / name).exists():
        evictlab(
            "generate", "zipf", folder / name, "--requests", requests, "--keys", keys, "--skew", 1, "--rate", 10_000
        )
    return folder / name


def row(case: str, own: float, theirs: float, requests: int = REQUESTS) -> float:
    print(f"| {case} | {requests / own / 1e6:.1f} | {requests / theirs / 1e6:.1f} | {theirs / own:.2f} |", flush=True)
    return theirs / own


def against_peer(folder: Path) -> None:
    binary, text = trace(folder, "zipf.oracleGeneral"), trace(folder, "zipf.csv")
    peers = {(policy, size): peer(binary, policy, size) for policy in PEER_NAMES for size in SIZES}
    print("| Case | evictlab, M requests/s | libCacheSim | Ratio |\n|---|---|---|---|")
    ratios = [row(f"{p}, {n:,} keys", ours(binary, "--policy", p, "--max-keys", n), t) for (p, n), t in peers.items()]
    print(f"| Geometric mean of those | | | {statistics.geometric_mean(ratios):.2f} |")
    sweep = ours(binary, "--policy", ",".join(PEER_NAMES), "--max-keys", ",".join(map(str, SIZES)))
    row("All ten as one sweep", sweep, sum(peers.values()), len(peers) * REQUESTS)
    for size, limit in zip(SIZES, LIMITS):
        own = ours(binary, "--policy", "allkeys-lru", "--maxmemory", limit)
        row(f"allkeys-lru on redis-8.8 at {limit}, beside the peer's LRU", own, peers["lru", size])
    for size in SIZES:
        row(
            f"CSV with text keys, lru, {size:,} keys",
            ours(text, "--policy", "lru", "--max-keys", size),
            peer(text, "lru", size),
        )


def forms(folder: Path, policies: tuple[str, ...] = tuple(PEER_NAMES)) -> None:
    path, ratios = trace(folder, "zipf.oracleGeneral"), []
    print("| Policy | dylib ÷ built in | wasm ÷ built in |\n|---|---|---|")
    for policy in policies:
        stem = policy.replace("2q", "twoqueue").replace("allkeys-", "").replace("-", "")
        library = "redis" if policy.startswith("allkeys-") and stem != "density" else "research"
        files = [ROOT / f"target/plugins/{library}_{stem}.{form}" for form in ("so", "wasm")]
        cases = [("--policy", form, "--max-keys", size) for form in [policy, *files] for size in SIZES]
        # The forms take turns, so that a slow spell of the machine hits them alike.
        rounds = [[usage("compare", path, *case)[0] for case in cases] for _ in range(FORM_ROUNDS)]
        best = [min(times) for times in zip(*rounds)]
        built_in, *plugins = (statistics.geometric_mean(pair) for pair in zip(best[::2], best[1::2]))
        ratios.append([seconds / built_in for seconds in plugins])
        print(f"| {policy} | {ratios[-1][0]:.2f} | {ratios[-1][1]:.2f} |", flush=True)
    print("| Geometric mean | {:.2f} | {:.2f} |".format(*map(statistics.geometric_mean, zip(*ratios))))


def other_forms(folder: Path) -> None:
    research = "clock lfu slru 2q lirs w-tinylfu gdsf lhd hyperbolic belady belady-size allkeys-density"
    forms(folder, (*research.split(), "allkeys-lru", "allkeys-lfu", "allkeys-random"))


def memory(folder: Path) -> None:
    for requests in (2_000_000, 20_000_000):
        path = trace(folder, f"{requests}.oracleGeneral", requests, 50_000)
        _, peak = usage("compare", path, "--policy", "allkeys-lru", "--maxmemory", "11mb")
        print(f"{requests:,} requests over 50,000 keys: {peak:.1f} MiB at the peak")


def recording(folder: Path) -> None:
    """redis-benchmark alone and while recorded, and then the same traffic as a MONITOR log."""
    with server("redis-server", folder) as socket:
        load = ["redis-benchmark", "-s", str(socket), "-t", "set,get", "-r", "200000", "-d", "100", "-P", "16", "-q"]

        def rate() -> float:
            started = time.monotonic()
            subprocess.run([*load, "-n", "1000000"], check=True, capture_output=True)
            return 2_000_000 / (time.monotonic() - started)

        alone = rate()
        recorder = subprocess.Popen(
            [BINARY, "record", f"unix://{socket}", folder / "r.evl", "--scan-rate", "0"],
            stderr=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        time.sleep(0.5)
        watched = rate()
        recorder.terminate()
        _, _, used = os.wait4(recorder.pid, 0)
        (run,) = compare(folder / "r.evl", "--set", "on-miss=recorded")
        print(f"redis-benchmark: {alone:,.0f} commands/s alone, {watched:,.0f} while recorded")
        print(f"Recorded {run['requests']:,} of 2,000,000 with {used.ru_utime + used.ru_stime:.2f} s of CPU")

        with (folder / "m.log").open("wb") as log:
            monitor = subprocess.Popen(["redis-cli", "-s", socket, "monitor"], stdout=log)
            subprocess.run([*load, "-n", "500000"], check=True, capture_output=True)
            time.sleep(3)
            monitor.terminate()
        seconds = ours(folder / "m.log", "--policy", "lru", "--max-keys", 1000, "--set", "on-miss=recorded")
        print(f"MONITOR log, parsed and replayed: {(folder / 'm.log').stat().st_size / seconds / 1e6:.0f} MB/s")

        client = Client(socket)
        client.call("FLUSHALL")
        for key in range(2000):
            client.call("SET", f"large:{key}", os.urandom(125_000).hex())
        client.call("SAVE")
        _, peak = usage("inspect", folder / "dump.rdb")
        print(f"RDB of {(folder / 'dump.rdb').stat().st_size >> 20} MiB with 2,000 keys: {peak:.1f} MiB at the peak")


def planning(folder: Path) -> None:
    path = trace(folder, "plan.evl", 3_000_000, 500_000)
    for policy in ("allkeys-lru", "allkeys-lfu"):
        plan = ["plan", path, "--policy", policy, "--target-hit-ratio", "80%"]
        limit = json.loads(evictlab(*plan, "--json"))["best"]["maxmemory"]
        replays = usage(*plan)[0] / ours(path, "--policy", policy, "--maxmemory", limit)
        print(f"A plan for {policy} takes the CPU of {replays:.1f} replays")


def application(folder: Path) -> None:
    path = folder / "application.evl"
    evictlab("generate", "ycsb-b", path, "--requests", 4_000_000, "--keys", 500_000, "--rate", 20_000, "--ttl", "60s")
    bare = [path, "--policy", "allkeys-lru", "--maxmemory", "30mb"]
    cases = [
        "on-miss=fill",
        "on-miss=mutex on-write=rw-lock ttl-jitter=10%",
        "on-miss=logical-expiry on-write=double-delete backend-concurrency=100 shards=6",
        "on-write=write-back shards=3 replicas=1 read-from=replicas fail-at=60s",
    ]
    plain = ours(*bare)
    for case in cases:
        settings = [f"--set={setting}" for setting in ["backend-latency=5ms", *case.split()]]
        print(f"{case}: {ours(*bare, *settings) / plain:.2f} times a bare replay", flush=True)


def two_cores(folder: Path) -> None:
    sweep = [trace(folder, "zipf.oracleGeneral"), "--policy", "allkeys-lru,allkeys-lfu,sieve,s3-fifo"]

    def wall(jobs: int) -> float:
        started = time.monotonic()
        usage("compare", *sweep, "--maxmemory", ",".join(LIMITS), "--jobs", jobs)
        return time.monotonic() - started

    one, two = map(min, zip(*((wall(1), wall(2)) for _ in range(REPEATS))))
    print(f"Eight runs take {one:.1f} s on one core and {two:.1f} s on two: {one / two:.2f} times as fast")


def sampling(folder: Path) -> None:
    """Simulation time is that of the sweep less that of reading the file, which a sample of almost nothing shows."""
    errors, path = [], folder / "large.oracleGeneral"
    sweep = [path, "--policy", "allkeys-lru,allkeys-lfu", "--maxmemory", "5%,25%", "--warmup", "20%"]

    def timed(*options: object) -> tuple[float, list[Run]]:
        before = os.times()
        runs = compare(*options)
        return sum(os.times()[2:4]) - sum(before[2:4]), runs

    for workload in ("zipf --skew 1", "scan --skew 0.8", "shift --skew 0.9"):
        name, *options = workload.split()
        evictlab("generate", name, path, *options, "--requests", 100_000_000, "--keys", 10_000_000, "--rate", 20_000)
        limits = ",".join(sorted({str(run["maxmemory"]) for run in compare(*sweep, "--sample", "1%")}, key=int))
        sized = [*sweep[:3], "--maxmemory", limits]
        (whole_time, whole), (sample_time, sampled) = timed(*sized), timed(*sized, "--sample", "1%")
        reading = ours(*sized, "--sample", "0.002%")
        for exact, run in zip(whole, sampled):
            errors.append(100 * abs(run["hit_ratio"] - exact["hit_ratio"]))
            stated = 100 * run["sample"]["hit_ratio_error"]
            print(f"{workload}, {run['policy']}: {exact['hit_ratio']:.2%}, off by {errors[-1]:.2f} (± {stated:.2f})")
        share = (whole_time - reading) / max(sample_time - reading, 0.01)
        print(
            f"{whole_time:.1f} s against {sample_time:.2f} s, {reading:.2f} s of it reading: 1/{share:.0f}", flush=True
        )
    print(f"Mean error {statistics.fmean(errors):.2f} points, worst {max(errors):.2f}")


def billion(folder: Path) -> None:
    """The trace comes through a pipe, from a generator on the other core."""
    for tenths in (1, 10):
        pipe, requests = folder / f"{tenths}.csv", tenths * 100_000_000
        os.mkfifo(pipe)
        shape = ["--requests", requests, "--keys", requests * 14 // 100, "--skew", 0.9, "--rate", 100_000]
        with process("sh", "-c", f'exec "$@" > {pipe}', "sh", BINARY, "generate", "zipf", "-", *shape):
            sweep = ["--policy", "allkeys-lru", "--maxmemory", f"{tenths * 1000}mb", "--out", folder / "result.csv"]
            seconds, peak = usage("compare", pipe, *sweep)
        (run,) = csv.DictReader((folder / "result.csv").read_text().splitlines())
        keys = f"{int(run['misses_by_cause.never_stored']):,} keys, {int(run['keys']):,} of them held"
        print(f"{requests:,} requests over {keys}: {seconds / requests * 1e9:.0f} ns each, {peak:,.0f} MiB", flush=True)


PARTS: dict[str, Callable[[Path], None]] = {
    "peer": against_peer,
    "forms": forms,
    "other-forms": other_forms,
    "memory": memory,
    "recording": recording,
    "planning": planning,
    "application": application,
    "two-cores": two_cores,
    "sampling": sampling,
    "billion": billion,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parts, scratch = parser.parse_args().parts, Path(tempfile.mkdtemp())
    try:
        for part in parts:
            PARTS[part](scratch)
            print()
    finally:
        shutil.rmtree(scratch)
