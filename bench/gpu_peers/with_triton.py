"""A kernel for each step, on blocks of a few rows."""

# Triton reads a kernel's annotations, and takes only its own.
# ruff: noqa: ANN001, ANN201
# mypy: allow-untyped-defs, allow-incomplete-defs

from collections.abc import Callable

import torch
import triton
import triton.language as tl

from gpu_peers import Run
from workloads import Layers

ROWS, COLUMNS = tl.constexpr(8), tl.constexpr(256)


@triton.jit
def place():
    x = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    return x, tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]


@triton.jit
def at(cells, x, y, width, height):
    return tl.load(cells + y * width + x, (x >= 0) & (x < width) & (y >= 0) & (y < height), 0)


@triton.jit
def put(cells, x, y, width, height, values):
    tl.store(cells + y * width + x, values, (x < width) & (y < height))


@triton.jit
def cross(cells, x, y, width, height):
    total = at(cells, x, y - 1, width, height) + at(cells, x - 1, y, width, height)
    return total + at(cells, x + 1, y, width, height) + at(cells, x, y + 1, width, height)


@triton.jit
def life(old, new, width, height, depth):
    x, y = place()
    around = cross(old, x, y, width, height)
    for dy in tl.static_range(-1, 2, 2):
        around += at(old, x - 1, y + dy, width, height) + at(old, x + 1, y + dy, width, height)
    put(new, x, y, width, height, ((around | at(old, x, y, width, height)) == 3).to(tl.uint8))


@triton.jit
def heat(old, new, width, height, depth):
    x, y = place()
    t = at(old, x, y, width, height)
    put(new, x, y, width, height, t + 0.2 * (cross(old, x, y, width, height) - 4 * t))


@triton.jit
def heat3d(old, new, width, height, depth):
    x, y = place()
    z, area = tl.program_id(2), width * height
    here = old + z * area
    t, around = at(here, x, y, width, height), cross(here, x, y, width, height)
    if z > 0:
        around += at(here - area, x, y, width, height)
    if z < depth - 1:
        around += at(here + area, x, y, width, height)
    put(new + z * area, x, y, width, height, t + 0.1 * (around - 6 * t))


@triton.jit
def gray_scott(old_u, old_v, new_u, new_v, width, height, depth):
    x, y = place()
    u, v = at(old_u, x, y, width, height), at(old_v, x, y, width, height)
    spread_u = cross(old_u, x, y, width, height) - 4 * u
    spread_v = cross(old_v, x, y, width, height) - 4 * v
    put(new_u, x, y, width, height, u + 0.16 * spread_u - u * v * v + 0.055 * (1 - u))
    put(new_v, x, y, width, height, v + 0.08 * spread_v + u * v * v - (0.055 + 0.062) * v)


MODELS = {"life": life, "heat": heat, "heat3d": heat3d, "gray_scott": gray_scott}


def prepare(model: str, inputs: Layers, steps: int) -> Run:
    # Without a GPU, TRITON_INTERPRET=1 runs the kernels on the processor.
    device = "cuda" if torch.cuda.is_available() else "cpu"
    first = [torch.tensor(cells, device=device) for cells in inputs.values()]
    copies = [first, [torch.empty_like(cells) for cells in first]]
    depth, height, width = (1, *first[0].shape)[-3:]
    blocks = (triton.cdiv(width, COLUMNS.value), triton.cdiv(height, ROWS.value), depth)

    def run() -> Callable[[], Layers]:
        for step in range(steps):
            MODELS[model][blocks](*copies[step % 2], *copies[1 - step % 2], width, height, depth)
        last = copies[steps % 2]
        last[0].view(-1)[0].item()
        return lambda: {name: cells.cpu().numpy() for name, cells in zip(inputs, last)}

    return run
