import runpy
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from conftest import EXAMPLES
from rulenet import RulenetError
from rulenet.feedback import SelfWiring
from rulenet.feedback.drawing import draw

EXAMPLE = runpy.run_path(str(EXAMPLES / "amoeba.py"))
SEEDS = range(20)


def reflex(seed=0):
    brain = SelfWiring(seed)
    brain.sensor("light", (0, 1))
    brain.pain("burn", (0, -1))
    brain.effector("approach", (-1, 0), radius=3)
    brain.effector("retreat", (1, 0), radius=3, opposes="approach")
    return brain


def live(brain, painful, ticks=300):
    history = [[]]
    for _ in range(ticks):
        history.append(brain.step({"light": True, "burn": painful in history[-1]}))
    return history


@pytest.mark.parametrize("seed", range(5))
def test_pain_teaches_and_teaches_again(seed):
    brain = reflex(seed)
    assert brain.synapses == {}
    for painful, other in (("approach", "retreat"), ("retreat", "approach")):
        history = live(brain, painful)
        assert history[-20:] == [[other]] * 20
        assert max(map(len, history)) == 1
        assert brain.synapses["light", other] > 0 > brain.synapses["light", painful]
        assert brain.synapses["burn", painful] == -1


def test_only_pain_turns_a_synapse_negative():
    brain = reflex()
    live(brain, painful=None)
    assert brain.synapses == {("light", "approach"): 1, ("light", "retreat"): 1}


def test_a_seed_fixes_a_life():
    assert live(reflex(1), "retreat") == live(reflex(1), "retreat") != live(reflex(2), "retreat")


def test_nearer_neurons_connect_sooner_and_none_beyond_the_radius():
    brain = SelfWiring(0)
    for distance in (1, 9, 11):
        brain.sensor(f"at {distance}", (distance, 0))
    brain.effector("twitch", (0, 0), radius=10)
    grown = {}
    for tick in range(200):
        brain.step(["at 1", "at 9", "at 11"])
        grown = {source: tick for source, _ in brain.synapses} | grown
    assert grown.keys() == {"at 1", "at 9"}
    assert grown["at 1"] < grown["at 9"]


def test_a_signal_crosses_one_synapse_a_tick():
    brain = SelfWiring(0)
    brain.sensor("touch", (0, 0))
    brain.neuron("relay", (1, 0), radius=1.5)
    brain.effector("twitch", (2, 0), radius=1.5)
    for sensed in [["touch"]] * 200 + [[]] * 2:
        brain.step(sensed)
    assert brain.synapses.keys() == {("touch", "relay"), ("relay", "twitch")}
    assert [brain.step("touch"), brain.step(), brain.step()] == [[], ["twitch"], []]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda brain: brain.step(["ligth"]), "did you mean `light`"),
        (lambda brain: brain.step(["approach"]), "no sensor `approach`"),
        (lambda brain: brain.sensor("light", (0, 0)), "already"),
        (lambda brain: brain.sensor("smell", (0, 0, 0)), "position"),
        (lambda brain: brain.neuron("relay", (0, 0), -1), "radius"),
        (lambda brain: brain.effector("jump", (0, 0), 1, opposes="light"), "no effector"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(RulenetError, match=message):
        call(reflex())


def test_the_drawing_shows_names_as_text_and_each_synapse(tmp_path):
    brain = reflex()
    brain.sensor("<b>a:b</b> \\N", (9, 9))
    live(brain, "approach")
    draw(brain, tmp_path / "brain.svg")
    svg = ElementTree.parse(tmp_path / "brain.svg")
    assert {text.text for text in svg.findall(".//{*}text")} == set(brain.neurons)
    assert len(svg.findall(".//*[@class='edge']")) == len(brain.synapses) > 0


def grown(seed, feelings=True, swap_at=None):
    amoeba = EXAMPLE["Amoeba"](seed, feelings)
    for number in range(5):
        if number == swap_at:
            amoeba.swap_turning_muscles()
        amoeba.hunt()
    return amoeba


@pytest.mark.parametrize(("swap_at", "leftward"), [(None, "A"), (0, "B"), (3, "B")])
def test_amoebas_learn_whichever_muscle_turns_left(swap_at, leftward):
    amoebas = [grown(seed, swap_at=swap_at) for seed in SEEDS]
    assert sum(amoeba.hunt().fed for amoeba in amoebas) >= 19
    excited = [[m for m in "AB" if a.brain.synapses.get(("left", m), 0) > 0] for a in amoebas]
    assert excited.count([leftward]) >= 17


def test_amoebas_without_feelings_starve():
    assert sum(grown(seed, feelings=False).hunt().fed for seed in SEEDS) <= 2


def test_the_example_draws_its_picture(tmp_path):
    pytest.importorskip("matplotlib")
    result = CliRunner().invoke(EXAMPLE["main"], ["-o", str(tmp_path / "life.png")])
    assert result.exit_code == 0, result.output
    assert (tmp_path / "life.png").read_bytes().startswith(b"\x89PNG")
