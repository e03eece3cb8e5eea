"""Runs cellular automata that are written in CARPET, with the same bits as the command line."""

from ._arrays import read_raster
from ._bmi import Bmi
from ._core import VERSION as __version__
from ._core import CamelotError, ModelError, RunError, UsageError
from ._run import CamelotWarning, Run
from ._studies import Fit, Sweep, fit, sweep

__all__ = [
    "Bmi",
    "CamelotError",
    "CamelotWarning",
    "Fit",
    "ModelError",
    "Run",
    "RunError",
    "Sweep",
    "UsageError",
    "__version__",
    "fit",
    "read_raster",
    "sweep",
]
