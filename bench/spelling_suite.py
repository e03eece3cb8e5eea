"""Natural spellings of one rule, which should run equally fast on camelot."""

from settings import BENCH, Settings
from timing import camelot
from wider_suite import WiderWorkload
from workloads import Workload, require_same

WORKLOADS = [
    Workload("life", (1000, 1000), 10_000, "alive", 0),
    Workload("heat", (1000, 1000), 2000, "t", 0),
    WiderWorkload("wireworld", (1000, 1000), 10_000, "kind", 0),
]
# How each model's own file spells it; the other spellings are spellings/MODEL_*.cpt.
ORIGINALS = {"life": "loop", "heat": "sum", "wireworld": "switch"}


def measure(work: Workload, settings: Settings) -> dict[str, float]:
    original = ORIGINALS[work.model]
    seconds, expected = camelot(work, settings, settings.repeat)
    rates = {original: work.rate(seconds)}
    for source in sorted(BENCH.glob(f"spellings/{work.model}_*.cpt")):
        spelling = source.stem.removeprefix(f"{work.model}_")
        seconds, got = camelot(work, settings, settings.repeat, source)
        require_same(f"{work.name}: `{spelling}` and `{original}`", got, expected)
        rates[spelling] = work.rate(seconds)
    return rates
