"""The `probability` target against brute force."""

import itertools
import math

import numpy as np

import rulenet
from oracle import RandomRules, neuron_values
from rulenet.engine import Engine
from rulenet.lowering import fuzzy
from test_properties import assert_agrees


def brute_force(model, row):
    """Each scored neuron's chance, as a sum over every certain row."""
    schema, logic = model.compiled.schema, fuzzy.lower(model.compiled.rulebase)
    choices = []
    for input, events in zip(schema.inputs, schema.input_slices, strict=True):
        given = row[events]
        chances = given / given.sum() if input.exclusive else [given[0], 1 - given[0]]
        choices.append(list(zip(np.eye(input.states)[:, : len(given)], chances, strict=True)))
    return sum(
        math.prod(chance for _, chance in states)
        * neuron_values(logic, np.concatenate([events for events, _ in states]))[logic.scored]
        for states in itertools.product(*choices)
    )


def test_it_is_the_rules_on_certain_rows():
    for seed in range(60):
        rules = RandomRules(seed)
        assert_agrees(rulenet.compile(rules.text, "probability"), rules)


def test_it_matches_brute_force_on_uncertain_rows():
    for seed in range(60):
        model = rulenet.compile(RandomRules(seed).text, "probability")
        row = np.random.default_rng(seed).random(len(model.receptors))
        scores = Engine(model.network, model.network.scored).run([row])[0]
        np.testing.assert_allclose(scores, brute_force(model, row), rtol=1e-5)
