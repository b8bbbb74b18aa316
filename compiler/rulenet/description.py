"""What a model takes and gives, for the programs around it."""

import math
from dataclasses import dataclass
from typing import Any

from rulenet.expression import Type
from rulenet.schema import Field, Input, Output, Policy, Range, Schema

_JSON_TYPES = {Type.FLAG: "boolean", Type.NUMBER: "number", Type.INTEGER: "integer"}


@dataclass(frozen=True)
class Description:
    name: str
    type: Type  # of a list, that of its entries
    range: Range | None = None
    values: tuple[str, ...] = ()  # of a group
    open: bool = False  # it admits other values too
    required: bool = True
    is_list: bool = False

    def json_schema(self) -> dict[str, Any]:
        """Of a certain value, or null."""
        document: dict[str, Any] = {"type": [_JSON_TYPES.get(self.type, "string"), "null"]}
        if self.type is Type.DATE:
            document["format"] = "date"
        elif self.values:
            document |= (
                {"examples": [*self.values]} if self.open else {"enum": [*self.values, None]}
            )
        elif self.range:
            low, high, has_low, has_high = self.range
            ends = {"minimum" if has_low else "exclusiveMinimum": low}
            ends["maximum" if has_high else "exclusiveMaximum"] = high
            document |= {key: end for key, end in ends.items() if math.isfinite(end)}
        return {"type": ["array", "null"], "items": document} if self.is_list else document


class Descriptions(dict[str, Description]):
    """By name."""

    def json_schema(self) -> dict[str, Any]:
        return {
            "$schema": "https://json-schema.org/draft/2020-12/schema",
            "type": "object",
            "properties": {name: part.json_schema() for name, part in self.items()},
            "required": [name for name, part in self.items() if part.required],
        }


def inputs_of(schema: Schema) -> Descriptions:
    """The fields that are not computed."""
    inputs = dict(enumerate(schema.inputs))
    return Descriptions(
        (
            field.name,
            _input(
                field,
                inputs.get(index),
                index in schema.wanted and field.name not in schema.optional,
            ),
        )
        for index, field in enumerate(schema.fields)
        if not field.expression
    )


def _input(field: Field, input: Input | None, wanted: bool) -> Description:
    if input is None:
        return Description(field.name, field.type, field.range, required=wanted)
    span, is_group = field.range, field.type is Type.GROUP
    if input.ranges and not input.source:
        least, greatest = (input.ranges[input.ascending[end]] for end in (0, -1))
        span = least._replace(high=greatest.high, high_closed=greatest.high_closed)
    bounded = span and (math.isfinite(span.low) or math.isfinite(span.high))
    optional = input.chances or input.blank_is_value or (input.inferred and not input.exclusive)
    return Description(
        field.name,
        field.type,
        span if bounded else None,
        input.values * is_group,
        input.open and is_group,
        required=wanted and not optional,
    )


def outputs_of(schema: Schema) -> Descriptions:
    return Descriptions((output.name, _output(output)) for output in schema.outputs)


def _output(output: Output) -> Description:
    is_group = output.type is Type.GROUP
    # A conflict, or a tie in chance, gives several values in one text.
    may_tie = is_group and not output.ranked
    is_list = output.policy is Policy.LIST
    return Description(
        output.name, output.type, None, output.values * is_group, may_tie, True, is_list
    )
