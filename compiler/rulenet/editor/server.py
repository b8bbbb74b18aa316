"""The language server: it turns the protocol's positions into offsets, and asks the compiler."""

import asyncio
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.metadata import version
from itertools import accumulate
from threading import Lock
from typing import Any

from lark import UnexpectedCharacters
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.workspace import PositionCodec

from rulenet.checking.apart import check_apart
from rulenet.checking.report import FAILING
from rulenet.collector import collector_paused
from rulenet.editor.formatting import formatted, is_keyword, unix
from rulenet.editor.symbols import Mention, Symbols, name_of
from rulenet.errors import RuleError, RulenetError
from rulenet.language import parse
from rulenet.language.parser import tokens_of
from rulenet.language.syntax import Mistake
from rulenet.language.unparse import spell
from rulenet.rulebase import Span

_PAUSE = 0.15  # seconds without a keystroke, before the rules are compiled
_READ_AT_ONCE = 50_000  # characters; the names of a longer text are read in the background
_KEYWORDS = "if then else otherwise input output let rule payoff target atleast and or not xor in"
_KINDS = {
    "input": ("parameter", lsp.CompletionItemKind.Field),
    "let": ("variable", lsp.CompletionItemKind.Variable),
    "output": ("property", lsp.CompletionItemKind.Property),
    "conclusion": ("variable", lsp.CompletionItemKind.Variable),
    "value": ("enumMember", lsp.CompletionItemKind.EnumMember),
}
_LITERALS = {
    "NUMBER": "number",
    "DATE": "number",
    "STRING": "string",
    "TEXT": "string",
    "NAME": None,
}
_COLOURS = [
    *dict.fromkeys(colour for colour, _ in _KINDS.values()),
    *("keyword", "operator", "number", "string", "comment"),
]
_SUBJECT = re.compile(r'("[^"]*"|[\w.]+)\s*(?:[!=]?=|<>|(?:not\s+)?in\s*\{(?:[^}]*,)?)\s*\w*$')


@dataclass
class _Text:
    """A document with `\\n` for its line breaks, which leaves every position as it is."""

    text: str
    codec: PositionCodec

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.lines[:-1])]

    def offset(self, position: lsp.Position) -> int:
        row = min(position.line, len(self.lines) - 1)
        widths = accumulate(map(self.codec.client_num_units, self.lines[row]))
        return self._starts[row] + bisect_right(list(widths), position.character)

    def position(self, offset: int) -> lsp.Position:
        row = bisect_right(self._starts, offset) - 1
        before = self.lines[row][: offset - self._starts[row]]
        return lsp.Position(row, self.codec.client_num_units(before))

    def range(self, span: Span) -> lsp.Range:
        return lsp.Range(*map(self.position, span))

    def line(self, number: int) -> lsp.Range:
        start, line = self._starts[number - 1], self.lines[number - 1]
        return self.range((start + len(line) - len(line.lstrip()), start + len(line)))


class _Server(LanguageServer):
    def __init__(self) -> None:
        super().__init__("rulenet", version("rulenet"))
        self.checks: dict[str, asyncio.Task[None]] = {}
        self.last_good: dict[str, Symbols] = {}

    def text(self, uri: str) -> _Text:
        source = unix(self.workspace.get_text_document(uri).source)
        return _Text(re.sub("^\ufeff", " ", source), self.workspace.position_codec)

    def symbols(self, uri: str) -> Symbols | None:
        """While the text is broken or still being read, those that it last had."""
        text = self.text(uri).text
        can_wait = len(text) <= _READ_AT_ONCE or uri not in self.last_good
        if can_wait and (symbols := _symbols(text)):
            self.last_good[uri] = symbols
        return self.last_good.get(uri)

    def mention(self, uri: str, position: lsp.Position) -> tuple[_Text, Symbols, Mention] | None:
        text = self.text(uri)
        symbols = _symbols(text.text)
        mention = symbols and symbols.at(text.offset(position))
        return (text, symbols, mention) if symbols and mention else None

    def publish(self, uri: str, diagnostics: list[lsp.Diagnostic]) -> None:
        self.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, diagnostics))


_READING = Lock()


def _symbols(text: str) -> Symbols | None:
    with _READING:  # so that a request waits for the background's work, and does not repeat it
        return _read(text)


@lru_cache(maxsize=4)
def _read(text: str) -> Symbols | None:
    with suppress(RulenetError):
        return Symbols(text)
    return None


server = _Server()


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def changed(params: lsp.DidOpenTextDocumentParams | lsp.DidChangeTextDocumentParams) -> None:
    uri = params.text_document.uri
    if earlier := server.checks.get(uri):
        earlier.cancel()
    server.checks[uri] = asyncio.create_task(_diagnose(uri))


@server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
def closed(params: lsp.DidCloseTextDocumentParams) -> None:
    uri = params.text_document.uri
    server.checks.pop(uri).cancel()
    server.last_good.pop(uri, None)
    server.publish(uri, [])


async def _diagnose(uri: str) -> None:
    """Errors at once, and the findings of `check` when it has them."""
    await asyncio.sleep(_PAUSE)
    text = server.text(uri)
    errors = await asyncio.to_thread(_errors, text)
    server.publish(uri, errors)
    symbols = await asyncio.to_thread(_symbols, text.text)
    if symbols:
        server.last_good[uri] = symbols
    if symbols and not errors:
        findings = (await check_apart(text.text)).get("findings", [])
        server.publish(uri, [x for found in findings for x in _finding(found, text, symbols)])


