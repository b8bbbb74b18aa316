"""One layout for rule text. It keeps the author's words, comments and line breaks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import groupby

from lark import Lark, ParseTree, Token, Tree, UnexpectedInput

from rulenet.collector import collector_paused
from rulenet.language.parser import grammar, parse_statements
from rulenet.language.syntax import Problems

_INDENT = "  "
_DEEPEST = 20  # beyond it, indenting would only make the file grow with the square of the depth
_NO_SPACE_AFTER = frozenset("([{!¬")
_NO_SPACE_BEFORE = frozenset(")]},:")


@dataclass
class _Line:
    code: str = ""
    comment: str = ""
    depth: int = 0


@collector_paused()
def formatted(source: str, filename: str = "<rules>") -> str:
    """With the kind of line break that the source has."""
    text = unix(source)
    lines = _lines(text, _tree(text, filename))
    newline = "\r\n" if "\r\n" in source else "\n"
    return "".join(line + newline for line in _laid_out(lines))


def unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def is_keyword(token: Token) -> bool:
    return token.type not in ("NAME", "NUMBER", "STRING") and token.isalpha()


@cache
def _lossless() -> Lark:
    return Lark(
        grammar(), parser="lalr", lexer="basic", keep_all_tokens=True, maybe_placeholders=False
    )


def _tree(text: str, filename: str) -> ParseTree:
    """It keeps every token, and all between those is space or comment."""
    try:
        return _lossless().parse(text)
    except UnexpectedInput:
        parse_statements(Problems(text, filename))  # which words the error as the compiler does
        raise


def _leaves(tree: ParseTree) -> Iterator[tuple[Token, ParseTree]]:
    """In the order of the text, each with the tree that it hangs from."""
    pending = [(child, tree) for child in reversed(tree.children)]
    while pending:
        part, parent = pending.pop()
        if isinstance(part, Tree):
            pending += [(child, part) for child in reversed(part.children)]
        else:
            yield part, parent


def _lines(text: str, tree: ParseTree) -> list[_Line]:
    lines, end = [_Line()], 0
    for statement in tree.children:
        if isinstance(statement, Token):  # a `;`, which a line break replaces
            continue
        depths = _depths(statement)
        before: tuple[Token, ParseTree] | None = None
        for token, parent in _leaves(statement):
            depth = depths[token.start_pos] if before else 0
            if (gap := text[end : token.start_pos]).strip(" "):
                _add_gap(lines, gap, depth)
            if lines[-1].code and not before:
                lines.append(_Line())
            word = token.lower() if is_keyword(token) and parent.data != "word" else token
            space = before is not None and _spaced(*before, token, parent, statement)
            lines[-1].code += f" {word}" if space and lines[-1].code else word
            before, end = (token, parent), token.end_pos or 0
    _add_gap(lines, text[end:], 0)
    return lines


def _add_gap(lines: list[_Line], gap: str, depth: int) -> None:
    """The comments and line breaks between two tokens."""
    for index, piece in enumerate(gap.split("\n")):
        if index:
            lines.append(_Line(depth=depth))
        if "#" in piece:
            lines[-1].comment = piece[piece.index("#") :].rstrip()


def _depths(statement: ParseTree) -> dict[int | None, int]:
    """How far each token is indented if it starts a line. An `else` stands under its `if`."""
    depths: dict[int | None, int] = {}
    pending = [(statement, 0)]
    for tree, depth in pending:
        is_rule, after_else = tree.data == "rule", False
        for child in tree.children:
            if isinstance(child, Token):
                aligned = is_rule and child.type in ("IF", "ELSE")
                depths[child.start_pos] = depth + (is_rule or tree is statement) - aligned
                after_else = child.type == "ELSE"
            else:
                chained = after_else and child.data == "rule"
                pending.append((child, depth + ((is_rule or tree is statement) and not chained)))
    return depths


def _spaced(
    left: Token, above: ParseTree, right: Token, parent: ParseTree, statement: ParseTree
) -> bool:
    if above.data == "sign":
        return parent.data == "sign"  # `+-` is a token of its own
    if statement.data == "target":
        return "-" not in (left, right)
    is_call = right == "(" and above is parent and parent.data in ("call", "atleast")
    opens_operand = is_call and left is parent.children[0]
    return not (opens_operand or left in _NO_SPACE_AFTER or right in _NO_SPACE_BEFORE)


def _laid_out(lines: list[_Line]) -> Iterator[str]:
    """One blank line parts two paragraphs, and the comments of neighbouring lines line up."""
    paragraphs = groupby(lines, lambda line: bool(line.code or line.comment))
    for index, paragraph in enumerate(list(group) for filled, group in paragraphs if filled):
        yield from [""] * bool(index)
        for _, group in groupby(paragraph, lambda line: bool(line.code and line.comment)):
            run = [(_INDENT * min(x.depth, _DEEPEST) + x.code, x) for x in group]
            width = max(len(code) for code, _ in run)
            for code, line in run:
                yield (
                    f"{code:<{width}}  {line.comment}"
                    if line.code and line.comment
                    else code + line.comment
                )
