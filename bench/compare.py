"""Time camelot beside its peers and print million cell updates a second, best of --repeat."""

import argparse
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import cranelift_suite
import overhead_suite
import peer_suite
import real_suite
import real_workloads
import spelling_suite
import steering_suite
import wider_suite
from peers import PEERS
from ratios import CAP, against_fastest_peer, capped_mean, slowest_to_fastest
from settings import REPOSITORY, Settings
from workloads import WORKLOADS, Skipped, Workload

Rates = dict[str, float]


def listed(rates: Rates) -> str:
    return "  ".join(f"{engine} {rate:6.0f}" for engine, rate in rates.items())


def beside_transcribed(rates: Rates) -> Rates:
    return {name: rates[name] for name in (*real_suite.TRANSCRIBED, "camelot") if name in rates}


@dataclass(frozen=True)
class Suite:
    workloads: Sequence[Workload]
    measure: Callable[[Workload, Settings], Rates]
    meaning: str  # of the ratio
    ratio: Callable[[Rates], float] = against_fastest_peer
    groups: dict[str, Sequence[str]] = field(
        default_factory=dict
    )  # models with a mean of their own
    peers: Sequence[str] = ()  # those that --peers chooses among

    def row(self, rates: Rates) -> str:
        return f"{self.ratio(rates):7.2f}x   {listed(rates)}"

    def sum_up(self, measured: dict[Workload, Rates]) -> None:
        self.print_means(self.meaning, measured)

    def print_means(self, meaning: str, measured: dict[Workload, Rates]) -> None:
        everything = [work.model for work in measured]
        groups = {f"  {title}": models for title, models in self.groups.items()}
        for title, models in {meaning: everything, **groups}.items():
            ratios = {
                w.name: self.ratio(rates) for w, rates in measured.items() if w.model in models
            }
            if ratios:
                worst = min(ratios, key=ratios.__getitem__)
                capped = f" (each counted up to {CAP})" if max(ratios.values()) > CAP else ""
                mean = f"geometric mean {capped_mean(ratios.values()):.2f}{capped}"
                print(f"{title}: {mean}, worst {ratios[worst]:.2f} ({worst})")


class Real(Suite):
    """It has a second ratio, against the transcribed C alone."""

    def row(self, rates: Rates) -> str:
        if "c" not in rates:
            return super().row(rates)
        second = self.ratio(beside_transcribed(rates))
        return f"{self.ratio(rates):7.2f}x {second:7.2f}x of c   {listed(rates)}"

    def sum_up(self, measured: dict[Workload, Rates]) -> None:
        super().sum_up(measured)
        alone = {w: beside_transcribed(rates) for w, rates in measured.items() if "c" in rates}
        self.print_means("against the transcribed C", alone)


class Costs(Suite):
    """Its figures are times, which have no ratio and no mean."""

    def row(self, rates: Rates) -> str:
        return overhead_suite.row(rates)

    def sum_up(self, measured: dict[Workload, Rates]) -> None:
        print(self.meaning)


