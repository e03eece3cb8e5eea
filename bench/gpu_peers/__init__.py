"""Each peer has `MODELS` and `prepare`. Cells beyond the edge read 0, but for the flood's."""

from collections.abc import Callable

from workloads import Layers

# Takes the steps and waits for them. What it gives fetches the results.
Run = Callable[[], Callable[[], Layers]]
