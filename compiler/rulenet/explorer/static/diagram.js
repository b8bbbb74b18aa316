// Graphviz's SVG, laid out once. A case changes only its classes, shades and numbers.

import { fill, h, number } from "./dom.js";
import { Viewport } from "./viewport.js";

// By class: what is explained only where it is drawn, and what always is.
const PARTS = {
  receptor: "receptor",
  conjunctor: "conjunctor",
  disjunctor: "disjunctor",
  negation: "negation",
  quorum: "at least",
  trained: "trained (weak synapses left out)",
  inhibitory: "inhibitory",
};
const LIGHTS = { glow: "excitation", lit: "dynamic path", winning: "winner" };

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

  show({ svg: text, names }, keepView) {
    const svg = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
    for (const title of svg.querySelectorAll("title")) title.remove();
    this.viewport.show(svg, keepView);
    // All are measured before any is changed, so that the browser lays the page out once.
    const measured = [...svg.querySelectorAll(".neuron, .cluster")].map((group) => {
      const outline = group.querySelector("polygon, ellipse, path");
      return { group, outline, box: outline.getBBox() };
    });
    measured.forEach(centreText);
    this.#neurons = measured
      .filter(({ group }) => group.matches(".neuron"))
      .map((part) => this.#neuron(part, names));
    this.#synapses = [...svg.querySelectorAll(".synapse")]
      .map((group) => ({ group, ends: group.id.match(/\d+/g).map(Number) }))
      .sort((a, b) => b.ends[1] - a.ends[1]);
    // Neurons lie over the synapses, and the Tab key meets them in the network's order.
    this.#neurons.sort((a, b) => a.index - b.index);
    svg.querySelector(".graph").append(...this.#neurons.map(({ group }) => group));
    const drawn = Object.entries(PARTS).filter(([key]) => svg.querySelector(`.${key}`));
    const keys = [...drawn, ...Object.entries(LIGHTS)];
    fill(
      this.legend,
      keys.map(([key, meaning]) => h("li", {}, h(`i.${key}`), meaning)),
    );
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
    // The last synapses come first, so a winner's colour spreads back along its chains.
    const winning = new Set(winners);
    for (const {
      group,
      ends: [source, target],
    } of this.#synapses) {
      const isLit = group.classList.toggle("lit", onPath.has(source) && onPath.has(target));
      if (group.classList.toggle("winning", isLit && winning.has(target))) winning.add(source);
      group.classList.toggle("excited", levels[source] > 0);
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
    const isRound = outline.matches("ellipse");
    const corners = isRound ? { rx: width / 2, ry: height / 2 } : { rx: 4 };
    outline.replaceWith(shape("rect", { x, y, width, height, ...corners }));
    const [right, top] = isRound ? [x + 0.85 * width, y - 1] : [x + width - 1, y - 2.5];
    const badge = shape("text", { class: "badge", x: right, y: top });
    group.append(badge);
    Object.assign(group, {
      tabIndex: 0,
      role: "button",
      onclick: () => this.onChoose(name),
      onkeydown: (event) => {
        if (!["Enter", " "].includes(event.key)) return;
        event.preventDefault();
        this.onChoose(name);
      },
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
