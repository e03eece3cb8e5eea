"""`camelot_ca.sweep` and `fit`, on a model whose answers are known."""

import shutil
from pathlib import Path

import camelot_ca as ca
import nbformat
import numpy as np
import pandas as pd
import pytest
import rioxarray
from helpers import EXAMPLES, UTM, write, write_map
from nbclient import NotebookClient
from SALib.analyze import morris
from SALib.sample.morris import sample

LINE = """
cadef { dimension 2; boundary fixed; state (double z, h); parameter (double a 1, b 0); }
{ update(cell_h, a * cell_z + b); }
steering { assert(a < 50); record("y", 3 * a + b * (step + 1)); }"""


@pytest.fixture(autouse=True)
def model() -> None:
    write("m.cpt", LINE)


def test_a_sweep_gives_a_table_and_maps() -> None:
    write_map("z.tif", z := np.arange(6.0).reshape(2, 3))
    settings = {"load": {"z": rioxarray.open_rasterio("z.tif")}, "steps": 1, "mean": "h"}
    swept = ca.sweep("m.cpt", vary={"a": [1, 2, 6]}, probability=["h>3", "h>9"], **settings)
    assert list(swept.members.y) == [3, 6, 18] and swept.maps["mean h"].rio.crs == UTM
    np.testing.assert_array_equal(swept.maps["mean h"], 3 * z)
    np.testing.assert_allclose(
        swept.maps["probability h>9"], np.mean([a * z > 9 for a in (1, 2, 6)], 0)
    )
    with pytest.raises(ca.RunError, match="another"):
        ca.sweep("m.cpt", vary={"a": [7]}, **settings)
    with pytest.warns(ca.CamelotWarning, match="fail"):
        swept = ca.sweep("m.cpt", members=pd.DataFrame({"a": [1, 99]}), overwrite=True, **settings)
    assert list(swept.members.status == "ok") == [True, False]


def test_a_text_in_one_dimension() -> None:
    source = LINE.replace("dimension 2", "dimension 1")
    swept = ca.sweep("m", source=source, load={"z": [1, 2.5]}, steps=1, vary={"a": [1, 3]}, max="h")
    assert list(swept.maps["max h"]) == [3, 7.5]


def test_a_design_from_salib() -> None:
    problem = {"num_vars": 2, "names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}
    design = sample(problem, 4, seed=1)
    swept = ca.sweep("m.cpt", size=(1, 1), steps=2, problem=problem, members=design)
    np.testing.assert_allclose(
        morris.analyze(problem, design, swept.members.y.to_numpy())["mu"], [3, 2]
    )


def test_a_fit_finds_the_slope() -> None:
    seen = pd.DataFrame({"step": range(4), "y": 3 + 0.4 * np.arange(1, 5)})
    fitted = ca.fit(
        "m.cpt", size=(1, 1), steps=4, vary={"b": (0, 2)}, observed={"y": seen}, evaluations=100
    )
    assert fitted.best["b"] == pytest.approx(0.4, 0.02) and len(fitted.history) == 100
    assert ca.Run(fitted.run_file).parameters["b"] == fitted.best["b"]


def test_the_notebook() -> None:
    shutil.copytree(EXAMPLES, "examples")
    notebook = nbformat.read("examples/python/hazard.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell("assert abs(best / TRUE_MANNING - 1) < 0.1"))
    NotebookClient(notebook, resources={"metadata": {"path": "examples/python"}}).execute()
    assert any(
        "image/png" in it.get("data", {})
        for cell in notebook.cells
        for it in cell.get("outputs", [])
    )
    assert 0 < ca.read_raster(Path("examples/python/hazard.tif")).mean() < 0.5
