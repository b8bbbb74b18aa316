"""`rulenet lsp`, driven by a real client."""

import asyncio
import sys

import pytest
import pytest_lsp
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

import rulenet
from conftest import EXAMPLES
from rulenet.editor.symbols import Symbols

URI = "file:///policy.rules"
DOCUMENT = lsp.TextDocumentIdentifier(URI)
RULES = """input car: sedan, "😀 car", truck
input speed: number  # km/h
output action: pass, fine
output notes: list
if car = "😀 car" & speed > 90 then fine, notes += speed
if truck then pass
if speed > 5 & speed < 1 then pass
if truck & speed > 200 then fine
""".replace("\n", "\r\n")

served = pytest.mark.asyncio


@pytest_lsp.fixture(config=pytest_lsp.ClientServerConfig([sys.executable, "-m", "rulenet", "lsp"]))
async def client(lsp_client: pytest_lsp.LanguageClient):
    capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    started = await lsp_client.initialize_session(lsp.InitializeParams(capabilities))
    lsp_client.legend = started.capabilities.semantic_tokens_provider.legend.token_types
    document = lsp.TextDocumentItem(URI, "rules", 1, RULES)
    lsp_client.text_document_did_open(lsp.DidOpenTextDocumentParams(document))
    yield
    await lsp_client.shutdown_session()


def retype(client, text):
    version = lsp.VersionedTextDocumentIdentifier(2, URI)
    change = lsp.TextDocumentContentChangeWholeDocument(text)
    client.text_document_did_change(lsp.DidChangeTextDocumentParams(version, [change]))


async def diagnostics(client):
    async with asyncio.timeout(60):
        while True:
            await client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
            if client.diagnostics[URI]:
                return client.diagnostics[URI]


def at(line, character):
    return {"text_document": DOCUMENT, "position": lsp.Position(line, character)}


@served
async def test_findings_then_errors_then_completion_in_the_broken_text(client):
    found = {(x.code, x.range.start.line) for x in await diagnostics(client)}
    assert found >= {("gap", 2), ("conflict", 5), ("conflict", 7), ("dead", 6)}
    retype(client, RULES + 'if car = "😀 car" & sped > 1 then fine')
    (error,) = await diagnostics(client)
    assert "did you mean `speed`" in error.message
    assert error.range == lsp.Range(lsp.Position(8, 20), lsp.Position(8, 24))
    retype(client, RULES + "if car = ")
    values = await client.text_document_completion_async(lsp.CompletionParams(**at(8, 9)))
    assert [item.label for item in values] == ["sedan", '"😀 car"', "truck"]
    names = await client.text_document_completion_async(lsp.CompletionParams(**at(8, 3)))
    assert {"speed", "truck", "atleast"} <= {item.label for item in names}


@served
async def test_hover_definition_and_colours(client):
    hover = await client.text_document_hover_async(lsp.HoverParams(**at(5, 4)))
    assert hover.contents.value.startswith("value truck of car\nline 1: input car:")
    place = await client.text_document_definition_async(lsp.DefinitionParams(**at(5, 4)))
    assert place.range == lsp.Range(lsp.Position(0, 28), lsp.Position(0, 33))
    retype(client, "if a > 1 then b # c")
    tokens = await client.text_document_semantic_tokens_full_async(
        lsp.SemanticTokensParams(DOCUMENT)
    )
    assert list(tokens.data[1::5]) == [0, 3, 2, 2, 2, 5, 2]
    colours = " ".join(client.legend[kind] for kind in tokens.data[3::5])
    assert colours == "keyword parameter operator number keyword enumMember comment"


@served
async def test_rename_and_formatting(client):
    edit = await client.text_document_rename_async(lsp.RenameParams(**at(1, 7), new_name="km h"))
    edits = [(x.range.start.line, x.range.start.character) for x in edit.changes[URI]]
    assert edits == [(1, 6), (4, 20), (6, 3), (6, 15), (7, 11)]
    assert edit.changes[URI][0].new_text == '"km h"'
    with pytest.raises(JsonRpcException, match="already in use"):
        await client.text_document_rename_async(lsp.RenameParams(**at(1, 7), new_name="truck"))
    retype(client, "if a&b\r\nthen c")
    params = lsp.DocumentFormattingParams(DOCUMENT, lsp.FormattingOptions(2, True))
    (change,) = await client.text_document_formatting_async(params)
    assert (change.new_text, change.range.end) == ("if a & b\n  then c\n", lsp.Position(1, 6))


@pytest.mark.parametrize("name", ["credit", "news2", "speeding", "guard", "five"])
def test_renaming_any_name_keeps_the_rules(name):
    text = (EXAMPLES / f"{name}.rules").read_text("utf-8")
    symbols, nodes = Symbols(text), rulenet.compile(text).rulebase.nodes
    for symbol in {mention.symbol for mention in symbols.mentions}:
        renamed = text
        for (start, end), word in reversed(symbols.renaming(symbol, f"{symbol.name} 2")):
            renamed = renamed[:start] + word + renamed[end:]
        assert renamed != text
        assert rulenet.compile(renamed).rulebase.nodes == nodes, symbol
