"""Conditions in plain words: `fico < 620` reads "fico is below 620"."""

import re

from rulenet.language.unparse import STRING, unquote

_TOLD = 6  # of the facts in a sentence, or of the values in a fact

_ENCLOSING = re.compile(rf"{STRING}|([(\[{{])|([)\]}}])")
_JOINTS = {"or": r"\|\|?|∨|\bor\b", "xor": r"\bxor\b", "and": r"&&?|∧|\band\b"}
_NEGATION = re.compile(r"(?:[!¬]|not\b)\s*", re.IGNORECASE)
_SIGN = re.compile(r"<>|[<>!=]=?|\b(?:not\s+)?in(?=\s*[(\[{])", re.IGNORECASE)
_DATE = r"\d{4}-\d\d-\d\d"
_OPPOSITES = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_FOR_NUMBERS = {"<": "below", "<=": "at most", ">": "above", ">=": "at least"}
_FOR_DATES = {"<": "before", "<=": "on or before", ">": "after", ">=": "on or after"}
# Which part of a test it is, where the parser has made two of a range.
_END = re.compile(r" at its (lower|upper) end$")
_CONSTANTS = {"1 = 1": "it always applies", "0 = 1": "it never applies"}  # as a table's rows say it
_NOISE = 2e-7  # float32 leaves a sure score that far from 1


def number(value: float, least: int = 3) -> str:
    """In so few digits, or in as many as keep it from passing for 1."""
    texts = (f"{value + 0.0:.{digits}g}" for digits in range(least, 18))
    return next(text for text in texts if text != "1" or not value < 1 - _NOISE)


def noted(text: str, *remarks: str) -> str:
    return f"{text} ({'; '.join(filter(None, remarks))})" if any(remarks) else text


def fewer(items: list[str]) -> list[str]:
    """As many as a sentence can carry, and last the count of the rest."""
    if len(items) <= _TOLD:
        return items
    return [*items[: _TOLD - 1], f"{len(items) - _TOLD + 1:,} more"]


def fact(condition: str, holds: bool | None, level: float, value: str = "") -> str:
    """How it comes out for a case, which has this `value` for it."""
    if condition in _CONSTANTS:
        return _CONSTANTS[condition]
    if holds is None:
        return noted(f"it is not known whether {plainly(condition, value=value)}", value)
    if 0 < level < 1:
        words = "it is doubtful that " * (not holds) + plainly(condition, value=value)
        return noted(words, value, f"confidence {number(level)}")
    words = plainly(condition, holds, value=value)
    return noted(words, value * (not words.endswith(value.removeprefix("it"))))


def plainly(condition: str, holds: bool = True, verb: str = "is", value: str = "") -> str:
    """That it holds, or that it fails. The case's `value` tells dates from numbers."""
    outer = _outermost(condition := condition.strip())
    if re.fullmatch(r"\(_*\)", outer):
        return plainly(condition[1:-1], holds, verb, value)
    for word, sign in _JOINTS.items():
        if len(parts := _split(condition, sign)) > 1:
            if word == "xor":
                return _as_a_whole(condition, holds, verb)
            joint = word if holds else {"and": "or", "or": "and"}[word]
            first, *others = (plainly(part, holds, verb, value) for part in parts)
            subject = "".join(first.partition(f" {verb} ")[:2])
            return f" {joint} ".join(fewer([first, *(x.removeprefix(subject) for x in others)]))
    if negation := _NEGATION.match(outer):
        return plainly(condition[negation.end() :], not holds, verb, value)
    if not (found := _SIGN.search(outer)):
        return _as_a_whole(condition, holds, verb)
    subject, sign, bound = condition[: found.start()], found[0].lower(), condition[found.end() :]
    dated = rf"(^|, )(it|{re.escape(_name(subject))}) is {_DATE}"
    is_date = re.match(rf"[\s(\[]*{_DATE}", bound) or re.search(dated, value)
    words = _FOR_DATES if is_date else _FOR_NUMBERS
    holds ^= sign in ("!=", "<>") or sign.startswith("not")
    return f"{_name(subject)} {verb} {_relation(sign, bound.strip(), holds, words)}"


def _relation(sign: str, bound: str, holds: bool, words: dict[str, str]) -> str:
    if sign in words:
        return f"{words[sign if holds else _OPPOSITES[sign]]} {_name(bound)}"
    end, bound = _END.search(bound), _END.sub("", bound)
    items = _split(bound[1:-1], ",") if sign.endswith("in") else [bound]
    if bound.startswith("{") or len(items) != 2:
        *others, last = fewer([*map(_name, items)])
        listed = f"{', '.join(others)} or {last}" if others else last
        return listed if holds else f"not {listed}"
    signs = ">" + "=" * (bound[0] == "["), "<" + "=" * (bound[-1] == "]")
    ends = [
        _relation(sign, item, holds, words)
        for sign, item, which in zip(signs, items, ("lower", "upper"), strict=True)
        if (end[1] == which if end else not re.fullmatch(r"\s*[-+]?inf\s*", item, re.IGNORECASE))
    ]
    return (" and " if holds else " or ").join(ends) or "not " * (not holds) + "any number"


def _as_a_whole(condition: str, holds: bool, verb: str) -> str:
    return f"{_name(condition)} {verb} {'true' if holds else 'false'}"


def _name(word: str) -> str:
    word = word.strip()
    return "blank" if word == "?" else unquote(word) if re.fullmatch(STRING, word) else word


def _split(text: str, sign: str) -> list[str]:
    cuts = [found.span() for found in re.finditer(sign, _outermost(text), re.IGNORECASE)]
    bounds = [0, *(end for cut in cuts for end in cut), len(text)]
    return [text[start:stop] for start, stop in zip(bounds[::2], bounds[1::2], strict=True)]


def _outermost(text: str) -> str:
    """With `_` for each character of a string, and for all that stands in brackets."""
    masked, depth, start = list(text), 0, 0
    for found in _ENCLOSING.finditer(text):
        start = start if depth else found.start()
        depth += bool(found[1]) - bool(found[2])
        if not depth:
            masked[start + 1 : found.end() - 1] = "_" * (found.end() - start - 2)
    return "".join(masked)
