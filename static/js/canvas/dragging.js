// What the picture does while something is dragged over it: it lights up what would be replaced and, once the
// pointer rests, shows the result. That drawing is the one that the drop then uses.

const REST_MS = 120;

export class Carrying {
  #session;
  #stage;
  #preview;

  constructor(session, stage, preview) {
    this.#session = session;
    this.#stage = stage;
    this.#preview = preview;
  }

  /**
   * The `caption`, `lift` and `drop` of a load (see drag.js). `planAt(zone, event)` gives a plan (see plans.js),
   * a {caption, run} that is no edit, or nothing. A `certain` plan is the same everywhere, and is drawn at once.
   */
  handling(planAt, certain) {
    let [wanted, timer, forget] = [null, null, null];
    const show = (picture) => {
      this.#preview.present(picture);
      document.querySelector(".ghost")?.classList.add("landed");
    };
    const reset = () => {
      clearTimeout(timer);
      forget?.();
      document.querySelector(".ghost")?.classList.remove("landed");
      if (!this.#session.busy) this.#preview.clear();
    };
    return {
      caption: (zone, event) => {
        const plan = planAt(zone, event);
        this.#stage.light(plan?.lit ?? []);
        const outcome = plan?.change && this.#session.outcome(plan.change);
        if (!certain && outcome !== wanted) {
          wanted = outcome;
          reset();
          if (outcome) timer = setTimeout(() => (forget = this.#session.foresee(plan.change, show)), REST_MS);
        }
        return plan?.caption;
      },
      lift: () => {
        if (certain) forget = this.#session.foresee(certain.change);
        return reset;
      },
      drop: (zone, event) => {
        const plan = planAt(zone, event);
        if (plan?.run) plan.run();
        else if (plan) this.#session.edit(plan.label, plan.change);
      },
    };
  }
}
