import random
import re

import pytest

import rulenet
from conftest import EXAMPLES
from oracle import RandomRules
from rulenet.editor.formatting import formatted
from rulenet.language.parser import tokens_of

UNTIDY = """

# head
INPUT  x:number[ -1,5 ) #a
input Rule;input "a  #b"   # b
target single - layer
let y=min( x,- 2)* + -1


rule r "T":IF !( x>1)&&atleast (1,Rule,"a  #b") THEN p
ELSE if y in[1,2)
      # why
and ¬ Rule then
q else r ; # end
"""
TIDY = """# head
input x: number [-1, 5)  #a
input Rule
input "a  #b"  # b
target single-layer
let y = min(x, -2) * + -1

rule r "T": if !(x > 1) && atleast(1, Rule, "a  #b") then p
  else if y in [1, 2)
    # why
    and ¬Rule then
    q else r  # end
"""


def test_the_layout():
    assert formatted(UNTIDY) == TIDY == formatted(TIDY)


TEXTS = [path.read_text("utf-8") for path in sorted(EXAMPLES.glob("*.rules"))]


@pytest.mark.parametrize("seed", range(40))
def test_meaning_and_comments_are_kept_and_a_second_run_changes_nothing(seed):
    text, r = TEXTS[seed] if seed < len(TEXTS) else RandomRules(seed).text, random.Random(seed)
    words = [text[token.start_pos : token.end_pos] for token in tokens_of(text)]
    gaps = [" ", " ", "  ", "\t", "\n", "\n\n\n", " # c{};\n", "\n#d{}\n"]
    untidy = "".join(word + r.choice(gaps).format(i) for i, word in enumerate(words))
    tidy = formatted(untidy)
    before, after = (rulenet.compile(x).rulebase for x in (text, tidy))
    assert (after.nodes, after.schema, after.target) == (before.nodes, before.schema, before.target)
    assert re.findall(r"#[cd]\d+|# c\d+;", tidy) == re.findall(r"#[cd]\d+|# c\d+;", untidy)
    assert formatted(tidy) == tidy


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_keeps_its_encoding_and_line_breaks(run, tmp_path, encoding):
    (path := tmp_path / "a.rules").write_bytes(untidy := "if é&b then c\r\n".encode(encoding))
    run("fmt", "--check", path, code=1)
    assert path.read_bytes() == untidy
    run("fmt", path)
    assert path.read_bytes() == "if é & b then c\r\n".encode(encoding)
    run("fmt", "--check", path)


def test_an_error_changes_no_file(run, tmp_path):
    (good := tmp_path / "a.rules").write_text("if a&b then c")
    (tmp_path / "b.rules").write_text("if a & then c")
    assert "b.rules:1:8" in run("fmt", good, "b.rules", code=2).stderr
    assert good.read_text() == "if a&b then c"
    assert run("fmt", "-", stdin="if a&b then c").stdout == "if a & b then c\n"
