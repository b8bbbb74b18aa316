// The ranked decisions of each output, and their explanation.

import { $, fill, h, number, prose } from "./dom.js";

const MARKS = new Map([
  [true, ["holds", "✓"]],
  [false, ["fails", "✗"]],
  [null, ["open", "?"]],
]);
const PREFIXES = { guard: "given ", else: "else, unless ", rival: "unless " };

export function showResults({ explanation, rankings, payoff }, chosen, onChoose) {
  const focused = document.activeElement.closest("#outputs button")?.value;
  const outputs = explanation.outputs.map((account, i) => {
    const objection = explanation.why_not.find((o) => o.output === account.output && !o.won);
    return h(
      "article.output",
      { ariaLabel: account.output },
      verdict(account),
      h("p.reason", {}, prose(account.reason)),
      ranking(account, rankings[i], chosen, onChoose),
      objection && [
        h("h4", {}, `Why not ${objection.decision}`),
        h("p.reason.objection", {}, prose(objection.reason)),
        tree(partsOf(objection.ground)),
      ],
      account.grounds.map((ground) => [h("h4", {}, heading(ground)), tree(partsOf(ground))]),
      pivot(account),
    );
  });
  const note = "Rules and conditions are read as minimum and maximum; scores are the target's.";
  fill($("outputs"), outputs, explanation.through_logic && h("p.note", {}, note));
  fill(
    $("payoff"),
    payoff !== null && ["expected payoff ", h("b", {}, `${+payoff.toPrecision(6)}`)],
  );
  [...$("outputs").querySelectorAll("button")].find((row) => row.value === focused)?.focus();
}

function verdict({ output, decision, status, needs, estimated }) {
  const answer = status === "incomplete" ? "no decision" : decision;
  const entries = answer.split(/(?<=\|)/).map((entry) => [entry, h("wbr")]);
  return [
    h("h3", {}, output),
    h("p.verdict", {}, h("strong", { title: answer }, entries), h(`span.tag.${status}`, {}, status)),
    estimated && h("p.note", {}, "These chances are estimates."),
    needs.length > 0 && h("p.note", {}, "Needs ", h("b", {}, needs.join(", ")), "."),
  ];
}

function ranking(account, { entries, rest, nothing }, chosen, onChoose) {
  const top = Math.max(1, account.undecided, ...entries.map((entry) => entry.score));
  const cells = (value, score) => {
    const bar = h("span.bar");
    bar.style.setProperty("--share", Math.max(score, 0) / top);
    return [h("span.value", { title: value }, value), bar, h("span.level", {}, number(score))];
  };
  const rows = entries.map(({ value, neuron, score, won }) => {
    const properties = {
      value: neuron,
      ariaPressed: neuron === chosen,
      onclick: () => onChoose(neuron),
    };
    return h(won ? "button.rank.won" : "button.rank", properties, cells(value, score));
  });
  const menu = () =>
    h(
      "select.rest",
      { ariaLabel: `more values of ${account.output}`, onchange: (e) => onChoose(e.target.value) },
      new Option(`${rest.length} more`, ""),
      rest.map(([value, neuron]) => new Option(value, neuron)),
    );
  return [
    rows,
    rest.length > 0 && menu(),
    nothing && h("div.rank.muted", {}, cells(nothing, account.undecided)),
  ];
}

function heading({ holds, text }) {
  return holds === null ? `${text} is still open` : holds ? `Why ${text}` : `Why not ${text}`;
}

const partsOf = (ground) => (ground.parts.length ? ground : { parts: [ground] });

/** The diagram already spells out a condition of plain events, but not the case's values. */
const isPlain = (ground) =>
  ground.parts.every(
    (part) => part.kind === "condition" && (ground.value || (!part.value && isPlain(part))),
  );

function tree({ parts, omitted }) {
  const items = parts.map((ground) => {
    const [state, mark] = MARKS.get(ground.holds);
    const weight = ground.weight === null ? "" : ` × ${number(ground.weight)}`;
    const unfolds = ground.parts.length > 0 && (ground.kind === "rule" || !isPlain(ground));
    const row = h(
      `div.ground.${ground.kind}-ground`,
      {},
      h(`span.mark.${state}`, { role: "img", ariaLabel: state }, mark),
      h(
        "span",
        {},
        ground.kind !== "synapse" && ground.place && h("span.line", {}, ground.place),
        PREFIXES[ground.kind],
        h("code", {}, ground.text),
        ground.value && h("span.muted", {}, ` (${ground.value})`),
      ),
      h("span.level", {}, ground.holds !== null && number(ground.excitation) + weight),
    );
    return h("li", {}, row, unfolds && tree(ground));
  });
  return h("ul.grounds", {}, items, omitted > 0 && h("li.muted", {}, `and ${omitted} more`));
}

function pivot({ pivots: [first], needs }) {
  if (!first) return null;
  const effect = needs.length ? "settle" : "change";
  const chance = `${Math.round(100 * first.chance)}%`;
  return h(
    "p.hint",
    {},
    "Knowing ",
    h("b", {}, first.input),
    ` is likeliest to ${effect} this (${chance}).`,
  );
}
