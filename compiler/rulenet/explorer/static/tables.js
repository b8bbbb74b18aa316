// Decision tables, with the rows that fire lit. A long one folds away the rows between those.

import { counted, fill, h, number } from "./dom.js";

const WHOLE = 16; // the most rows that are never folded
const LIT_SHOWN = 12; // of a longer table, the strongest first
const UNFOLDED = 50; // by one click

export class Tables {
  #tables = [];

  constructor(element) {
    this.element = element;
  }

  show(tables) {
    this.#tables = tables.map((table) => new Table(table));
    fill(
      this.element,
      this.#tables.map((table) => table.element),
    );
  }

  light(firing) {
    this.#tables.forEach((table, i) => table.light(firing[i]));
  }
}

class Table {
  #levels = new Map(); // by the row's position; null where a blank leaves it open
  #unfolded = new Set();
  #body = h("tbody");
  #status = h("span.firing", { role: "status" });
  #search = h("input", { type: "text", placeholder: "find", oninput: () => this.#refold() });

  constructor({ name, policy, inputs, outputs, rows }) {
    Object.assign(this, { rows, inputs: inputs.length });
    this.hasRemarks = rows.some(([, , remark]) => remark);
    this.words = rows.map((row) => row.flat().join("\n").toLowerCase());
    this.#search.ariaLabel = `Find rows of ${name}`;
    const headers = ["#", ...inputs, ...outputs, ...(this.hasRemarks ? ["note"] : []), ""];
    const kinds = (i) => (i > this.inputs && i <= this.inputs + outputs.length ? "th.result" : "th");
    this.width = headers.length;
    this.element = h(
      "article.table",
      { ariaLabel: name },
      h(
        "div.head",
        {},
        h("h3", {}, name),
        h("span.tag", { title: "hit policy" }, policy),
        this.#status,
        rows.length > WHOLE && this.#search,
      ),
      h(
        "table",
        {},
        h("thead", {}, h("tr", {}, headers.map((text, i) => h(kinds(i), { scope: "col" }, text)))),
        this.#body,
      ),
    );
  }

  light(levels) {
    this.#levels = new Map(Object.entries(levels).map(([row, level]) => [Number(row), level]));
    const firing = [...this.#levels].filter(([, level]) => level !== null);
    const [open, label] = [this.#levels.size - firing.length, this.rows[firing[0]?.[0]]?.[0]];
    const one = label === "default" ? "the default" : `row ${label}`;
    const isSure = firing.every(([, level]) => number(level) === "1");
    const verb = !isSure ? "may fire" : firing.length > 1 ? "fire" : "fires";
    const told = [
      firing.length > 0 && `${firing.length > 1 ? counted(firing.length, "row") : one} ${verb}`,
      open > 0 && `a blank leaves ${counted(open, "row")} open`,
    ];
    this.#status.textContent = told.filter(Boolean).join(", ") || "no row fires";
    this.#draw();
  }

  #refold() {
    this.#unfolded.clear();
    this.#draw();
  }

  #draw() {
    const words = this.#search.value.trim().toLowerCase();
    const listed = [...this.rows.keys()].filter((i) => this.words[i].includes(words));
    const isLit = (i) => this.#levels.has(i);
    const strength = (i) => this.#levels.get(i) ?? 0;
    const lit = listed.filter(isLit).sort((a, b) => strength(b) - strength(a));
    const around = lit.length > 3 ? [0] : [-2, -1, 0, 1, 2];
    const shown = new Set([
      ...this.#unfolded,
      ...lit.slice(0, LIT_SHOWN).flatMap((i) => around.map((step) => i + step)),
      ...(listed.length <= WHOLE || words || !lit.length ? listed.slice(0, WHOLE) : []),
    ]);
    const lines = []; // the position of a row, or those of a run of folded ones
    for (const i of listed) {
      if (shown.has(i)) lines.push(i);
      else if (Array.isArray(lines.at(-1))) lines.at(-1).push(i);
      else lines.push([i]);
    }
    fill(
      this.#body,
      lines.map((line) => (Array.isArray(line) ? this.#fold(line) : this.#row(line))),
      !listed.length && this.#across("No row fits."),
    );
  }

  #row(position) {
    const [[label, cells, remark], level] = [this.rows[position], this.#levels.get(position)];
    const row = h(
      level === undefined ? "tr" : level === null ? "tr.undecided" : "tr.fires",
      {},
      h("th", { scope: "row" }, label),
      cells.map((cell, i) => h(i < this.inputs ? "td" : "td.result", {}, cell)),
      this.hasRemarks && h("td.remark", {}, remark),
      h("td.level", {}, level === null ? "?" : level && number(level)),
    );
    row.style.setProperty("--level", Math.min(level ?? 0, 1));
    return row;
  }

  /** The run at the top opens from its lower end, where the shown rows are. */
  #fold(run) {
    const lit = run.filter((i) => this.#levels.has(i)).length;
    const onclick = () => {
      for (const i of run[0] ? run.slice(0, UNFOLDED) : run.slice(-UNFOLDED)) this.#unfolded.add(i);
      this.#draw();
    };
    const text = `⋯ ${counted(run.length, "row")}${lit ? `, ${lit.toLocaleString("en")} lit` : ""}`;
    return this.#across(h("button", { onclick }, text));
  }

  #across(content) {
    return h("tr.fold", {}, h("td", { colSpan: this.width }, content));
  }
}
