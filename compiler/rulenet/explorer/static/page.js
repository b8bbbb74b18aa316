// Holds what the page shows, and asks the server again when any of it changes.

import { ask, coalesced, newestOnly, Outdated, Refusal } from "./api.js";
import { Controls } from "./controls.js";
import { showFindings, showNeuron } from "./details.js";
import { Diagram } from "./diagram.js";
import { $, counted, fill, prose, slide } from "./dom.js";
import { showResults } from "./results.js";
import { Tables } from "./tables.js";

const POLL_MS = 400;
const TICK_MS = 650;
const ADDRESS_MS = 100; // browsers refuse to rewrite the address as fast as a slider moves

let revision; // of the source, when it was last opened
let scene; // the last good network
let picture; // of that scene, or null while it is being drawn
let report; // of `check`, or null while it runs
let behind = null; // the neuron whose part is drawn
let chosen = null; // the neuron that is inspected
let validCase = {}; // the last one that the server could read
let picked = {}; // the target from the menu, and the launch of the server that it was picked for
let launch;
let leading; // the decision that led when the case was last decided
let prefersTables = true; // to the network, where there are any
let playing, addressing;

const [newestOutline, newestPicture, newestNeuron] = [newestOnly(), newestOnly(), newestOnly()];
const askScene = (question, body) => ask(question, { scene: scene.id }, body);

const decide = coalesced(async () => {
  const [asked, drawn, given] = [scene, picture, controls.case];
  const tick = $("tick").value === $("tick").max ? null : $("tick").valueAsNumber;
  try {
    const reply = await askScene("decide", { case: given, behind: drawn?.behind, chosen, tick });
    if (asked !== scene) return;
    validCase = given;
    document.body.classList.remove("stale");
    fill($("bad-case"));
    controls.showReceptors(reply.receptors);
    showResults(reply, chosen, toggle);
    tables.light(reply.firing);
    if (drawn && drawn === picture) {
      diagram.light(reply);
      follow(reply);
    }
  } catch (error) {
    if (!(error instanceof Refusal)) return fail(error);
    if (asked === scene) fill($("bad-case"), prose(error.message));
  }
});

const controls = new Controls($("controls"), () => {
  clearTimeout(addressing);
  addressing = setTimeout(writeAddress, ADDRESS_MS);
  decide();
});
const diagram = new Diagram($("diagram"), $("legend"), toggle);
const tables = new Tables($("tables"));
const isTabular = () => prefersTables && scene.tables.length > 0;

function writeAddress() {
  history.replaceState(null, "", `#${encodeURIComponent(JSON.stringify(controls.chosen))}`);
}

function readAddress() {
  try {
    controls.chosen = JSON.parse(decodeURIComponent(location.hash.slice(1)));
  } catch {
    controls.chosen = {};
  }
}

/** A part moves on to a new winner, and an excerpt to the chain that is now the strongest. */
function follow(reply) {
  const changed = leading !== reply.leading;
  leading = reply.leading;
  if (scene.large && changed && !chosen && behind !== leading) draw(leading);
  else if (!$("redraw").hidden && !(reply.strongest in picture.names)) draw(behind);
}

async function open() {
  $("notice").textContent = "compiling…";
  const reply = await newestOutline(ask("outline", picked));
  $("notice").textContent = "";
  ({ revision, launch } = reply);
  if (picked.launch !== launch) picked = {};
  $("name").textContent = reply.name;
  document.title = `${reply.name} · rulenet`;
  if (!scene || !reply.fault || scene.outdated) show(reply.scene, reply.fault);
  $("fault").hidden = !reply.fault;
  fill($("fault").firstChild, reply.fault && `error: ${reply.fault}`);
  fill($("fault").lastChild, `Below is the last good network, for the target ${scene.target}.`);
}

function show(outline, fault) {
  const wanted = (fault && picked.target) || outline.target;
  [scene, report, validCase] = [outline, null, {}];
  const size = [counted(scene.neurons, "neuron"), counted(scene.synapses, "synapse")];
  if (scene.trained) size.push(`trained by ${scene.trained}`);
  $("size").textContent = size.join(" · ");
  fill(
    $("target"),
    scene.targets.map((name) => new Option(name, name, false, name === wanted)),
  );
  controls.build(scene.inputs);
  tables.show(scene.tables);
  showFindings(null);
  setStage();
}

