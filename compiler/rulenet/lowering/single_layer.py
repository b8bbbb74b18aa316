"""`single-layer`: receptors wired straight to one neuron for each product of the rules."""

from collections import defaultdict

from rulenet import limits
from rulenet.errors import RulenetError
from rulenet.logic.products import Expansion, Product, TooManyProducts
from rulenet.logic.sat import can_hold
from rulenet.lowering.wiring import Lowered
from rulenet.network import Combine, NetworkBuilder, Transfer
from rulenet.rulebase import Op, RuleBase, abridged
from rulenet.target import Target

Lines = dict[Product, list[int]]


def lower(rulebase: RuleBase, target: Target) -> Lowered:
    try:
        products = _products(rulebase)
    except TooManyProducts:
        raise RulenetError(
            f"these rules are too large to expand for `single-layer`, "
            f"whose limit is {limits.PRODUCTS:,} products",
            "`gates` needs no expansion",
        ) from None
    layer = _Layer(
        rulebase, target, longest=max(map(len, (p for d in products for p in d)), default=1)
    )
    defaults = {rule.conclusions[0]: rule.line for rule in rulebase.rules if rule.otherwise}
    decisions, undecided = [], []
    gaps = can_hold(rulebase, rulebase.unmatched)
    for part, gap in zip(rulebase.schema.output_slices, gaps, strict=True):
        # A gap that the solver cannot rule out is taken to exist, which is right either way.
        level = 0.0 if gap is False else layer.level
        for node, lines in zip(rulebase.decisions[part], products[part], strict=True):
            decisions.append(layer.decision(rulebase.names[node], lines, level, defaults.get(node)))
        has_default = not defaults.keys().isdisjoint(rulebase.decisions[part])
        undecided.append(layer.builder.add("no decision", bias=0.0 if has_default else level))
    return Lowered(layer.builder.build(decisions, undecided))


def _products(rulebase: RuleBase) -> list[Lines]:
    """Each decision's products, `otherwise` aside, with the lines that they come from."""
    expansion, nodes = Expansion(rulebase), rulebase.nodes
    unmatched = {rule.conclusions[0]: rule.node for rule in rulebase.rules if rule.otherwise}
    written = defaultdict(list)
    for rule in rulebase.rules:
        for conclusion in rule.conclusions:
            written[conclusion, rule.node].append(rule.line)
    decisions, count = [], 0
    for node in rulebase.decisions:
        alternatives = [o for o in nodes[node].operands if o != unmatched.get(node)]
        if node in unmatched and alternatives and nodes[alternatives[0]].op is Op.OR:
            inner = nodes[alternatives[0]].operands
            alternatives = list(inner) if (node, inner[0]) in written else alternatives
        lines: Lines = defaultdict(list)
        for alternative in alternatives:
            for product in expansion.products(alternative):
                lines[product] += written.get((node, alternative)) or rulebase.lines[node]
        decisions.append(lines)
        if (count := count + len(lines)) > limits.PRODUCTS:
            raise TooManyProducts
    return decisions


class _Layer:
    def __init__(self, rulebase: RuleBase, target: Target, longest: int) -> None:
        self.schema, self.threshold = rulebase.schema, target.threshold
        self.builder = NetworkBuilder(
            [rulebase.names[i] for i in range(len(self.schema.receptors))]
        )
        self.full_sum = target.weight * max(longest, 1)
        full = self.full_sum - self.threshold
        if min(full, target.weight) <= self.full_sum * 1e-4:
            help = "lower --threshold, raise --weight, or use `gates`"
            raise RulenetError("a full match would score no higher than a partial one", help)
        self.level = (full + max(0.0, full - target.weight)) / 2

    def decision(self, name: str, lines: Lines, level: float, otherwise_line: int | None) -> int:
        builder = self.builder
        neurons = [self._product(product, lines[product]) for product in sorted(lines)]
        if otherwise_line is not None:
            neurons.append(builder.add("otherwise", bias=level, lines=[otherwise_line]))
        if len(neurons) == 1:
            builder.names[neurons[0]] = name
            return neurons[0]
        every_line = sorted({line for neuron in neurons for line in builder.lines[neuron]})
        return builder.add(name, neurons, combine=Combine.MAXIMUM, lines=every_line)

    def _product(self, product: Product, lines: list[int]) -> int:
        """Shorter products get larger weights, so that all full matches score alike."""
        weight = self.full_sum / max(len(product), 1)
        sources: list[int] = []
        weights: list[float] = []
        labels, bias = [], 0.0 if product else weight
        for input, mask in product:
            first = self.schema.input_slices[input].start
            negated = mask == 2 and not self.schema.inputs[input].exclusive
            bits = "1" if negated else f"{mask:b}"[::-1]
            events = [first + i for i, bit in enumerate(bits) if bit == "1"]
            sources += events
            weights += [-weight if negated else weight] * len(events)
            bias += weight * negated
            label = "!" * negated + "|".join(self.builder.names[event] for event in events[:30])
            labels.append(f"({label})" if len(events) > 1 else label)
        return self.builder.add(
            abridged("&".join(labels)) or "always",
            sources,
            weights,
            transfer=Transfer.RAMP,
            bias=bias,
            threshold=self.threshold,
            lines=sorted(set(lines)),
        )
