"""Runs the C of a real model. real/peer.h is the other side of this interface."""

import ctypes
from ctypes import CFUNCTYPE, c_char_p, c_double, c_int, c_void_p
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

import gcc
from settings import BENCH
from workloads import Layers

Input = CFUNCTYPE(c_void_p, c_char_p)
Output = CFUNCTYPE(c_void_p, c_char_p, c_int)
Parameter = CFUNCTYPE(c_double, c_char_p)
Figure = CFUNCTYPE(None, c_char_p, c_double)


class Job(ctypes.Structure):
    _fields_ = [
        *((name, c_int) for name in ("nx", "ny", "nz", "steps", "threads")),
        ("cell_size", c_double),
        ("input", Input),
        ("output", Output),
        ("parameter", Parameter),
        ("figure", Figure),
    ]


@dataclass(frozen=True)
class State:
    """Where every engine starts."""

    shape: tuple[int, ...]
    cell_size: float
    layers: Layers  # those that are loaded; the others start at 0 or come from `init`
    parameters: dict[str, float]


@dataclass
class Outcome:
    seconds: float = 0
    layers: Layers = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)  # parameters and last records


def run(source: Path, state: State, steps: int, vectors: str | None, threads: int) -> Outcome:
    outcome = Outcome()

    def output(substate: bytes, size: int) -> int:
        cells = outcome.layers[substate.decode()] = np.empty(state.shape, f"f{size}")
        return cells.ctypes.data

    job = Job(
        *(*state.shape[::-1], 1)[:3],
        steps,
        threads,
        state.cell_size,
        Input(lambda name: state.layers[name.decode()].ctypes.data),
        Output(output),
        Parameter(lambda name: state.parameters[name.decode()]),
        Figure(lambda name, value: outcome.figures.update({name.decode(): value})),
    )
    library = gcc.load(source, "-ffast-math", vectors, f"-I{BENCH / 'real'}")
    library.run.restype = c_double
    outcome.seconds = library.run(ctypes.byref(job))
    return outcome
