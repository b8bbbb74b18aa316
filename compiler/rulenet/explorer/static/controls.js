// One control for each input. Its cell is a value, a Map of confidences, or null for a blank.

import { fill, h, number, slide } from "./dom.js";

const EVENTS_UNFOLDED = 8;
const EVENT_LABELS = new Map([
  ["...", "any other"],
  ["?", "blank"],
]);

const labelOf = (event) => EVENT_LABELS.get(event.name) ?? event.name;

const plain = (cells) =>
  Object.fromEntries(
    cells.map(([name, cell]) => [name, cell instanceof Map ? Object.fromEntries(cell) : cell]),
  );

export class Controls {
  #controls = new Map();
  #chosen = new Map(); // the cells that the user gave, also those of inputs that have since gone

  constructor(element, onChange) {
    Object.assign(this, { element, onChange });
  }

  /** Each input takes as much of the cell that was chosen for it as makes sense. */
  build(inputs) {
    const earlier = this.#controls;
    this.#controls = new Map();
    for (const input of inputs) {
      const old = earlier.get(input.name);
      const same = old && JSON.stringify(old.input) === JSON.stringify(input);
      const onChoose = (cell) => {
        this.#chosen.set(input.name, cell);
        this.onChange();
      };
      const control = same ? old : new KINDS[input.kind](input, onChoose);
      if (!same) this.#restore(control);
      this.#controls.set(input.name, control);
    }
    const focused = document.activeElement;
    fill(
      this.element,
      [...this.#controls.values()].map((control) => control.element),
    );
    focused.focus({ preventScroll: true });
  }

  get case() {
    return plain([...this.#controls].map(([name, { cell }]) => [name, cell]));
  }

  get chosen() {
    return plain([...this.#chosen]);
  }

  set chosen(cells) {
    const revived = (cell) => (cell instanceof Object ? new Map(Object.entries(cell)) : cell);
    this.#chosen = new Map(Object.entries(cells).map(([name, cell]) => [name, revived(cell)]));
    for (const control of this.#controls.values()) this.#restore(control);
  }

  /** Inputs that the situation does not name become blank. */
  load(situation) {
    const cells = new Map(Object.entries(situation));
    this.#chosen = new Map([...this.#controls.keys()].map((x) => [x, cells.get(x) ?? null]));
    for (const [name, control] of this.#controls) control.set(this.#chosen.get(name));
    this.onChange();
  }

  #restore(control) {
    const { name, cell } = control.input;
    control.set(this.#chosen.has(name) ? control.adopted(this.#chosen.get(name)) : cell);
  }

  /** Only the server knows what a number does to its receptors. */
  showReceptors(receptors) {
    for (const control of this.#controls.values()) {
      const { receptor, events } = control.input;
      control.showReceptors?.(receptors.slice(receptor, receptor + events.length));
    }
  }
}

class Control {
  constructor(input, onChange) {
    Object.assign(this, { input, onChange, cell: null });
    this.blank = this.button("blank", null);
    this.head = h("div.head", {}, h("h3", { title: input.name }, input.name));
    if (!input.read) this.head.append(h("span.muted", {}, "unused"));
    this.element = h("div.control", { role: "group", ariaLabel: input.name }, this.head);
  }

  set(cell) {
    this.cell = cell;
    this.element.classList.toggle("blank", cell === null);
    this.blank.ariaPressed = cell === null;
    this.show(cell);
  }

  choose(cell) {
    this.set(cell);
    this.onChange(cell);
  }

  button(text, cell) {
    return h("button", { title: text, onclick: () => this.choose(cell) }, text);
  }

  /** A label, a slider from 0 to 1 and its reading, which can be typed. */
  confidence(label, name, onSlide) {
    const slider = h("input", { type: "range", min: 0, max: 1, step: 0.01 });
    slider.ariaLabel = `confidence in ${name}`;
    slider.oninput = () => onSlide(slider.valueAsNumber);
    const reading = h("input.level", { type: "text", inputMode: "decimal", placeholder: "?" });
    reading.ariaLabel = `type ${name}`;
    // What is no number goes to the server as it is, which reads `5%` and says what it cannot.
    reading.oninput = () => onSlide(isNaN(reading.value) ? reading.value : Number(reading.value));
    const show = (level) => {
      if (!isNaN(level)) slide(slider, level);
      if (reading === document.activeElement) return;
      reading.value = this.cell === null ? "" : isNaN(level) ? level : number(Number(level), 4);
    };
    return { label, show, element: h("div.event", {}, label, slider, reading) };
  }
}

class Flag extends Control {
  constructor(input, onChange) {
    super(input, onChange);
    [this.yes, this.no] = [this.button("yes", 1), this.button("no", 0)];
    this.row = this.confidence(null, input.name, (level) => this.choose(level));
    this.head.append(h("span.joined", {}, this.yes, this.no, this.blank));
    this.element.append(this.row.element);
  }

  adopted(cell) {
    return cell instanceof Map ? null : cell;
  }

  show(cell) {
    const level = isNaN(cell) ? cell : Number(cell ?? 0.5);
    [this.yes.ariaPressed, this.no.ariaPressed] = [level === 1, level === 0];
    this.row.show(level);
  }
}

/** An input with a slider for each event. Those of a long list are built when it is unfolded. */
class Events extends Control {
  rows = [];
  levels = [];

  addEvents() {
    const { events } = this.input;
    if (events.length <= EVENTS_UNFOLDED) return this.element.append(...this.#buildRows());
    const fold = h("details", {}, h("summary", {}, `${events.length} confidences`));
    const unfold = () => fold.append(fill(h("div"), this.#buildRows()));
    fold.addEventListener("toggle", unfold, { once: true });
    this.element.append(fold);
  }

  adopted(cell) {
    if (!(cell instanceof Map)) return cell;
    const kept = this.input.events.filter(({ name }) => cell.get(name));
    return kept.length ? new Map(kept.map(({ name }) => [name, cell.get(name)])) : null;
  }

  show(cell) {
    const level = (event) =>
      cell instanceof Map ? (cell.get(event.name) ?? 0) : +(event.cell === cell);
    this.showLevels(this.input.events.map(level));
  }

  showLevels(levels) {
    this.levels = levels;
    const excited = levels.filter(Boolean).length;
    this.rows.forEach((row, i) => {
      row.show(levels[i]);
      row.label.ariaPressed = levels[i] === 1 && excited === 1;
    });
  }

  #buildRows() {
    const { name, events } = this.input;
    this.rows = events.map((event, slid) => {
      const hedge = (level) =>
        this.choose(
          new Map(events.map(({ name }, i) => [name, i === slid ? level : this.levels[i]])),
        );
      const label = this.button(labelOf(event), event.cell);
      return this.confidence(label, `${name} = ${labelOf(event)}`, hedge);
    });
    this.showLevels(this.levels.length ? this.levels : events.map(() => 0));
    return this.rows.map((row) => row.element);
  }
}

class Group extends Events {
  constructor(input, onChange) {
    super(input, onChange);
    if (input.events.length > EVENTS_UNFOLDED) {
      const onchange = () => this.choose(input.events[this.menu.selectedIndex].cell);
      const options = input.events.map((event) => h("option", {}, labelOf(event)));
      this.menu = h("select", { ariaLabel: `value of ${input.name}`, onchange }, options);
      this.head.append(this.menu);
    }
    this.head.append(this.blank);
    this.addEvents();
  }

  adopted(chosen) {
    const cell = super.adopted(chosen);
    return cell instanceof Map || this.input.events.some((e) => e.cell === cell) ? cell : null;
  }

  show(cell) {
    super.show(cell);
    if (this.menu) this.menu.selectedIndex = this.input.events.findIndex((e) => e.cell === cell);
  }
}

class Quantity extends Events {
  constructor(input, onChange) {
    super(input, onChange);
    this.field = h("input.cell", { type: "text", ariaLabel: `value of ${input.name}` });
    if (input.type === "date") this.field.placeholder = "YYYY-MM-DD";
    this.field.oninput = () => this.choose(this.field.value || null);
    this.head.append(this.field, this.blank);
    if (input.scale) {
      this.slider = h("input.scale", {
        type: "range",
        ariaLabel: `slide ${input.name}`,
        ...input.scale,
      });
      this.slider.oninput = () => this.choose(this.slider.valueAsNumber);
      this.element.append(this.slider);
    }
    this.addEvents();
  }

  show(cell) {
    const given = cell !== null && !(cell instanceof Map);
    const text = given ? String(cell) : "";
    if (this.field.value !== text) this.field.value = text;
    this.slider?.classList.toggle("idle", !given);
    if (!given) super.show(cell);
    else if (this.slider && !isNaN(cell)) slide(this.slider, cell);
  }

  showReceptors(levels) {
    if (this.field.value) this.showLevels(levels);
  }
}

const KINDS = { flag: Flag, group: Group, number: Quantity };