/** A diagram can be measured only in sight, so it is drawn anew when it comes back. */
function setStage() {
  $("views").hidden = !scene.tables.length;
  $("main").classList.toggle("tabular", isTabular());
  [$("as-tables").ariaPressed, $("as-network").ariaPressed] = [isTabular(), !isTabular()];
  picture = null;
  decide().then(() => draw(behind));
}

function prefer(wantsTables) {
  prefersTables = wantsTables;
  setStage();
}

function drawPart(neuron) {
  if (!isTabular()) return draw(neuron);
  behind = neuron;
  prefer(false);
}

async function draw(neuron) {
  if (isTabular()) return inspect();
  const asked = scene;
  const drawn = await newestPicture(askScene("draw", { case: validCase, behind: neuron }));
  if (asked !== scene || isTabular()) return;
  diagram.show(drawn, !picture && drawn.behind === behind);
  [picture, behind] = [drawn, drawn.behind];
  const parts = [...new Set([...scene.decisions, behind ?? scene.decisions[0]])];
  fill(
    $("behind"),
    !scene.large && new Option("Whole network", ""),
    parts.map((name) => new Option(`Behind ${name}`, name, false, name === behind)),
  );
  const count = Object.keys(picture.names).length;
  $("redraw").hidden = count === picture.total;
  $("redraw").textContent = `↻ ${count} of ${counted(picture.total, "neuron")}`;
  $("tick").max = picture.ticks;
  stop();
  setTick(picture.ticks);
  await inspect();
}

async function inspect() {
  const asking = chosen ? askScene("inspect", { neuron: chosen }) : Promise.resolve(null);
  const neuron = await newestNeuron(asking).catch((error) => {
    if (!(error instanceof Refusal)) throw error;
    return (chosen = null); // it has gone from the rules
  });
  showNeuron(neuron, drawPart);
  diagram.trace(neuron);
}

function toggle(neuron) {
  chosen = neuron === chosen ? null : neuron;
  const isDrawn = picture && Object.values(picture.names).includes(chosen);
  const isRival = behind && behind !== chosen && scene.decisions.includes(chosen);
  if (chosen && !isTabular() && (!isDrawn || isRival)) return draw(chosen);
  decide();
  inspect();
}

function setTick(tick) {
  slide($("tick"), tick);
  const settled = $("tick").value === $("tick").max;
  const name = `tick ${$("tick").value}${scene.chances ? ", under gates" : ""}`;
  $("tick-name").value = settled ? "settled" : name;
  if (settled) stop();
  decide();
}

function play() {
  if (playing) return stop();
  playing = setInterval(() => setTick($("tick").valueAsNumber + 1), TICK_MS);
  $("play").ariaPressed = true;
  if ($("tick").value === $("tick").max) setTick(0);
}

function stop() {
  playing = clearInterval(playing);
  $("play").ariaPressed = false;
}

/** The next poll opens the source again. */
function fail(error) {
  if (error instanceof Refusal) return ($("notice").textContent = error.message);
  revision = null;
  if (scene) scene.outdated = true;
  if (error instanceof Outdated) return;
  document.body.classList.add("stale");
}

async function poll() {
  const current = await ask("revision");
  if (current !== revision) {
    revision = current;
    open();
  } else if (scene && !report) {
    const asked = scene;
    const found = await askScene("findings");
    if (asked !== scene || !found) return;
    report = found;
    showFindings(report, scene.trained, (situation) => controls.load(situation));
  }
}

readAddress();
addEventListener("hashchange", () => {
  readAddress();
  if (scene) decide();
});
$("target").onchange = () => {
  picked = { target: $("target").value, launch };
  open();
};
$("as-tables").onclick = () => prefer(true);
$("as-network").onclick = () => prefer(false);
$("behind").onchange = () => draw($("behind").value || null);
$("redraw").onclick = () => draw(behind);
$("clear").onclick = () => controls.load({});
$("play").onclick = play;
$("tick").oninput = () => setTick($("tick").value);
$("zoom-in").onclick = () => diagram.viewport.zoom(1.25);
$("zoom-out").onclick = () => diagram.viewport.zoom(0.8);
$("fit").onclick = () => diagram.viewport.fit();
addEventListener("keydown", (event) => event.key === "Escape" && chosen && toggle(chosen));
addEventListener("unhandledrejection", (event) => fail(event.reason));

while (true) {
  await poll().catch(fail);
  await new Promise((resume) => setTimeout(resume, POLL_MS));
}
