"""Time camelot on a GPU beside its peers, and print billion cell updates a second."""

import argparse
import dataclasses
import importlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import perf_counter

import numpy as np

import timing
from gpu_workloads import CELL_SIZE, WORKLOADS, GpuWorkload
from settings import REPOSITORY, Settings
from workloads import require_same

CHECKED_STEPS = 40


def run_peer(peer: str, work: GpuWorkload, repeat: int) -> tuple[float, np.ndarray] | None:
    """The seconds of its best run, and the result, if it has this workload."""
    module = importlib.import_module(f"gpu_peers.with_{peer}")
    if work.model not in module.MODELS:
        return None
    inputs, seconds = work.inputs(), []
    # The first run compiles.
    for _ in range(repeat + 1):
        run = module.prepare(work.model, inputs, work.steps)
        began = perf_counter()
        fetch = run()
        seconds.append(perf_counter() - began)
    return min(seconds[1:]), fetch()[work.result]


def in_own_process(peer: str, work: GpuWorkload, repeat: int) -> tuple[float, np.ndarray] | None:
    """A peer keeps the GPU's memory for as long as its process lives."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(run_peer, peer, work, repeat).result()


def on(device: str, settings: Settings) -> Settings:
    return dataclasses.replace(settings, flags=("--device", device, "--cell-size", str(CELL_SIZE)))


def compare(work: GpuWorkload, device: str, settings: Settings) -> None:
    small = tuple(min(length, 40 if len(work.shape) == 3 else 200) for length in work.shape)
    check = dataclasses.replace(work, shape=small, steps=min(work.steps, CHECKED_STEPS))
    on_cpu, on_gpu = [timing.camelot(check, on(it, settings))[1] for it in ("cpu", device)]
    require_same(f"{work.name}: the processor and the GPU", on_gpu, on_cpu)
    seconds, result = timing.camelot(work, on(device, settings), settings.repeat)
    own, rates = work.rate(seconds) / 1e3, {}
    for peer in settings.peers:
        if timed := in_own_process(peer, work, settings.repeat):
            error = np.linalg.norm(np.subtract(timed[1], result, dtype=np.float32))
            if not error <= work.tolerance * np.linalg.norm(result.astype(np.float32)):
                raise SystemExit(f"{work.name}: {peer} has another result")
            rates[peer] = work.rate(timed[0]) / 1e3
    line = f"{work.name:20} camelot {own:9.3f}" + "".join(
        f"  {k} {v:.3f}" for k, v in rates.items()
    )
    if rates:
        line += f"  {own / max(rates.values()):.2f}x the fastest peer"
    print(line + (f"  target {work.target}" if work.target else ""), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("bench/gpu", description=__doc__)
    parser.add_argument("only", nargs="*", help="models, such as life heat")
    parser.add_argument("--camelot", type=Path, default=REPOSITORY / "target/release/camelot")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--peers", default="jax,cupy,triton")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--side", type=int, help="the most cells along an axis")
    parser.add_argument("--steps", type=int)
    given = parser.parse_args()
    peers = tuple(filter(None, given.peers.split(",")))
    settings = Settings(given.camelot, (), None, 1, given.repeat, peers)
    for work in WORKLOADS:
        if work.model in (given.only or [work.model]):
            shape = tuple(min(length, given.side or length) for length in work.shape)
            sized = dataclasses.replace(work, shape=shape, steps=given.steps or work.steps)
            compare(sized, given.device, settings)


if __name__ == "__main__":
    main()
