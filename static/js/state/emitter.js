// An EventTarget whose listeners are given the event's value alone.

export class Emitter extends EventTarget {
  /** `types` is one event type, or several with spaces between them. */
  on(types, listener) {
    for (const type of types.split(" ")) this.addEventListener(type, ({ detail }) => listener(detail));
  }

  emit(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }

  /** Resolves at the next event of that type. */
  next(type) {
    return new Promise((resolve) => this.addEventListener(type, resolve, { once: true }));
  }
}
