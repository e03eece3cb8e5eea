"""Fills `inputs` for the two studies beside it. The storm, ignitions and weather are invented.

Usage: prepare.py ETNA DOGRIB, the folders of SCIARA-fv2's 2006 case and of Cell2Fire's Dogrib.
"""

import shutil
import sys
from pathlib import Path

import netCDF4
import numpy as np

INPUTS = Path(__file__).parent / "inputs"
FIRES = 500


def write_storm(path: Path) -> None:
    """A cell of rain, about 3 km wide, that moves east for two hours."""
    minutes = np.arange(0.0, 125, 5)
    latitudes, longitudes = np.arange(37.66, 37.82, 0.005), np.arange(14.92, 15.13, 0.005)
    time, north, east = np.meshgrid(minutes, latitudes, longitudes, indexing="ij")
    across = (east - (14.96 + 0.13 * time / 120)) / 0.018
    along = (north - (37.75 - 0.02 * time / 120)) / 0.014
    rain = 140 * np.exp(-(across**2) - along**2) * (time < 120)
    with netCDF4.Dataset(path, "w") as file:
        for name, values, unit in [
            ("time", minutes, "minutes since 2024-10-19 14:00"),
            ("lat", latitudes, "degrees_north"),
            ("lon", longitudes, "degrees_east"),
        ]:
            file.createDimension(name, len(values))
            axis = file.createVariable(name, "f8", (name,))
            axis[:], axis.units = values, unit
        variable = file.createVariable("rain", "f4", ("time", "lat", "lon"))
        variable[:], variable.units = np.where(rain < 0.5, 0, rain), "mm/h"


def write_fires(fuel_map: Path) -> None:
    """Ignitions in cells that burn, each with a westerly wind that wanders for eight hours."""
    random = np.random.default_rng(2001)
    fuel = np.loadtxt(fuel_map, skiprows=6)
    cells = random.choice(np.argwhere((fuel > 0) & ((fuel < 100) | (fuel > 105))), FIRES)
    rows = "".join(f"{column + 1},{row + 1}\n" for row, column in cells)
    (INPUTS / "ignitions.csv").write_text(f"spark_x,spark_y\n{rows}")
    (INPUTS / "weather").mkdir(exist_ok=True)
    for fire in range(1, FIRES + 1):
        day = np.datetime64("2001-08-01") + random.integers(80)
        speeds = np.abs(random.gamma(6, 3) + np.cumsum(random.normal(0, 3, 8)))
        directions = (random.normal(255, 30) + np.cumsum(random.normal(0, 12, 8))) % 360
        hours = zip(range(13, 21), speeds, directions)
        rows = "".join(f"{day} {hour}:00,{speed:.1f},{way:.0f}\n" for hour, speed, way in hours)
        (INPUTS / f"weather/{fire:03}.csv").write_text(f"datetime,WS,WD\n{rows}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    etna, dogrib = map(Path, sys.argv[1:])
    INPUTS.mkdir(exist_ok=True)
    for source in [etna / "morphology.asc", dogrib / "elevation.asc", dogrib / "Forest.asc"]:
        shutil.copyfile(source, INPUTS / source.name)
    write_storm(INPUTS / "storm.nc")
    write_fires(INPUTS / "Forest.asc")
