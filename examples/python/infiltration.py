"""Couples camelot's flood with Landlab's infiltration, step by step, through the BMI."""

import tempfile
from pathlib import Path

import camelot_ca as ca
import numpy as np
from landlab import RasterModelGrid
from landlab.components import SoilInfiltrationGreenAmpt

MODEL = Path(__file__).resolve().parent.parent / "flood.cpt"
# Half an hour of rain, on the model's own valley with a wall round it.
RUN_FILE = f"""
model = '{MODEL}'
size = "90x60"
cell-size = 10
until = 1800
set = {{ rain = 60, open = 0 }}
"""

flood = ca.Bmi()
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "valley.toml").write_text(RUN_FILE)
    flood.initialize(f"{folder}/valley.toml")

cells = flood.get_var_grid("h")
shape = flood.get_grid_shape(cells, np.empty(2, int))
dy, dx = flood.get_grid_spacing(cells, np.empty(2))
grid = RasterModelGrid(tuple(shape), (dx, dy))
depth = grid.add_zeros("surface_water__depth", at="node")
soaked = grid.add_full("soil_water_infiltration__depth", 1e-6, at="node")
soil = SoilInfiltrationGreenAmpt(grid, hydraulic_conductivity=2e-6)

while (before := flood.get_current_time()) < flood.get_end_time():
    flood.update()
    flood.get_value("h", depth)
    soil.run_one_step(flood.get_current_time() - before)
    flood.set_value("h", depth)

rain = flood.get_value("supplied", np.empty_like(depth))
flood.finalize()
for name, metres in [("rain", rain), ("standing", depth), ("soaked in", soaked)]:
    print(f"{name:10} {1000 * metres.mean():7.3f} mm")
