"""Seeded inputs for the models in models/, chosen so that each stays busy to its last step."""

import numpy as np

from workloads import Layers


def inputs(model: str, shape: tuple[int, ...], steps: int) -> Layers:
    """The compared substate comes first."""
    random = np.random.default_rng(1)
    noise = random.random(shape, np.float32)
    match model:
        case "wireworld":
            return {"kind": np.digitize(noise, [0.4, 0.42, 0.44]).astype(np.int8)}
        case "larger_than_life":
            return {"alive": (noise < 0.4).astype(np.int8)}
        case "wave":
            return {"u": noise.astype(np.float64) - 0.5}
        case "sandpile":
            feed = (noise < 0.003).astype(np.int32) - (noise > 0.99)
            return {"grains": random.integers(0, 6, shape, np.int32), "feed": feed}
        case "boltzmann":
            y, x = np.ogrid[: shape[0], : shape[1]]
            discs = np.hypot(x % 100 - 30, y % 100 - 45) < 9
            ripples = 0.002 * (random.random((*shape, 9), np.float32) - 0.5)
            return {"f": ripples, "solid": discs.astype(np.int8)}
        case "flame":
            return {"u": noise - 0.5}
        case "front":
            arrival = np.zeros(shape, np.int32)
            arrival.flat[random.integers(arrival.size, size=5)] = 1
            # Dearer in long runs, so that the fronts have not crossed the map at the end.
            return {"arrival": arrival, "cost": noise * max(2, 16 * steps / shape[0])}
        case "critters":
            return {"on": (noise < 0.2).astype(np.int8)}
        case "soil_water":
            wet = 0.2 + 0.6 * noise.astype(np.float64)
            return {"wet": wet, "conductivity": random.uniform(0.1, 0.4, shape)}
    raise ValueError(f"no inputs for {model}")
