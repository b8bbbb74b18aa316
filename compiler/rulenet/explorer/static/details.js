// The panels under the diagram: the chosen neuron, and the findings of `check`.

import { $, counted, fill, h, prose, sourceLine } from "./dom.js";

const FAILING = ["gap", "conflict"];
const RULES_SHOWN = 3;
const FINDINGS_SHOWN = 10; // at first, and with each click for more

export function showNeuron(neuron, onDraw) {
  if (!neuron) {
    const invitation = "Choose a neuron or a decision to see its rules and its static path.";
    return fill($("neuron"), h("p.note", {}, invitation));
  }
  const { name, caption, role, lines, line_count, chains } = neuron;
  const more = (count) => count > 0 && h("p.muted", {}, `and ${count.toLocaleString("en")} more`);
  const hasInputs = chains.longest > 1;
  fill(
    $("neuron"),
    h(
      "div.head",
      {},
      h("h3", { title: name }, caption),
      h("span.tag", {}, role),
      hasInputs && h("button", { onclick: () => onDraw(name) }, "Draw its part"),
    ),
    lines.map(([place, text]) => sourceLine(place, text)),
    more(line_count - lines.length),
    hasInputs && [
      h("h4", {}, `Static path: ${counted(chains.total, "chain")} from the receptors`),
      chains.listed.map((chain) => h("code.chain", {}, chain.join(" → "))),
      more(chains.total - chains.listed.length),
    ],
  );
}

/** There is no report while the search runs. */
export function showFindings(report, trained, onLoad) {
  const status = report?.status ?? "running";
  fill($("check-status"), h(`span.tag.${status}`, {}, status));
  if (!report?.findings) return fill($("findings"), h("p.note", {}, report?.error));
  const { findings, undecided, unlisted } = report;
  const notes = [
    trained && "These are about the rules before training, not the trained network.",
    status === "passed" && "Proved: on certain inputs the rules leave no gap and never conflict.",
    ...Object.entries(undecided).map(([kind, left]) => `Time ran out for “${kind}”: ${left}.`),
    ...unlisted.map((kind) => `Only the first findings of the kind “${kind}” are listed.`),
  ];
  fill(
    $("findings"),
    notes.map((note) => note && h("p.note", {}, note)),
    findings.length > 0 && filtered(findings, onLoad),
  );
}

/** A count for each kind, which narrows the list to it, and a search of their words. */
function filtered(findings, onLoad) {
  const list = h("div");
  const search = h("input", { type: "text", ariaLabel: "Filter findings", placeholder: "filter" });
  const counts = [...Map.groupBy(findings, (found) => found.kind)].map(([kind, { length }]) =>
    h("button", { value: kind, onclick: () => narrow(kind) }, `${length} ${kind}`),
  );
  let only = null;
  const narrow = (kind) => {
    only = kind === only ? null : kind;
    for (const button of counts) button.ariaPressed = button.value === only;
    show(FINDINGS_SHOWN);
  };
  const show = (most) => {
    const words = search.value.toLowerCase();
    const fits = ({ kind, message, condition, places, rules }) =>
      kind === (only ?? kind) &&
      [message, condition, ...places, ...rules].join(" ").toLowerCase().includes(words);
    const fitting = findings.filter(fits);
    const left = fitting.length - most;
    fill(
      list,
      fitting.slice(0, most).map((found) => finding(found, onLoad)),
      left > 0 && h("button", { onclick: () => show(most + FINDINGS_SHOWN) }, `${left} more`),
      !fitting.length && h("p.note", {}, "No finding fits."),
    );
  };
  search.oninput = () => show(FINDINGS_SHOWN);
  show(FINDINGS_SHOWN);
  return [h("div.filters", {}, counts, findings.length > 1 && search), list];
}

function finding({ kind, message, help, condition, places, rules, situation }, onLoad) {
  const content = [
    h(FAILING.includes(kind) ? "span.tag.failed" : "span.tag.undecided", {}, kind),
    h(
      "span",
      {},
      prose(message),
      condition && sourceLine("when", condition),
      rules.slice(0, RULES_SHOWN).map((rule, i) => sourceLine(places[i], rule)),
    ),
  ];
  if (!situation) return h("div.finding", { title: help }, content);
  const properties = { title: help, onclick: () => onLoad(situation) };
  return h("button.finding", properties, content, h("span.action", {}, "Try it"));
}
