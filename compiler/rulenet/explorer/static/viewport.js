// Pans and zooms the SVG inside an element, by pointer, wheel and keys.

const FIT_SCALE = 1.7; // at most, so that a tiny network does not fill the screen
const READABLE_SCALE = 0.85; // at least, at first, so that the names can be read
const SCALES = [0.02, 8];
const DRAG = 4; // pixels that tell a drag from a click
const PANS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };
const ZOOMS = { "+": 1.25, "=": 1.25, "-": 0.8 };

export class Viewport {
  #view = { x: 0, y: 0, scale: 1 };
  #fitted = READABLE_SCALE; // the least scale of the last fit, or null once the view has moved

  constructor(element) {
    this.element = element;
    new ResizeObserver(() => this.#refresh()).observe(element);
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    element.addEventListener("pointerdown", (event) => this.#drag(event));
    element.addEventListener("keydown", (event) => this.#key(event));
  }

  show(svg, keepView) {
    const { width, height } = svg.viewBox.baseVal;
    Object.assign(this, { svg, width, height });
    this.element.replaceChildren(svg);
    if (!keepView) this.#fitted = READABLE_SCALE;
    this.#refresh();
  }

  /** What is too wide at the least scale starts at its left edge, where the receptors are. */
  fit(leastScale = 0) {
    if (!this.svg) return;
    const { clientWidth: width, clientHeight: height } = this.element;
    const whole = Math.min(width / this.width, height / this.height, FIT_SCALE);
    const scale = Math.max(whole, leastScale);
    const [across, down] = [width - scale * this.width, height - scale * this.height];
    this.#move({ x: Math.max(0, across / 2), y: down / 2, scale });
    this.#fitted = leastScale;
  }

  zoom(factor, atX = this.element.clientWidth / 2, atY = this.element.clientHeight / 2) {
    const { x, y, scale: before } = this.#view;
    const scale = Math.min(Math.max(before * factor, SCALES[0]), SCALES[1]);
    const growth = scale / before;
    this.#move({ x: atX - (atX - x) * growth, y: atY - (atY - y) * growth, scale });
  }

  /** Centres a part of the SVG if any of it is out of sight. */
  reveal(part) {
    const [box, frame] = [part, this.element].map((element) => element.getBoundingClientRect());
    const across = box.left >= frame.left && box.right <= frame.right;
    if (across && box.top >= frame.top && box.bottom <= frame.bottom) return;
    this.#pan(
      (frame.left + frame.right - box.left - box.right) / 2,
      (frame.top + frame.bottom - box.top - box.bottom) / 2,
    );
  }

  #pan(right, down) {
    this.#move({ ...this.#view, x: this.#view.x + right, y: this.#view.y + down });
  }

  #move(view) {
    [this.#view, this.#fitted] = [view, null];
    this.#apply();
  }

  #refresh() {
    if (this.#fitted === null) this.#apply();
    else this.fit(this.#fitted);
  }

  #apply() {
    const { x, y, scale } = this.#view;
    const box = [-x, -y, this.element.clientWidth, this.element.clientHeight];
    if (scale) this.svg?.setAttribute("viewBox", box.map((length) => length / scale).join(" "));
  }

  #wheel(event) {
    event.preventDefault();
    const { left, top } = this.element.getBoundingClientRect();
    this.zoom(Math.exp(-event.deltaY / 400), event.clientX - left, event.clientY - top);
  }

  #drag(last) {
    const { element } = this;
    element.onpointermove = (event) => {
      const [right, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
      const dragging = element.hasPointerCapture(event.pointerId) || Math.hypot(right, down) > DRAG;
      if (event.buttons !== 1 || !dragging) return;
      element.setPointerCapture(event.pointerId);
      this.#pan(right, down);
      last = event;
    };
    element.onpointerup = () => (element.onpointermove = null);
  }

  #key(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in PANS) this.#pan(...PANS[event.key]);
    else if (event.key in ZOOMS) this.zoom(ZOOMS[event.key]);
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }
}
