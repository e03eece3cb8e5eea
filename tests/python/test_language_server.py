"""`camelot lsp`, through the client of pytest-lsp."""

import os
from collections.abc import AsyncIterator
from pathlib import Path

import pytest
import pytest_lsp
from helpers import EXAMPLES, camelot, write
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException
from pytest_lsp import ClientServerConfig, LanguageClient

pytestmark = pytest.mark.asyncio

MODEL = """#include "shared.h"
#define LEVEL(n) (cross[n]_h + cell_z)
cadef {
  dimension 2;
  domain z;
  state (float z, h; char wet);  // metres
  neighbor cross[2] ([0,-1]North, [0,1]South);
  parameter (rate 0.5);
}
typedef struct { float depth, speed; } Flow;
// What leaves in a step.
float outflow(Flow flow, float h) { return flow.depth * h * rate; }
{
  /* 🌋 é */ Flow flow = {cell_h, GRAVITY};
  for (int i = 0; i < 2; i++) flow.speed += LEVEL(i) + cross_h[i];
  update(cell_h, North_h - outflow(flow, South_h));
  // HERE
}
steering { float k = 2; rate = k / region_max(All, h * z); }
"""


SERVER = [os.environ["CAMELOT"], "lsp", "--define", "GIVEN=2"]


@pytest_lsp.fixture(config=ClientServerConfig(server_command=SERVER))
async def client(lsp_client: LanguageClient) -> AsyncIterator[None]:
    capabilities = pytest_lsp.client_capabilities("neovim")
    await lsp_client.initialize_session(lsp.InitializeParams(capabilities=capabilities))
    yield
    await lsp_client.shutdown_session()


class Buffer:
    """A model that is open in the editor, in a folder whose name needs escaping."""

    def __init__(self, client: LanguageClient) -> None:
        Path("my models").mkdir()
        write("my models/shared.h", "// On Earth.\nconst float GRAVITY = 9.81;\n")
        self.client, self.text, self.version = client, "", 0
        self.uri = Path("my models/m.cpt").absolute().as_uri()
        self.name = lsp.TextDocumentIdentifier(self.uri)

    async def type(self, text: str) -> list[lsp.Diagnostic]:
        self.text, self.version = text, self.version + 1
        if self.version == 1:
            item = lsp.TextDocumentItem(self.uri, "carpet", 1, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))
        else:
            name = lsp.VersionedTextDocumentIdentifier(version=self.version, uri=self.uri)
            change = lsp.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(name, [change]))
        await self.client.wait_for_notification(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        return list(self.client.diagnostics[self.uri])

    def after(self, words: str) -> lsp.Position:
        lines = self.text[: self.text.index(words) + len(words)].split("\n")
        return lsp.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)

    def offset(self, position: lsp.Position) -> int:
        lines = self.text.splitlines(keepends=True)
        before = lines[position.line].encode("utf-16-le")[: 2 * position.character]
        return sum(map(len, lines[: position.line])) + len(before.decode("utf-16-le"))

    def shown(self, span: lsp.Range) -> str:
        return self.text[self.offset(span.start) : self.offset(span.end)]

    async def completions(self, typed: str) -> list[str]:
        await self.type(MODEL.replace("// HERE", typed))
        params = lsp.CompletionParams(self.name, self.after(f"));\n  {typed}"))
        return [it.label for it in (await self.client.text_document_completion_async(params)).items]

    async def hover(self, words: str) -> str:
        params = lsp.HoverParams(self.name, self.after(words))
        return (await self.client.text_document_hover_async(params)).contents.value

    async def renamed(self, words: str, name: str) -> str:
        params = lsp.RenameParams(self.name, self.after(words), name)
        (changes,) = (await self.client.text_document_rename_async(params)).document_changes
        text = self.text
        for edit in reversed(changes.edits):
            text = (
                text[: self.offset(edit.range.start)] + name + text[self.offset(edit.range.end) :]
            )
        return text


async def test_errors_come_and_go_as_one_types(client: LanguageClient) -> None:
    buffer = Buffer(client)
    assert await buffer.type(MODEL.replace("\n", "\r\n")) == []
    (error,) = await buffer.type(MODEL.replace("GRAVITY}", "GRAVTY}"))
    assert buffer.shown(error.range) == "GRAVTY" and "did you mean `GRAVITY`" in error.message
    write("my models/shared.h", "const float GRAVITY = ;")
    (error,) = await buffer.type(MODEL)
    assert buffer.shown(error.range) == "shared.h" and error.message.startswith("shared.h:1: ")


