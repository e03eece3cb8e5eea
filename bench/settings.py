"""Where things are, and the choices of the command line that reach the engines."""

from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
REPOSITORY = BENCH.parent


@dataclass(frozen=True)
class Settings:
    camelot: Path
    flags: tuple[str, ...]  # further flags of `camelot run`
    vectors: str | None  # None is the widest that the machine has
    threads: int
    repeat: int
    peers: tuple[str, ...]
    keep: Path | None = None  # the folder for the real suite's inputs and commands
