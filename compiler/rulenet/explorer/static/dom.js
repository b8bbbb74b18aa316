// Text from the rule file reaches the page only as text nodes and attribute values.

export const $ = (id) => document.getElementById(id);

/** h("p.muted", {title: "…"}, "text", child). Children that are false or missing are left out. */
export function h(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  return fill(element, children);
}

export function fill(element, ...children) {
  const content = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child) content.append(child);
  element.replaceChildren(content);
  return element;
}

const NOISE = 2e-7; // float32 leaves a sure score that far from 1

/** In three digits, or in as many as keep it from passing for 1. */
export function number(value, digits = 3) {
  const rounded = Number(value.toPrecision(digits));
  return rounded === 1 && value < 1 - NOISE ? number(value, digits + 1) : String(rounded);
}

export const counted = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A message, with what it quotes in backticks set as code. */
export const prose = (text) =>
  text.split(/`([^`]*)`/).map((piece, i) => (i % 2 ? h("code", {}, piece) : piece));

export const sourceLine = (place, text) =>
  h("span.source", {}, h("span.line", {}, place), h("code", {}, text));

/** Moves a slider, and the colour of its track with it. */
export function slide(slider, value = slider.value) {
  slider.value = value;
  slider.style.setProperty("--share", (slider.value - slider.min) / (slider.max - slider.min));
}
