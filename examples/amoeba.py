"""An amoeba that learns to crawl to its food, though nobody tells it which muscle does what.

python examples/amoeba.py [--seed N] [-o amoeba.png]
"""

import cmath
import io
import math
import random
from dataclasses import dataclass

import click

from rulenet import RulenetError
from rulenet.errors import needing
from rulenet.feedback import SelfWiring
from rulenet.feedback.drawing import to_dot
from rulenet.render.formats import render

TURN = math.radians(10)  # by one twitch of a muscle
STRIDE = 0.25
MOUTH = 1.0  # food this near is eaten
FOOD_DISTANCE = 15.0
PATIENCE = 200  # ticks until uneaten food is moved

# Each patch of the brain: two sensors, and two opposed muscles.
PATCHES = {"turn": ("left", "right", "A", "B"), "move": ("ahead", "behind", "C", "D")}


def grow_brain(seed: int, feelings: bool) -> SelfWiring:
    """Two patches too far apart to connect. Each is symmetric, so that it favours no answer."""
    brain = SelfWiring(seed)
    for x, (patch, (sensor, other_sensor, muscle, other_muscle)) in zip(
        (0, 10), PATCHES.items(), strict=True
    ):
        brain.sensor(sensor, (x, 1.5))
        brain.sensor(other_sensor, (x, -1.5))
        brain.effector(muscle, (x - 1.8, 0), radius=3.1)
        brain.effector(other_muscle, (x + 1.8, 0), radius=3.1, opposes=muscle)
        if feelings:
            brain.pleasure(f"{patch} pleasure", (x, 0.5))
            brain.pain(f"{patch} pain", (x, -0.5))
    return brain


@dataclass
class Hunt:
    food: complex
    trail: list[complex]

    @property
    def fed(self) -> bool:
        return abs(self.food - self.trail[-1]) < MOUTH


class Amoeba:
    """Points of the plane are complex numbers."""

    def __init__(self, seed: int, feelings: bool = True) -> None:
        self.brain = grow_brain(seed, feelings)
        self.feelings = feelings
        self.turns, self.strides = {"A": TURN, "B": -TURN}, {"C": STRIDE, "D": -STRIDE}
        self.position, self.heading = 0j, 0.0
        self.world = random.Random(f"world {seed}")

    def swap_turning_muscles(self) -> None:
        self.turns = {muscle: -turn for muscle, turn in self.turns.items()}

    def hunt(self) -> Hunt:
        """Food appears in a random direction, and stays until it is eaten or time is up."""
        food = self.position + cmath.rect(FOOD_DISTANCE, self.world.uniform(0, math.tau))
        hunt, felt = Hunt(food, [self.position]), []
        while not hunt.fed and len(hunt.trail) <= PATIENCE:
            felt = self.act(self.brain.step(self.see(food) + felt), food)
            hunt.trail.append(self.position)
        return hunt

    def bearing(self, food: complex) -> float:
        return cmath.phase((food - self.position) / cmath.rect(1, self.heading))

    def see(self, food: complex) -> list[str]:
        bearing = self.bearing(food)
        side = ["left" if bearing > 0 else "right"] if abs(bearing) > TURN else []
        return [*side, "ahead" if abs(bearing) < math.pi / 2 else "behind"]

    def act(self, muscles: list[str], food: complex) -> list[str]:
        """Turn, then move. Returns how each felt."""
        askew, far = abs(self.bearing(food)), abs(food - self.position)
        self.heading += sum(self.turns.get(muscle, 0) for muscle in muscles)
        gains = {"turn": askew - abs(self.bearing(food))}
        stride = sum(self.strides.get(muscle, 0) for muscle in muscles)
        self.position += cmath.rect(stride, self.heading)
        gains["move"] = far - abs(food - self.position)
        felt = [f"{p} {'pleasure' if gain > 0 else 'pain'}" for p, gain in gains.items() if gain]
        return felt if self.feelings else []


def draw(stages: dict[str, list[Hunt]], brain: SelfWiring, path: str) -> None:
    with needing("plot"):
        from matplotlib.figure import Figure
        from matplotlib.image import imread

    figure = Figure(figsize=(10, 7), layout="constrained")
    panels = figure.subplot_mosaic([list(stages), ["brain"] * len(stages)])
    for title, hunts in stages.items():
        axes = panels[title]
        for number, hunt in enumerate(hunts):
            xs, ys = [p.real for p in hunt.trail], [p.imag for p in hunt.trail]
            label = f"{len(hunt.trail) - 1} ticks{'' if hunt.fed else ', missed'}"
            axes.plot(xs, ys, color=f"C{number}", linewidth=1.5, label=label)
            axes.plot(hunt.food.real, hunt.food.imag, "*", color=f"C{number}", markersize=14)
        axes.plot(hunts[0].trail[0].real, hunts[0].trail[0].imag, "ko")
        axes.set(title=title, xticks=[], yticks=[], aspect="equal", adjustable="datalim")
        axes.margins(0.15)
        axes.spines[:].set_color("0.8")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False, fontsize=7)
    panels["brain"].imshow(imread(io.BytesIO(render(to_dot(brain), "png"))))
    panels["brain"].set_title(
        "Its brain at the end: blue excites, red inhibits, dashes are radii", pad=14
    )
    panels["brain"].set_axis_off()
    figure.savefig(path, dpi=110)


@click.command(help="Live one amoeba's life, and draw its trail and its brain.")
@click.option("--seed", default=0, help="Each seed is another life.")
@click.option("-o", "--output", default="amoeba.png", show_default=True)
def main(seed: int, output: str) -> None:
    amoeba = Amoeba(seed)
    stages = {"Newborn": [amoeba.hunt() for _ in range(3)]}
    stages["Grown up"] = [amoeba.hunt() for _ in range(3)]
    amoeba.swap_turning_muscles()
    stages["Turning muscles swapped"] = [amoeba.hunt() for _ in range(3)]
    for title, hunts in stages.items():
        ticks = [str(len(hunt.trail) - 1) if hunt.fed else "missed" for hunt in hunts]
        click.echo(f"{title}, ticks to each meal: {', '.join(ticks)}")
    try:
        draw(stages, amoeba.brain, output)
    except (RulenetError, OSError, ValueError) as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
