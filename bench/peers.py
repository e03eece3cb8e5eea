"""Each peer runs one workload and returns (seconds spent stepping, resulting grid).

Compilation, loading and saving are outside the time. Cells beyond the edge read 0.
A peer returns None for a workload that it cannot express.
"""

import ctypes
import tempfile
from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np

import gcc
from settings import BENCH, Settings
from timing import wall
from workloads import Workload

Result = tuple[float, np.ndarray | None] | None
Term = Any  # a symbolic expression of Halide or Devito


def padded(work: Workload) -> np.ndarray:
    return np.stack([np.pad(layer, 1) for layer in work.inputs().values()])


def inner(grid: np.ndarray) -> np.ndarray:
    return grid[(slice(1, -1),) * grid.ndim]


def alternate(step: Callable, start: np.ndarray, calls: int) -> tuple[float, np.ndarray]:
    """Time `calls` of step(source, target, index) on two buffers; keep the last layer."""
    a, b = start.copy(), start.copy()
    step(a, b, 0)
    began = perf_counter()
    for index in range(calls):
        step(a, b, index)
        a, b = b, a
    return perf_counter() - began, a[-1]


def c(work: Workload, settings: Settings) -> tuple[float, np.ndarray]:
    kernel = getattr(gcc.load(BENCH / "native.c", "-ffast-math", settings.vectors), work.model)
    nx, ny, nz = (*work.shape[::-1], 1)[:3]
    start = padded(work)
    if work.model == "landslide":
        kernel.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_long] * 3
        z, h = start[0] - start[1], start[1]
        began = perf_counter()
        kernel(z.ctypes.data, h.ctypes.data, nx, ny, work.steps)
        return perf_counter() - began, inner(h)
    kernel.argtypes = [ctypes.c_void_p] * 2 + [ctypes.c_long] * 4
    seconds, grid = alternate(
        lambda a, b, i: kernel(a.ctypes.data, b.ctypes.data, nx, ny, nz, i), start, work.steps
    )
    return seconds, inner(grid)


def cross(g: Callable[[int, int], Term]) -> Term:
    return g(0, -1) + g(-1, 0) + g(1, 0) + g(0, 1)


def diffusion(model: str, layers: list[Callable], f32: Callable) -> list:
    """The smooth models over symbolic layers, each a function of an offset."""
    if model == "heat3d":
        (t,) = layers
        around = t(0, 0, -1) + cross(lambda x, y: t(x, y, 0)) + t(0, 0, 1)
        return [t(0, 0, 0) + f32(0.1) * (around - 6 * t(0, 0, 0))]
    if model == "heat":
        (t,) = layers
        return [t(0, 0) + f32(0.2) * (cross(t) - 4 * t(0, 0))]
    u, v = (layer(0, 0) for layer in layers)
    return [
        u + f32(0.16) * (cross(layers[0]) - 4 * u) - u * v * v + f32(0.055) * (1 - u),
        v + f32(0.08) * (cross(layers[1]) - 4 * v) + u * v * v - f32(0.117) * v,
    ]


def devito(work: Workload, settings: Settings) -> Result:
    if work.model not in ("heat", "heat3d", "gray_scott"):
        return None
    import devito as dv

    dv.configuration["language"] = "openmp"
    dv.configuration["log-level"] = "ERROR"
    grid = dv.Grid(shape=work.shape, dtype=np.float32)
    inputs = work.inputs()
    fields = [dv.TimeFunction(name=f"q{k}", grid=grid, space_order=1) for k in inputs]

    def reader(field: dv.TimeFunction) -> Callable:
        axes = grid.dimensions
        return lambda *by: field[(grid.stepping_dim, *(a + d for a, d in zip(axes, by[::-1])))]

    rules = diffusion(work.model, [reader(f) for f in fields], float)
    operator = dv.Operator([dv.Eq(f.forward, rule) for f, rule in zip(fields, rules)])
    operator.apply(time_M=0)
    for field, layer in zip(fields, inputs.values()):
        field.data[0] = layer
    summary = operator.apply(time_M=work.steps - 1)
    return sum(part.time for part in summary.values()), np.array(fields[-1].data[work.steps % 2])


def halide(work: Workload, settings: Settings) -> Result:
    """The best of a few hand-written schedules, some of which fuse several steps a sweep."""
    if work.model not in ("life", "heat", "heat3d", "gray_scott"):
        return None
    runs = (halide_fused(work, settings.threads, fused) for fused in (1, 4, 8))
    return min(runs, key=lambda run: run[0])