async def test_completion_in_unfinished_statements(client: LanguageClient) -> None:
    buffer = Buffer(client)
    for start in ["", "update(cell_h, ", "if (1) { float a = (2 * ", "for (int i = 0; i < "]:
        assert await buffer.completions(start + "North_") == ["North_z", "North_h", "North_wet"]
        assert await buffer.completions(start + "flow.") == ["depth", "speed"]
        assert (await buffer.completions(start + "flo"))[:2] == ["flow", "Flow"]
    assert await buffer.completions("cross[1]_w") == ["_wet"]
    assert await buffer.completions("Minimise") == ["MinimiseDifferences"]
    assert "i" not in await buffer.completions("i")
    assert await buffer.completions("// North_") == []


async def test_hover_and_definitions(client: LanguageClient) -> None:
    buffer = Buffer(client)
    await buffer.type(MODEL.replace("// HERE", "update(cell_"))
    assert "float h" in await buffer.hover("North_h") and "metres" in await buffer.hover("North_h")
    assert "[0,-1]North" in await buffer.hover("cell_h, Nor")
    function = await buffer.hover("- outf")
    assert "float outflow(Flow flow, float h)" in function and "What leaves in a step." in function
    assert "The maximum over" in await buffer.hover("region_m")
    for words, uri, line in [
        ("flow.depth * h", buffer.uri, 11),
        ("All, h", buffer.uri, 5),
        ("rate = k", buffer.uri, 18),
        ("+= LEV", buffer.uri, 1),
        ("GRAV", Path("my models/shared.h").absolute().as_uri(), 1),
    ]:
        params = lsp.DefinitionParams(buffer.name, buffer.after(words))
        found = await client.text_document_definition_async(params)
        assert (found.uri, found.range.start.line) == (uri, line), words


async def test_renaming(client: LanguageClient) -> None:
    buffer = Buffer(client)
    await buffer.type(MODEL)
    expected = (
        MODEL.replace("_h", "_water").replace("z, h;", "z, water;").replace("All, h", "All, water")
    )
    assert await buffer.renamed("North_h", "water") == expected
    assert await buffer.renamed("neighbor cross", "ends") == MODEL.replace("cross", "ends")
    assert await buffer.renamed("flow.speed", "u") == MODEL.replace("speed", "u")
    for name in ["z", "int", "2x", "step"]:
        with pytest.raises(JsonRpcException):
            await buffer.renamed("North_h", name)


async def test_renaming_is_checked_with_the_given_macros(client: LanguageClient) -> None:
    buffer = Buffer(client)
    pasting = "#define OWN(name) cell_##name\ncadef { dimension 1; state (float a); }\n"
    assert await buffer.type(pasting + "{ update(cell_a, OWN(a) + GIVEN); }") == []
    with pytest.raises(JsonRpcException, match="would have errors"):
        await buffer.renamed("float a", "b")


async def test_renaming_every_name_of_an_example_changes_no_result(client: LanguageClient) -> None:
    buffer = Buffer(client)
    await buffer.type((EXAMPLES / "landscape.cpt").read_text())
    names = await client.text_document_document_symbol_async(lsp.DocumentSymbolParams(buffer.name))
    assert len(names) > 15
    for number in range(len(names)):
        params = lsp.DocumentSymbolParams(buffer.name)
        symbol = (await client.text_document_document_symbol_async(params))[number]
        before = buffer.text[: buffer.offset(symbol.range.end)]
        assert await buffer.type(await buffer.renamed(before, f"name{number}")) == []
    assert "receiver]_next" not in buffer.text
    write("renamed.cpt", buffer.text)
    for model, records in [("renamed.cpt", "a.csv"), (EXAMPLES / "landscape.cpt", "b.csv")]:
        camelot(f"run {model} --size 20x20 --steps 3 --backend interpreter --records {records}")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()


async def test_a_hint_stands_on_the_line_that_blocks_fusion(client: LanguageClient) -> None:
    buffer = Buffer(client)
    await buffer.type(MODEL)
    everywhere = lsp.Range(lsp.Position(0, 0), lsp.Position(30, 0))
    hints = await client.text_document_inlay_hint_async(
        lsp.InlayHintParams(buffer.name, everywhere)
    )
    (hint,) = [it for it in hints if it.label.startswith("no fusion")]
    assert hint.position == buffer.after("h * z); }")