SUITES = {
    "peers": Suite(WORKLOADS, peer_suite.measure, "against the fastest peer", peers=[*PEERS]),
    "real": Real(
        real_workloads.WORKLOADS,
        real_suite.measure,
        "against the fastest peer",
        groups={"dense with an adaptive step": real_workloads.DENSE_ADAPTIVE},
        peers=real_suite.PEERS,
    ),
    "overhead": Costs(
        overhead_suite.WORKLOADS,
        overhead_suite.measure,
        "the cost of a step with a reduction and steering, besides its cells",
    ),
    "cranelift": Suite(
        cranelift_suite.WORKLOADS, cranelift_suite.measure, "against rustc", cranelift_suite.ratio
    ),
    "wider": Suite(wider_suite.WORKLOADS, wider_suite.measure, "against plain C"),
    "steering": Suite(steering_suite.WORKLOADS, steering_suite.measure, "against the plain run"),
    "spellings": Suite(
        spelling_suite.WORKLOADS, spelling_suite.measure, "slowest/fastest", slowest_to_fastest
    ),
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_command_line() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/compare", description=__doc__)
    add = parser.add_argument
    add("only", nargs="*", help="names, prefixes or patterns: heat-512, wave, '*-torus'")
    add("--suite", choices=SUITES, default="peers")
    add("--list", action="store_true", help="name the workloads and stop")
    add("--camelot", type=Path, help="the binary (default: build target/release/camelot)")
    add("--flags", default="", help="further flags for `camelot run`, in quotes")
    add("--vectors", choices=["avx2"], help="narrow camelot and the C, but no other peer")
    offers = (f"{','.join(s.peers)} in the {name} suite" for name, s in SUITES.items() if s.peers)
    add("--peers", help=f"some of {', or of '.join(offers)} (default: all)")
    add("--threads", type=positive, default=os.cpu_count())
    add("--repeat", type=positive, default=3)
    add("--json", type=Path, metavar="FILE", help="save the rates, for bench/chart")
    add("--keep", type=Path, metavar="DIR", help="leave the real suite's inputs and commands there")
    # argparse would take the value in `--flags --x` for an option.
    words = iter(sys.argv[1:])
    options = parser.parse_intermixed_args(
        [f"{word}={next(words, '')}" if word == "--flags" else word for word in words]
    )
    known = SUITES[options.suite].peers or [*PEERS]
    options.peers = tuple(known if options.peers is None else options.peers.split(","))
    if unknown := {*options.peers} - {*known}:
        parser.error(f"no such peer: {', '.join(sorted(unknown))}; there are {', '.join(known)}")
    if options.camelot and not options.camelot.is_file():
        parser.error(f"no such file: {options.camelot}")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"no such folder: {options.json.parent}")
    if options.keep and options.suite != "real":
        parser.error("--keep is for the real suite")
    if options.keep and options.keep.exists() and not options.keep.is_dir():
        parser.error(f"not a folder: {options.keep}")
    workloads = SUITES[options.suite].workloads
    chosen: set[Workload] = set()
    for pattern in options.only or ["*"]:
        if not (found := matching(workloads, pattern)):
            parser.error(f"no workload {pattern} in the {options.suite} suite; see --list")
        chosen.update(found)
    options.workloads = [work for work in workloads if work in chosen]
    return options


def matching(workloads: Sequence[Workload], pattern: str) -> list[Workload]:
    """Whole parts of a name win, so that wave-100 leaves out wave-1000."""
    whole = [work for work in workloads if fnmatch(f"{work.name}-", f"{pattern}-*")]
    return whole or [work for work in workloads if work.name.startswith(pattern)]


def build_camelot() -> Path:
    build = ["cargo", "build", "--release", "--bin", "camelot", "--target-dir", "target"]
    subprocess.run(build, cwd=REPOSITORY, check=True)
    return REPOSITORY / "target/release/camelot"


def compare(options: argparse.Namespace) -> None:
    for variable in ("OMP_NUM_THREADS", "HL_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ[variable] = str(options.threads)
    settings = Settings(
        camelot=options.camelot.absolute() if options.camelot else build_camelot(),
        flags=tuple(shlex.split(options.flags)),
        vectors=options.vectors,
        threads=options.threads,
        repeat=options.repeat,
        peers=options.peers,
        keep=options.keep and options.keep.absolute(),
    )
    suite = SUITES[options.suite]
    width = max(len(work.name) for work in options.workloads)
    measured = {}
    for work in options.workloads:
        print(f"{work.name:{width}}", end="  ", flush=True)
        try:
            measured[work] = measure(suite, work, settings)
        except Skipped as reason:
            print(f"skipped: {reason}")
            continue
        print(suite.row(measured[work]), flush=True)
        if options.json:  # after each workload, so that an interrupt loses none
            asked = {key: vars(options)[key] for key in ("suite", "threads", "vectors", "flags")}
            rates = {work.name: each for work, each in measured.items()}
            options.json.write_text(json.dumps(asked | {"rates": rates}, indent=2) + "\n")
    suite.sum_up(measured)


def measure(suite: Suite, work: Workload, settings: Settings) -> Rates:
    if work.data and not work.data.exists():
        raise Skipped(f"no data in {work.data}")
    rates = suite.measure(work, settings)
    if len(rates) < 2:
        raise Skipped("none of these peers can express it")
    return rates


def main() -> None:
    options = parse_command_line()
    if options.list:
        print(*(work.name for work in options.workloads), sep="\n")
        return
    try:
        compare(options)
    except subprocess.CalledProcessError as error:
        sys.exit(f"failed with status {error.returncode}: {shlex.join(map(str, error.cmd))}")


if __name__ == "__main__":
    main()
