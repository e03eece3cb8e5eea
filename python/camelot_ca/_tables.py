"""Reads the tables that camelot writes."""

import io
from pathlib import Path

import pandas as pd

# Before 3.1, pandas may miss a number's last digit unless it is told not to.
IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)


def read_csv(table: Path | io.BytesIO) -> pd.DataFrame:
    return pd.read_csv(table) if IS_EXACT else pd.read_csv(table, float_precision="round_trip")
