"""What rasters that change, gauges and aligning cost, each beside the same job without them."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import netCDF4
import numpy as np

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
SIDE = 1000
WEST, NORTH, CELL = 500_000, 4_180_000, 10
REPEATS = 3


def measure(command: str) -> float:
    """The seconds from start to exit."""
    began = time.monotonic()
    subprocess.run(shlex.split(command), check=True)
    return time.monotonic() - began


def megabytes(command: str) -> float:
    """The most that it holds. The kernel's own count would start from this process's."""
    process, most = subprocess.Popen(shlex.split(command)), 0
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text()
        most = max([most, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
        time.sleep(0.005)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return most / 1024


def compare(title: str, command: str, reference: str) -> None:
    rounds = [(measure(command), measure(reference)) for _ in range(REPEATS)]
    own, other = map(min, zip(*rounds))
    print(f"{title}: {own:.2f} s against {other:.2f} s, {own / other:.3f} times", flush=True)


def write_stack(name: str, frames: int, seconds: float, is_in_degrees: bool) -> None:
    """Rain that differs in every cell and frame, on the grid or on coarser cells in degrees."""
    centres = (np.arange(SIDE) + 0.5) * CELL
    axes = [("y", NORTH - centres, "m"), ("x", WEST + centres, "m")]
    if is_in_degrees:
        axes = [
            ("lat", np.linspace(37.6, 37.85, 100), "degrees_north"),
            ("lon", np.linspace(14.9, 15.2, 100), "degrees_east"),
        ]
    times = ("time", np.arange(frames) * float(seconds), "seconds since 2024-01-01")
    with netCDF4.Dataset(name, "w") as file:
        for (axis, values, unit), letter in zip([times, *axes], "TYX"):
            file.createDimension(axis, len(values))
            coordinate = file.createVariable(axis, "f8", (axis,))
            coordinate[:], coordinate.units, coordinate.axis = values, unit, letter
        shape, is_long = [len(axis[1]) for axis in axes], frames > 100
        rain = file.createVariable(
            "rain", "f4", tuple(file.dimensions), chunksizes=[1, *shape], zlib=is_long, complevel=1
        )
        noise = np.random.default_rng(1).random(shape, np.float32) * (not is_long)
        for frame in range(frames):
            rain[frame] = 40 + frame % 7 + noise


def write_terrain(name: str, side: int, corners: str, system: int) -> None:
    down, across = np.mgrid[:side, :side].astype(np.float32) * (SIDE / side)
    (20 * np.sin(across / 37) * np.cos(down / 51) + across / 5).astype("<f4").tofile("z.bil")
    Path("z.hdr").write_text(
        f"nrows {side}\nncols {side}\nnbits 32\npixeltype float\nbyteorder I\n"
    )
    measure(f"gdal_translate -q -a_srs EPSG:{system} -a_ullr {corners} z.bil {name}")


def main(camelot: str) -> None:
    corners = f"{WEST} {NORTH} {WEST + SIDE * CELL} {NORTH - SIDE * CELL}"
    write_terrain("dem.tif", SIDE, corners, 32633)
    write_stack("same.nc", 16, 50, is_in_degrees=False)
    write_stack("degrees.nc", 16, 50, is_in_degrees=True)
    places = np.random.default_rng(2).random((100, 2)) * SIDE * CELL
    rows = "".join(f"g{n},{WEST + x},{NORTH - y}\n" for n, (x, y) in enumerate(places))
    Path("gauges.csv").write_text(f"name,x,y\n{rows}")
    for threads in (1, 2):
        # With steps of half a second, a frame lasts 100 of them.
        flood = f"{camelot} run {EXAMPLES}/flood.cpt -q --load z=dem.tif --threads {threads}"
        flood += " --set longest=0.5 --set dt=0.5 --until 750"
        uniform = f"{flood} --set rain=43"
        for title, flags in [
            ("frames on the grid", "--series radar=same.nc"),
            ("frames in degrees", "--series radar=degrees.nc --like dem.tif"),
            ("interpolated frames", "--series radar=same.nc --interpolate radar"),
            ("100 gauges", "--set rain=43 --gauges gauges.csv --gauge h"),
        ]:
            compare(f"flood, {threads} thread(s), {title}", f"{flood} {flags}", uniform)
    heat = f"{camelot} run {EXAMPLES}/heat.cpt -q --load t=dem.tif --boundary clamp --steps 8000"
    compare("heat, 100 gauges", f"{heat} --gauges gauges.csv --gauge t", heat)

    Path("sum.cpt").write_text(
        "cadef { dimension 2; boundary clamp; clock step hours; state (float rain, total); }"
        "{ update(cell_total, cell_total + cell_rain); }"
    )
    for side in (1000, 6000):
        write_terrain("degrees.tif", side, "14.9 37.85 15.2 37.6", 4326)
        aligned = f"{camelot} run sum.cpt -q --load rain=degrees.tif --crs EPSG:32633 --steps 0"
        aligned += " --resample rain=bilinear"
        warp = "gdalwarp -q -overwrite -t_srs EPSG:32633 -r bilinear degrees.tif other.tif"
        compare(f"aligning {side}² cells", aligned, warp)
        compare("and saving them", f"{aligned} --save rain=own.tif --compress none", warp)
    for title, frames in [("day", 24), ("year", 8760)]:
        write_stack("hourly.nc", frames, 3600, is_in_degrees=False)
        command = (
            f"{camelot} run sum.cpt -q --like dem.tif --series rain=hourly.nc --steps {frames}"
        )
        print(f"a {title} of hourly frames: {megabytes(command):.0f} MB")


if __name__ == "__main__":
    program = str(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(program)
