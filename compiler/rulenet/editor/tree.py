"""Rule text as a lossless tree: every token is kept, and all between them is space or comment."""

from collections.abc import Iterator
from functools import cache

from lark import Lark, ParseTree, Token, Tree, UnexpectedCharacters

from rulenet.language.parser import grammar, parse_statements
from rulenet.language.syntax import Problems


@cache
def _parser() -> Lark:
    return Lark(
        grammar(), parser="lalr", lexer="basic", keep_all_tokens=True, maybe_placeholders=False
    )


def tree_of(text: str, filename: str = "<rules>") -> ParseTree:
    """The text has `\\n` for its line breaks. A syntax error reads as the compiler's does."""
    parse_statements(Problems(text, filename))
    return _parser().parse(text)


def tokens_of(tree: ParseTree) -> Iterator[tuple[Token, ParseTree]]:
    """In the order of the text, each with the tree that it hangs from."""
    pending = [(child, tree) for child in reversed(tree.children)]
    while pending:
        part, parent = pending.pop()
        if isinstance(part, Tree):
            pending += [(child, part) for child in reversed(part.children)]
        else:
            yield part, parent


def scan(line: str) -> Iterator[Token]:
    """The tokens and the comment of a line, as far as it can be read."""
    try:
        yield from _parser().lex(line, dont_ignore=True)
    except UnexpectedCharacters:
        return


def is_keyword(token: Token) -> bool:
    return token.type not in ("NAME", "NUMBER") and token.isalpha()


def unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
