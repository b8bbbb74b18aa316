// Graphviz's SVG, laid out once. A case changes only its classes, shades and numbers.

import { fill, h, number } from "./dom.js";
import { Viewport } from "./viewport.js";

const ROLES = ["receptor", "conjunctor", "disjunctor", "negation", "quorum", "trained"];

function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

export class Diagram {
  #neurons = [];
  #synapses = [];

  constructor(element, legend, onChoose) {
    Object.assign(this, { legend, onChoose, viewport: new Viewport(element) });
  }

  show({ svg: text, names }) {
    const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    for (const title of svg.querySelectorAll("title")) title.remove();
    this.viewport.show(svg);
    // All are measured before any is changed, so that the browser lays the page out once.
    const measured = [...svg.querySelectorAll(".neuron, .cluster")].map((group) => {
      const outline = group.querySelector("polygon, ellipse, path");
      return { group, outline, box: outline.getBBox() };
    });
    measured.forEach(centreText);
    this.#neurons = measured
      .filter(({ group }) => group.matches(".neuron"))
      .map((part) => this.#neuron(part, names));
    this.#synapses = [...svg.querySelectorAll(".synapse")].map((group) => {
      return { group, ends: group.id.match(/\d+/g).map(Number) };
    });
    const keys = [...ROLES, "inhibitory"].filter((role) => svg.querySelector(`.${role}`));
    keys.push("excitation", "dynamic-path", "winner");
    fill(this.legend, keys.map((key) => h("li", {}, h(`i.${key}`), key.replace("-", " "))));
  }

  light({ levels, lit, winners }) {
    const onPath = new Set(lit);
    for (const { group, index, name, badge } of this.#neurons) {
      const level = levels[index] ?? 0;
      const reading = number(level);
      group.style.setProperty("--level", Math.min(Math.max(level, 0), 1));
      group.classList.toggle("excited", level > 0);
      group.classList.toggle("lit", onPath.has(index));
      group.classList.toggle("winner", winners.includes(index));
      group.ariaLabel = `${name}: ${reading}`;
      badge.textContent = level ? reading : "";
    }
    for (const { group, ends } of this.#synapses) {
      group.classList.toggle("lit", ends.every((end) => onPath.has(end)));
      group.classList.toggle("excited", levels[ends[0]] > 0);
    }
  }

  /** Fades all but a neuron's static path, or nothing if there is no neuron. */
  trace(neuron) {
    const paths = neuron?.paths.map((path) => new Set(path));
    const isOff = (...ends) => Boolean(neuron) && !paths.some((p) => ends.every((e) => p.has(e)));
    for (const { group, index, name } of this.#neurons) {
      group.classList.toggle("faded", isOff(index));
      group.ariaPressed = name === neuron?.name;
    }
    for (const { group, ends } of this.#synapses) group.classList.toggle("faded", isOff(...ends));
  }

  #neuron({ group, outline, box: { x, y, width, height } }, names) {
    const index = Number(group.id.slice(1));
    const name = names[index];
    const rx = outline.matches("ellipse") ? height / 2 : 4;
    outline.replaceWith(shape("rect", { x, y, width, height, rx }));
    const badge = shape("text", { class: "badge", x: x + width - rx / 2, y: y - 2.5 });
    group.append(badge);
    Object.assign(group, {
      tabIndex: 0,
      role: "button",
      onclick: () => this.onChoose(name),
      onkeydown: (event) => ["Enter", " "].includes(event.key) && this.onChoose(name),
    });
    group.onkeyup = (event) => event.key === "Tab" && this.viewport.reveal(group);
    return { group, index, name, badge };
  }
}

/** Graphviz places text by the widths of a font that the browser may not have. */
function centreText({ group, box }) {
  for (const text of group.querySelectorAll("text")) {
    text.setAttribute("x", box.x + box.width / 2);
    text.setAttribute("text-anchor", "middle");
  }
}
