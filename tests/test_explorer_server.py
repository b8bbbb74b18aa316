import json
import re
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest

import rulenet
from conftest import EXAMPLES
from exploring import exploring
from rulenet.explorer import picture
from rulenet.explorer.scene import Scene, controls
from rulenet.explorer.source import Source

FIVE = EXAMPLES / "five.rules"


@pytest.fixture(scope="module")
def address():
    with exploring("-", stdin=FIVE.read_text()) as address:
        yield urlsplit(address)


def send(address, path, body=None, **headers):
    connection = HTTPConnection(address.hostname, address.port, timeout=60)
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("GET" if body is None else "POST", path, body, headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


def test_it_listens_on_loopback_under_a_strict_policy(address):
    assert address.hostname == "127.0.0.1"
    response = send(address, "/", Host=f"localhost:{address.port}")
    policy = response.getheader("Content-Security-Policy")
    assert response.status == 200
    assert "default-src 'none'" in policy
    assert set(re.findall(r" ([^ ;]+)(?:;|$)", policy)) == {"'none'", "'self'"}


@pytest.mark.parametrize("path", ["/", "/api/outline"])
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rules.example"}, 400),
        ({"Host": "localhost.rules.example"}, 400),
        ({"Origin": "http://rules.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "cross-site"}, 403),
        ({"Sec_Fetch_Site": "same-site"}, 403),
    ],
)
def test_foreign_requests_are_refused(address, path, headers, status):
    assert send(address, path, **headers).status == status


def test_it_serves_only_its_own_static_files(address):
    assert send(address, "/page.js").status == 200
    assert send(address, "/../server.py").status == 404


def test_bad_questions_are_refused(address):
    scene = json.loads(send(address, "/api/outline").text)["scene"]["id"]
    decide = f"/api/decide?{urlencode({'scene': scene})}"
    assert send(address, "/api/decide?scene=older", '{"case": {}}').status == 409
    assert [send(address, decide, body).status for body in ("", "[]", "{}")] == [400] * 3
    assert "not a value of A" in send(address, decide, '{"case": {"A": "A9"}}').text
    assert "unknown target" in send(address, "/api/outline?target=nope").text


def test_rules_from_standard_input_can_change_target(address):
    reply = json.loads(send(address, "/api/outline?target=fuzzy").text)
    assert (reply["fault"], reply["scene"]["target"]) == (None, "fuzzy")


def test_a_taken_port_and_a_missing_source_are_errors(address, run):
    assert "cannot listen" in run("explore", FIVE, "--port", address.port, code=2).output
    assert "cannot read" in run("explore", "missing.rules", code=2).output


def test_options_stay_with_their_target_when_the_file_changes(tmp_path):
    path = tmp_path / "a.rules"
    path.write_text("if a & b then y")
    source = Source(str(path), floor=0.2)
    assert source.open("fuzzy", source.revision())[1] is None
    path.unlink()
    assert "cannot read" in source.open("gates", source.revision())[1]
    path.write_text("if a & b & c then y")
    scene, _ = source.open("gates", source.revision())
    assert (scene.compiled.target.floor, len(scene.compiled.schema.inputs)) == (0.2, 3)


@pytest.mark.parametrize("target", ["gates", "single-layer", "threshold", "probability"])
@pytest.mark.parametrize("name", ["speeding", "guard"])
def test_every_drawn_neuron_can_be_inspected_and_the_last_tick_is_the_settled_state(name, target):
    scene = Scene(rulenet.load(EXAMPLES / f"{name}.rules", target).compiled, "")
    case = {input["name"]: input["events"][0]["cell"] for input in scene.outline()["inputs"]}
    drawn = scene.draw(case)
    for index, neuron in drawn["names"].items():
        inward, onward = scene.inspect(neuron)["paths"]
        assert max(inward) == index == min(onward, default=index)
    settled = scene.decide(case)["levels"]
    assert scene.decide(case, tick=drawn["ticks"])["levels"] == pytest.approx(settled)


def test_too_large_a_part_is_cut_to_its_most_excited_chains():
    model = rulenet.compile("\n".join(f"if a{i} & b{i} then y" for i in range(200)))
    drawn = Scene(model.compiled, "").draw({"a123": 1, "b123": 0.9})
    assert (drawn["behind"], drawn["total"]) == ("y", 601)
    assert {"y", "a123&b123", "a123", "b123"} < set(drawn["names"].values())
    assert len(re.findall(r'id="n\d+"', drawn["svg"])) == picture.EXCERPT


@pytest.mark.parametrize(
    ("declaration", "scale"),
    [
        ("number", (0, 10, 0.1)),
        ("low (0, 5), high [5, 10)", (0.1, 9.9, 0.1)),
        ("low [0, 5), high [5, inf)", (0, 7.5, 0.01)),
    ],
)
def test_a_slider_stays_inside_the_ranges(declaration, scale):
    model = rulenet.compile(f"input x: {declaration}\nif x < 5 then y")
    assert tuple(next(controls(model.compiled.schema))["scale"].values()) == pytest.approx(scale)


def test_a_neuron_shows_the_whole_of_a_rule_that_wraps():
    scene = Scene(rulenet.compile("if z then r\nif a &\n  (b | c)\n  then r").compiled, "")
    assert scene.inspect("b|c")["lines"] == [("line 2", "if a & (b | c) then r")]
    assert scene.inspect("r")["lines"] == [
        ("line 1", "if z then r"),
        ("line 2", "if a & (b | c) then r"),
    ]
