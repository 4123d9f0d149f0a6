// A grid of square cells that holds only those in view, so thousands scroll like a dozen. The style sheet
// sets `--cell`, the size to aim for, and `--sideways`. The arrow keys move through it; Tab stops once.

const SPARE_LINES = 1;

export class Grid {
  #viewport;
  #list;
  #source = null;
  #count = 0;
  #cells = new Map();
  #active = 0;
  #focusWanted = false;
  #layout = { sideways: false, lanes: 1, pitch: 0 };

  /** The viewport scrolls, and its only child is the list. */
  constructor(viewport) {
    this.#viewport = viewport;
    this.#list = viewport.firstElementChild;
    viewport.addEventListener("scroll", () => this.update(), { passive: true });
    viewport.addEventListener("keydown", (event) => this.#onKey(event));
    viewport.addEventListener("focusin", ({ target }) => {
      this.#active = [...this.#cells].find(([, cell]) => cell.contains(target))?.[0] ?? this.#active;
      this.#markTabStop();
    });
    new ResizeObserver(() => this.#measure()).observe(viewport);
  }

  /**
   * `source.cell(index)` makes a cell, or returns null if its data has not arrived. `source.need(start, end)`
   * is then asked for it, and calls `update` when it has.
   */
  reset(count, source) {
    this.#focusWanted ||= this.#viewport.contains(document.activeElement);
    this.#source = source;
    this.#count = count;
    this.#active = 0;
    this.#cells.clear();
    this.#list.replaceChildren();
    this.#viewport.scrollTo(0, 0);
    this.#measure();
  }

  #measure() {
    const style = getComputedStyle(this.#viewport);
    const sideways = style.getPropertyValue("--sideways").trim() === "1";
    const across = sideways ? this.#viewport.clientHeight : this.#viewport.clientWidth;
    if (across === 0) return;
    const lanes = Math.max(1, Math.round(across / parseFloat(style.getPropertyValue("--cell"))));
    const pitch = Math.floor(across / lanes);
    this.#layout = { sideways, lanes, pitch };
    const length = `${Math.ceil(this.#count / lanes) * pitch}px`;
    Object.assign(this.#list.style, { width: sideways ? length : "100%", height: sideways ? "100%" : length });
    this.#list.style.setProperty("--pitch", `${pitch}px`);
    for (const [index, cell] of this.#cells) this.#place(cell, index);
    this.update();
  }

  #place(cell, index) {
    const { sideways, lanes, pitch } = this.#layout;
    const [along, across] = [Math.floor(index / lanes) * pitch, (index % lanes) * pitch];
    Object.assign(cell.style, { left: `${sideways ? along : across}px`, top: `${sideways ? across : along}px` });
  }

  #view() {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.#viewport;
    return this.#layout.sideways ? { from: scrollLeft, length: clientWidth } : { from: scrollTop, length: clientHeight };
  }

  update() {
    const { lanes, pitch } = this.#layout;
    const { from, length } = this.#view();
    if (!pitch || !length) return;
    const start = Math.max(0, Math.floor(from / pitch) - SPARE_LINES) * lanes;
    const end = Math.min(this.#count, (Math.ceil((from + length) / pitch) + SPARE_LINES) * lanes);
    for (const [index, cell] of this.#cells) {
      if ((index >= start && index < end) || cell.contains(document.activeElement)) continue;
      cell.remove();
      this.#cells.delete(index);
    }
    let missing = false;
    for (let index = start; index < end; index++) {
      if (!this.#cells.has(index) && !this.#mount(index)) missing = true;
    }
    if (missing) this.#source.need(start, end);
    if (this.#focusWanted && this.#cells.has(this.#active)) {
      this.#focusWanted = false;
      this.#cells.get(this.#active).querySelector("button").focus({ preventScroll: true });
    } else if (!this.#focusWanted && !this.#cells.has(this.#active)) {
      this.#active = Math.max(0, Math.min(this.#count - 1, Math.ceil(from / pitch) * lanes));
    }
    this.#markTabStop();
  }

  #mount(index) {
    const cell = this.#source.cell(index);
    if (!cell) return false;
    cell.setAttribute("aria-posinset", index + 1);
    cell.setAttribute("aria-setsize", this.#count);
    this.#place(cell, index);
    // Screen readers follow the document's order, not the positions.
    const next = Math.min(...[...this.#cells.keys()].filter((other) => other > index));
    this.#list.insertBefore(cell, this.#cells.get(next) ?? null);
    this.#cells.set(index, cell);
    return true;
  }

  #markTabStop() {
    for (const [index, cell] of this.#cells) {
      for (const button of cell.querySelectorAll("button")) button.tabIndex = index === this.#active ? 0 : -1;
    }
  }

  #onKey(event) {
    const { sideways, lanes, pitch } = this.#layout;
    const { from, length } = this.#view();
    const [right, down] = sideways ? [lanes, 1] : [1, lanes];
    const page = Math.max(1, Math.floor(length / pitch)) * lanes;
    const move = {
      ArrowRight: right,
      ArrowLeft: -right,
      ArrowDown: down,
      ArrowUp: -down,
      PageDown: page,
      PageUp: -page,
      Home: -Infinity,
      End: Infinity,
    }[event.key];
    if (move === undefined || event.altKey || this.#count === 0) return;
    event.preventDefault();
    this.#active = Math.max(0, Math.min(this.#count - 1, this.#active + move));
    this.#focusWanted = true;
    const line = Math.floor(this.#active / lanes) * pitch;
    this.#viewport[sideways ? "scrollLeft" : "scrollTop"] = Math.min(line, Math.max(from, line + pitch - length));
    this.update();
  }
}
