"""Progress bars, in a terminal or a notebook."""

import warnings
from typing import Any

# A call gets a progress bar once it has taken so many seconds.
PATIENCE = 1.0


def progress_bar(**options: Any) -> Any:
    # In a notebook without widgets, tqdm warns and then draws a bar of text, which does as well.
    with warnings.catch_warnings(action="ignore"):
        from tqdm.auto import tqdm
    return tqdm(leave=False, **options)
