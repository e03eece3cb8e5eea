"""Runs camelot on pinned nodes beside real competing load, and checks every result's bits."""

import hashlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from settings import BENCH, REPOSITORY

CAMELOT = os.environ["CAMELOT"]
NEAR, DELAYED, THROTTLED = "h1.test", "h2.test", "h3.test"


@dataclass(frozen=True)
class Job:
    model: str  # in examples/ or bench/models/
    size: str
    steps: int
    result: str
    flags: tuple[str, ...] = ()

    @property
    def command(self) -> list[str]:
        places = [REPOSITORY / "examples", BENCH / "models"]
        source = next(p for p in (f / f"{self.model}.cpt" for f in places) if p.exists())
        run = [CAMELOT, "run", str(source), "-q", "--size", self.size, "--steps", str(self.steps)]
        return [*run, *self.flags, "--save", f"{self.result}=out.npy", "--report", "report.json"]


@dataclass(frozen=True)
class Run:
    report: dict[str, Any]
    began: float  # by time.monotonic

    @property
    def seconds(self) -> float:
        return float(self.report["seconds"]["stepping"])

    def events(self, *kinds: str) -> list[dict[str, Any]]:
        return [event for event in self.report["events"] if event["kind"] in kinds]

    @property
    def moves(self) -> list[dict[str, Any]]:
        return self.events("rebalance", "grow", "shrink")


def grid(*hosts: str | None, transport: str = "mpi") -> list[str]:
    """The flags for nodes a, b and so on, on these hosts and on CPUs 0, 1 and so on."""
    tables = (
        f"[[node]]\nname = '{'abcd'[cpu]}'\ncpus = [{cpu}]\n"
        + (f"host = '{host}'\n" if host else "")
        for cpu, host in enumerate(hosts)
    )
    path = Path(f"{'-'.join(host or 'here' for host in hosts)}.toml")
    path.write_text("".join(tables))
    return ["--grid", str(path), "--transport", transport]


def report_of(*words: str) -> dict[str, Any]:
    """Of a command of camelot's whose result is not checked."""
    subprocess.run([CAMELOT, *words, "--report", "report.json"], check=True, capture_output=True)
    return dict(json.loads(Path("report.json").read_text()))


def digest() -> str:
    return hashlib.sha256(Path("out.npy").read_bytes()).hexdigest()


@cache
def one_thread(job: Job) -> tuple[str, float]:
    """The digest of the result, and the seconds that it took."""
    subprocess.run([*job.command, "--threads", "1"], check=True)
    return digest(), json.loads(Path("report.json").read_text())["seconds"]["stepping"]


def run(job: Job, flags: Sequence[str], meanwhile: Callable[[], None] = lambda: None) -> Run:
    expected, began = one_thread(job)[0], time.monotonic()
    with subprocess.Popen([*job.command, *flags], stderr=subprocess.PIPE, text=True) as process:
        meanwhile()
        said = process.communicate()[1]
    if process.returncode or digest() != expected:
        raise SystemExit(f"{job} with {flags} failed, or gave other bits than one thread:\n{said}")
    return Run(json.loads(Path("report.json").read_text()), began)


@contextmanager
def busy_loops(count: int) -> Iterator[Callable[[bool], None]]:
    """Rivals on CPU 1, which compute while the function that is yielded has been given True."""
    loop = ["taskset", "-c", "1", "sh", "-c", "while :; do :; done"]
    loops = [subprocess.Popen(loop) for _ in range(count)]

    def switch(is_on: bool) -> None:
        for each in loops:
            each.send_signal(signal.SIGCONT if is_on else signal.SIGSTOP)

    switch(False)
    try:
        yield switch
    finally:
        for each in loops:
            each.kill()
            each.wait()


def relay_seconds() -> float:
    """The CPU time that the relays of the delayed link have had."""
    ids = subprocess.run(["pgrep", "wirefilter|vde_switch"], capture_output=True, text=True).stdout
    return (
        sum(int(Path(f"/proc/{id}/schedstat").read_text().split()[0]) for id in ids.split()) / 1e9
    )