def halide_fused(work: Workload, threads: int, fused: int) -> tuple[float, np.ndarray]:
    import halide as hl

    kind, lanes = (hl.UInt(8), 64) if work.model == "life" else (hl.Float(32), 16)
    axes = [hl.Var(name) for name in "xyz"[: len(work.shape)]]
    margins = [lanes, fused, fused][: len(axes)]
    padding = [(margin, margin) for margin in margins[::-1]]
    start = np.stack([np.pad(layer, padding) for layer in work.inputs().values()])
    inside = hl.Expr(True)
    for axis, extent in zip(axes, work.shape[::-1]):
        inside = inside & (axis >= 0) & (axis < extent)

    def reader(func: hl.Func | hl.ImageParam, shift: list[int], part: int | None) -> Callable:
        def at(*by: int) -> hl.Expr:
            value = func[[axis + d + s for axis, d, s in zip(axes, by, shift)]]
            return value if part is None else value[part]

        return at

    sources = [hl.ImageParam(kind, len(axes)) for _ in start]
    layers = [reader(source, margins, None) for source in sources]
    stages = []
    for remaining in reversed(range(fused)):
        if work.model == "life":
            (g,) = layers
            around = cross(g) + g(-1, -1) + g(1, -1) + g(-1, 1) + g(1, 1)
            values = [hl.cast(kind, (around | g(0, 0)) == 3)]
        else:
            values = diffusion(work.model, layers, hl.f32)
        if remaining:
            values = [hl.select(inside, value, hl.cast(kind, 0)) for value in values]
        stages.append(hl.Func())
        stages[-1][axes] = tuple(values) if len(values) > 1 else values[0]
        parts = range(len(values)) if len(values) > 1 else [None]
        layers = [reader(stages[-1], [0, 0, 0], part) for part in parts]

    strip, row, out = hl.Var(), hl.Var(), stages[-1]
    rows = -(-work.shape[0] // threads)
    out.split(axes[-1], strip, row, rows).parallel(strip).vectorize(axes[0], lanes)
    for stage in stages[:-1]:
        stage.store_at(out, strip).compute_at(out, row).vectorize(axes[0], lanes)
    sweep = out.compile_to_callable(sources)
    core = tuple(slice(margin, -margin) for margin in margins[::-1])
    seconds, grid = alternate(
        lambda a, b, _: sweep(*a, *(layer[core] for layer in b)), start, work.steps // fused
    )
    return seconds, grid[core]


def numba(work: Workload, settings: Settings) -> Result:
    if work.model not in ("life", "heat"):
        return None
    from numba import njit, prange

    @njit(parallel=True, fastmath=True)
    def life(a: np.ndarray, b: np.ndarray) -> None:
        for y in prange(a.shape[0] - 2):
            up, row, down, out = a[y], a[y + 1], a[y + 2], b[y + 1]
            for x in range(a.shape[1] - 2):
                corners = up[x] + up[x + 2] + down[x] + down[x + 2]
                around = np.uint8(corners + up[x + 1] + row[x] + row[x + 2] + down[x + 1])
                out[x + 1] = (around | row[x + 1]) == 3

    @njit(parallel=True, fastmath=True)
    def heat(a: np.ndarray, b: np.ndarray) -> None:
        for y in prange(a.shape[0] - 2):
            up, row, down, out = a[y], a[y + 1], a[y + 2], b[y + 1]
            for x in range(a.shape[1] - 2):
                around = up[x + 1] + row[x] + row[x + 2] + down[x + 1]
                out[x + 1] = row[x + 1] + np.float32(0.2) * (around - np.float32(4) * row[x + 1])

    kernel = life if work.model == "life" else heat
    seconds, grid = alternate(lambda a, b, _: kernel(a[0], b[0]), padded(work), work.steps)
    return seconds, inner(grid)


def golly(work: Workload, settings: Settings) -> Result:
    """QuickLife on an unbounded plane, its fastest setting, so the result is not compared."""
    if work.model != "life":
        return None
    rows = np.where(work.inputs()["alive"], ord("o"), ord("b")).astype(np.uint8)
    with tempfile.NamedTemporaryFile(suffix=".rle") as soup:
        soup.write(b"x = %d, y = %d, rule = B3/S23\n" % work.shape[::-1])
        soup.write(b"$\n".join(row.tobytes() for row in rows) + b"!\n")
        soup.flush()
        run = ["bgolly", "-q", "-q", "-a", "QuickLife", soup.name]
        loading = wall([*run[:-1], "-m", "1", soup.name])
        steps = str(work.steps)
        return wall([*run[:-1], "-m", steps, "-i", steps, soup.name]) - loading, None


PEERS = {engine.__name__: engine for engine in (c, halide, devito, numba, golly)}
