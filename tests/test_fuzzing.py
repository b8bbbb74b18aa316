"""A short seeded run of the harnesses in tests/fuzz."""

import random

from fuzz import rule_text, saved_network


def test_mutated_rules_are_refused_or_decide_alike_on_every_target(tmp_path):
    compiled = 0
    for r in map(random.Random, range(300)):
        text = rule_text.mutated(r.choice(rule_text.SEEDS), r)
        compiled += rule_text.check(text, tmp_path / "saved")
    assert 20 < compiled < 280


def test_damaged_networks_are_refused_or_run():
    choices = (random.Random(seed).randbytes(24) for seed in range(150))
    assert 10 < sum(saved_network.check(saved_network.damaged(c)) for c in choices) < 140
