#!/usr/bin/env python3
"""Starts a private one-node Slurm, submits a study to it, and checks that the merged parts equal a single run.

Needs Debian's slurmctld, slurmd, slurm-client and munge. Its daemons listen on loopback ports, and end with it.
"""

import getpass
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lab import BINARY, evictlab, free_port, process, wait_until

STUDY = """outputs = ["r.json"]
[[workload]]
trace = "t.evl"
[[sweep]]
policy = ["allkeys-lru", "allkeys-lfu"]
maxmemory = ["2mb", "3mb", "4mb"]
"""
# A job script that does not quote this name fails, or leaves a file called "ran".
AWKWARD_NAME = "it's $(touch ran) `touch ran` 100%; a folder"


def output(*command: object) -> str:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False).stdout.strip()


@contextmanager
def slurm(folder: Path) -> Iterator[None]:
    user, munge = getpass.getuser(), folder / "munge.socket"
    (folder / "munge.key").touch(0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    controller_port = free_port()
    node_port = next(port for port in iter(free_port, None) if port != controller_port)
    settings = {
        "ClusterName": "evictlab",
        "SlurmctldHost": f"{socket.gethostname().split('.')[0]}(127.0.0.1)",
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "SlurmctldPort": controller_port,
        "SlurmdPort": node_port,
        "SlurmUser": user,
        "SlurmdUser": user,
        "AuthInfo": f"socket={munge}",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool",
        "SlurmctldPidFile": folder / "slurmctld.pid",
        "SlurmdPidFile": folder / "slurmd.pid",
        "SlurmctldLogFile": folder / "slurmctld.log",
        "SlurmdLogFile": folder / "slurmd.log",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
        "SlurmdParameters": "config_overrides",
        "MailProg": "/bin/true",
        "NodeName": "node NodeAddr=127.0.0.1 NodeHostname=localhost CPUs=2",
        "PartitionName": "main Nodes=node Default=YES State=UP",
    }
    (folder / "slurm.conf").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    os.environ |= {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": f"{os.environ['PATH']}:/usr/sbin"}
    with ExitStack() as stack:
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        stack.enter_context(process("munged", "--foreground", "--force", f"--socket={munge}", *files))
        wait_until(munge.exists)
        stack.enter_context(process("slurmctld", "-D"))
        stack.enter_context(process("slurmd", "-D", "-N", "node"))
        wait_until(lambda: output("sinfo", "--noheader", "--format=%t") == "idle", 60)
        yield


def main() -> int:
    with tempfile.TemporaryDirectory() as name, slurm(Path(name)):
        folder = Path(name) / AWKWARD_NAME
        folder.mkdir()
        study = folder / "my study.toml"
        study.write_text(STUDY)
        evictlab("generate", "zipf", folder / "t.evl", "--requests", 100_000)
        evictlab("run", study, "--out", folder / "single.json")
        program = shutil.copy(BINARY, folder / "evict lab")

        def submit(*options: str) -> list[str]:
            return subprocess.check_output(
                [program, "run", study.name, "--slurm", *options], cwd=folder, text=True
            ).split()

        def finish() -> None:
            wait_until(lambda: not subprocess.check_output(["squeue", "--noheader"]), 120)

        submit()
        finish()
        is_equal = (folder / "r.json").read_bytes() == (folder / "single.json").read_bytes()
        print(f"The merge of three jobs equals the single run: {is_equal}")

        array, merge = submit("--sbatch=--hold")
        output("scancel", f"{array}_2")
        output("scontrol", "release", f"{array},{merge}")
        finish()
        parts = sorted(path.name for path in (folder / "my study.runs").glob("part-*.json"))
        is_named = "part-2-of-3.json" in (folder / "my study.runs/merge.log").read_text()
        print(f"With the second job killed, these are left: {parts}; the merge names the missing one: {is_named}")
        is_quoted = not list(Path(name).rglob("ran"))
    return 0 if is_equal and is_named and is_quoted and len(parts) == 2 else 1


if __name__ == "__main__":
    sys.exit(main())
