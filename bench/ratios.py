"""The figures that sum up a workload's rates, for the table and for the chart."""

from collections.abc import Iterable
from statistics import geometric_mean

CAP = 5  # no workload counts for more in the mean


def against_fastest_peer(rates: dict[str, float]) -> float:
    return rates["camelot"] / max(rate for engine, rate in rates.items() if engine != "camelot")


def slowest_to_fastest(rates: dict[str, float]) -> float:
    return min(rates.values()) / max(rates.values())


def capped_mean(ratios: Iterable[float]) -> float:
    return geometric_mean(min(ratio, CAP) for ratio in ratios)