def _errors(text: _Text) -> list[lsp.Diagnostic]:
    try:
        parse(text.text)
    except RuleError as error:
        read = _Text(unicodedata.normalize("NFC", text.text), text.codec)
        faults = [(read.range((x.start, x.end)), f"{x.message}\n{x.help}") for x in error.problems]
    except RulenetError as error:
        faults = [(text.line(1), str(error).replace("<rules>", "this file"))]
    else:
        return []
    severity = lsp.DiagnosticSeverity.Error
    return [lsp.Diagnostic(at, words.strip(), severity, source="rulenet") for at, words in faults]


def _finding(found: dict[str, Any], text: _Text, symbols: Symbols) -> Iterator[lsp.Diagnostic]:
    """At its rules or, without any, where its output or input is defined."""
    places = [text.line(line) for line in dict.fromkeys(found["lines"])]
    if not places:
        symbol = symbols.named(found["output"] or next(iter(found["inputs"]), ""))
        mentions = symbols.of(symbol) if symbol else []
        places = [text.range(mentions[0].span) if mentions else text.line(1)]
    when = found["condition"] and f"when {found['condition']}"
    message = "\n".join(filter(None, [found["message"], when, found["help"]]))
    severities = lsp.DiagnosticSeverity
    severity = severities.Warning if found["kind"] in FAILING else severities.Information
    for place in places:
        yield lsp.Diagnostic(place, message, severity, code=found["kind"], source="rulenet")


@server.feature(lsp.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, lsp.SemanticTokensLegend(_COLOURS, []))
@collector_paused()
def colours(params: lsp.SemanticTokensParams) -> lsp.SemanticTokens:
    text, symbols = server.text(params.text_document.uri), server.symbols(params.text_document.uri)
    data, last_row, last_column, width = [], 0, 0, text.codec.client_num_units
    for row, line in enumerate(text.lines):
        for start, end, colour, name in _scanned(line):
            if name and symbols and (symbol := symbols.alone(name)):
                colour = _KINDS[symbol.kind][0]
            if colour:
                if not line.isascii():
                    start, end = width(line[:start]), width(line[:end])
                step = start - last_column * (row == last_row)
                data += [row - last_row, step, end - start, _COLOURS.index(colour), 0]
                last_row, last_column = row, start
    return lsp.SemanticTokens(data)


@lru_cache(maxsize=2**15)
def _scanned(line: str) -> list[tuple[int, int, str | None, str]]:
    """Each token's span, colour and name, as far as the line can be read, and then its comment."""
    tokens, end = [], 0
    with suppress(UnexpectedCharacters, Mistake):
        for token in tokens_of(line):
            end, name = token.end_pos or 0, name_of(token) * (token.type in ("NAME", "STRING"))
            colour = _LITERALS.get(token.type, "keyword" if is_keyword(token) else "operator")
            tokens.append((token.start_pos or 0, end, colour, name))
    if (rest := line[end:].lstrip()).startswith("#"):
        tokens.append((len(line) - len(rest), len(line), "comment", ""))
    return tokens


@server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["=", "{"]))
def complete(params: lsp.CompletionParams) -> list[lsp.CompletionItem]:
    """After `name =`, its values. Elsewhere every name, and the keywords."""
    text, symbols = server.text(params.text_document.uri), server.symbols(params.text_document.uri)
    before = text.text[: text.offset(params.position)].rpartition("\n")[2]
    subject = _SUBJECT.search(before[-1000:])
    values = symbols.values(subject[1].strip('"')) if symbols and subject else []
    offered = values or (symbols.all() if symbols else [])
    items = [
        lsp.CompletionItem(
            spell(x.name, value=bool(x.owner)), kind=_KINDS[x.kind][1], detail=x.owner or x.kind
        )
        for x in offered
    ]
    keywords = () if values else _KEYWORDS.split()
    return items + [lsp.CompletionItem(x, kind=lsp.CompletionItemKind.Keyword) for x in keywords]


@server.feature(lsp.TEXT_DOCUMENT_HOVER)
def hover(params: lsp.HoverParams) -> lsp.Hover | None:
    if not (found := server.mention(params.text_document.uri, params.position)):
        return None
    text, symbols, mention = found
    words = lsp.MarkupContent(lsp.MarkupKind.PlainText, symbols.describe(mention.symbol))
    return lsp.Hover(words, text.range(mention.span))


@server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
def definition(params: lsp.DefinitionParams) -> lsp.Location | None:
    if not (found := server.mention(params.text_document.uri, params.position)):
        return None
    text, symbols, mention = found
    return lsp.Location(params.text_document.uri, text.range(symbols.of(mention.symbol)[0].span))


@server.feature(lsp.TEXT_DOCUMENT_RENAME)
def rename(params: lsp.RenameParams) -> lsp.WorkspaceEdit | None:
    if not (found := server.mention(params.text_document.uri, params.position)):
        return None
    text, symbols, mention = found
    try:
        edits = symbols.renaming(mention.symbol, params.new_name)
    except RulenetError as error:
        message = str(error).partition("\n")[0]
        raise JsonRpcException(message, lsp.LSPErrorCodes.RequestFailed) from None
    changes = [lsp.TextEdit(text.range(span), word) for span, word in edits]
    return lsp.WorkspaceEdit({params.text_document.uri: changes})


@server.feature(lsp.TEXT_DOCUMENT_FORMATTING)
def format(params: lsp.DocumentFormattingParams) -> list[lsp.TextEdit] | None:
    """Nothing, while there is a syntax error."""
    text = server.text(params.text_document.uri)
    with suppress(RuleError):
        tidy = formatted(text.text)
        return [lsp.TextEdit(text.range((0, len(text.text))), tidy)] * (tidy != text.text)
    return None
