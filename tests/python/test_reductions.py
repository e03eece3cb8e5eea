"""Reductions of expressions and by label, open arrays and macros, against NumPy."""

import math
from pathlib import Path

import numpy as np
import pytest
from helpers import EXAMPLES, PLACEMENTS, camelot, read_table, refused, write, write_map

CADEF = """cadef { dimension 2; boundary fixed; domain h; state (float h, q[2]; short basin);
  parameter (w[] {1, 2}); region Part (3:end - 1, 2:end); }
init { update(cell_q[1], 2 * cell_h); }
{ update(cell_h, cell_h + 1); }
"""
LOAD = "--load h=h.tif --load basin=basin.tif"


def make_maps() -> tuple[np.ndarray, np.ndarray]:
    """`h` has NaN outside the domain."""
    rng = np.random.default_rng(3)
    h = rng.lognormal(0, 4, (9, 1100)).astype(np.float32)
    h[rng.random(h.shape) < 0.1] = np.nan
    basin = rng.choice(np.array([-1, 0, 1, 2, 4], np.int16), h.shape)
    write_map("h.tif", h, nodata=np.nan)
    write_map("basin.tif", basin)
    return h, basin


def printed(steering: str, flags: str = "") -> list[str]:
    write("m.cpt", f"{CADEF}steering {{ {steering} }}")
    return camelot(f"run m.cpt {LOAD} --steps 1 --quiet {flags}").split()


@pytest.mark.parametrize("placement", [*PLACEMENTS, "--blocks 3x2"])
def test_expressions(placement: str) -> None:
    start, basin = make_maps()
    h, columns = start + np.float32(1), np.arange(1, 1101)
    exact, is_within = h.astype(float), ~np.isnan(h)
    expected = {
        "region_sum(All, h * h)": np.nansum((h * h).astype(float)),
        "region_mean(All, (h - mean) * (h - mean))": np.nanvar(exact),
        "region_max(Part, q[1] - h)": np.nanmax((2 * start - h)[1:, 2:-1]),
        "region_min(All, log(h) + basin)": np.nanmin(np.log(exact) + basin),
        "region_count(All, basin == 2 && h > 3)": ((basin == 2) & (h > 3)).sum(),
        "region_sum(All, GetX * w[basin & 1])": (columns * (1 + basin % 2))[is_within].sum(),
        "region_sum(All, q[basin == 4])": np.nansum(2 * start[basin == 4].astype(float)),
        "region_land(All, h >= 1)": 1,
    }
    lines = "".join(f'printf("%a ", (double){call});' for call in expected)
    # Kernels work out the first, and the nodes the second when asked.
    found = printed(
        f"double mean = region_mean(All, h); {lines} if (step == 0) {{ {lines} }}", placement
    )
    assert found[: len(expected)] == found[len(expected) :]
    assert [float.fromhex(it) for it in found[: len(expected)]] == pytest.approx(
        list(expected.values()), 1e-12
    )


@pytest.mark.parametrize("placement", [*PLACEMENTS, "--blocks 3x2"])
def test_labels(placement: str) -> None:
    start, basin = make_maps()
    h = (start + np.float32(1)).astype(float)
    groups = [h[(basin == label) & ~np.isnan(h)] for label in range(6)]
    expected = {
        "sum_by(All, basin, h, r)": [math.fsum(it) for it in groups],
        "sum_by(All, basin, basin, r)": [label * len(it) for label, it in enumerate(groups)],
        "min_by(All, basin, h, r)": [min(it, default=0) for it in groups],
        "max_by(All, basin, -h, r)": [max(-it, default=0) for it in groups],
        "count_by(All, basin, h > 2, r)": [(it > 2).sum() for it in groups],
        "count_by(All, basin, r)": [len(it) for it in groups],
    }
    show = 'for (int i = 0; i < 6; i++) printf("%a ", r[i]);'
    found = printed("double r[6];" + "".join(f"region_{it}; {show}" for it in expected), placement)
    assert [float.fromhex(it) for it in found] == np.concatenate(list(expected.values())).tolist()


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_a_fault_names_the_first_cell(placement: str) -> None:
    h, basin = make_maps()
    for steering, label, words in [
        ("int r[4]; region_count_by(All, basin, r);", 4, "label 4 is beyond the array"),
        ('record("x", region_sum(All, 6 / (basin - 2)));', 2, "division by zero"),
    ]:
        write("m.cpt", f"{CADEF}steering {{ {steering} }}")
        row, column = np.argwhere((basin == label) & ~np.isnan(h))[0] + 1
        where = f"in steering at step 0, cell ({column}, {row})"
        refused(f"run m.cpt {LOAD} --steps 2 {placement}", "m.cpt:5", words, where)


def test_grains_are_counted_and_their_area_grows_in_proportion_to_time() -> None:
    run = f"run {EXAMPLES}/grains.toml"
    camelot(f"{run} --steps 3999 --save grain=g.npy --records r.csv")
    records, sizes = read_table("r.csv"), np.bincount(np.load("g.npy").ravel())
    assert (records["grains"].iloc[-1], records["largest"].iloc[-1]) == (
        (sizes > 0).sum(),
        sizes.max(),
    )
    # Von Neumann and Mullins.
    late = records[4:]
    assert np.polyfit(np.log(late["step"]), np.log(late["mean size"]), 1)[0] == pytest.approx(
        1, abs=0.15
    )


def test_an_open_array_is_as_long_as_its_data() -> None:
    make_maps()
    show = 'printf("%d %g", Length(w), w[Length(w) - 1]);'
    write("w.csv", "w\n" + "".join(f"{it}\n" for it in range(500)))
    assert printed(show) == ["2", "2"]
    assert printed(show, "--set w=7") == ["1", "7"]
    assert printed(show, "--set w=@w.csv") == ["500", "499"]
    assert printed(show, "--set w=4,5,6 --checkpoint c.ckpt --nodes 2") == ["3", "6"]
    assert camelot("resume c.ckpt --steps 2 --quiet").split() == ["3", "6"]
    assert camelot("resume c.ckpt --steps 3 --quiet --at '2 rule m.cpt'").split() == ["3", "6"]
    refused("resume c.ckpt --set w=1,2", "takes 3 value(s)")


def test_macros_from_outside_hold_throughout_a_run() -> None:
    Path("model").mkdir()
    write(
        "model/m.cpt",
        "#define A 1\ncadef { dimension 1; state (char a[N]); }\n{}\n"
        'steering { printf("%d ", A * N); }',
    )
    write("model/m.toml", 'model = "m.cpt"\nsize = 4\nsteps = 1\n[define]\nN = 3\n')
    run = "run model/m.toml --quiet"
    assert camelot(run) == "3 "
    assert camelot(f"{run} --define 'A=(2 + 3)' --checkpoint c.ckpt") == "15 "
    assert camelot("resume c.ckpt --steps 3 --quiet --at '2 rule model/m.cpt'") == "15 15 "
    camelot("check model/m.cpt --define N")
    refused("check model/m.cpt", "unknown name `N`")
    refused(f"{run} --define printg=1", "never mentions it", "printf")
    refused(f"{run} --define 'A=1\n#include \"x\"'", "stray character `#`")
    refused(f"{run} --define 'F(x)=x'", "letters, digits", status=2)
    refused("resume c.ckpt --define N=4", "settled by the checkpoint", status=2)
