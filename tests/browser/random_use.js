// Plays seeded random actions in two tabs, and checks the history's rules after each. A tab is a frame that runs the
// editor's real state and storage. The server is made up: a picture is the list of the edits that led to it.

const MODELS = ["first", "second", "third"];
const MODULES = ["edits", "models", "pictures", "session", "storage", "switching"];
const LONGEST = 60;

export async function play(seed, count) {
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const pick = (items) => items[Math.floor(random() * items.length)];
  const log = [];
  const counts = {};
  const note = (what) => (counts[what] = (counts[what] ?? 0) + 1);
  let serial = 0;
  let clock = 0;

  function check(found, expected, what) {
    const [a, b] = [found, expected].map((value) => JSON.stringify(value));
    if (a !== b) throw new Error(`${what}: ${a}, and not ${b}, after action ${log.length}: ${log.slice(-15).join(", ")}`);
  }

  const models = MODELS.map((name) => ({ name, id: name, fingerprint: "0", revision: "0", abilities: [], samples: [name] }));
  const server = { isDown: false, drawings: new Set() };
  const slotOf = (vector) => ({ vector, concept: "hair", mask: "" });
  /** By the signal of its request, an edit's `args`. */
  const asked = new WeakMap();

  async function answer(tab, url, { body, signal } = {}) {
    if (server.isDown) throw new TypeError("No answer");
    const { model, image, slots } = JSON.parse(body ?? "{}");
    const { id, fingerprint, revision } = models.find(({ name }) => name === model) ?? {};
    const reply = (json) => ({ ok: true, status: 200, json: async () => json, blob: async () => new Blob([url]) });
    if (url === "/models") return reply({ models: structuredClone(models) });
    if (model && !id) {
      note("refused for its name");
      return { ok: false, status: 404, json: async () => ({ detail: "No such model" }) };
    }
    if (url === "/open") return reply({ model, model_id: id, fingerprint, revision, picture: image, slots: [slotOf([image])], warnings: [] });
    if (url !== "/compose") return reply({});
    if (slots[0].fingerprint !== fingerprint) {
      note("refused for its weights");
      return { ok: false, status: 422, json: async () => ({ detail: "Other weights" }) };
    }
    await new Promise((resolve, reject) => {
      const drawing = { tab, args: asked.get(signal), resolve, reject };
      server.drawings.add(drawing);
      signal.addEventListener("abort", () => server.drawings.delete(drawing));
    });
    return reply({ image: slots[0].vector.join("+"), slots: [slotOf(slots[0].vector)] });
  }

  /** By picture id, the {steps, index, edits} that must be in storage. */
  const saved = new Map();
  /** By picture id, the places in `tabs` that have shown it. */
  const visitors = new Map();
  const tabs = [];

  /** `works` has what each of the tab's Picture objects should hold: {id, steps, index, edits, isWaiting}. */
  async function openTab(place, lastId) {
    for (const drawing of server.drawings) if (drawing.tab === tabs[place]) server.drawings.delete(drawing);
    tabs[place]?.frame.remove();
    const frame = document.body.appendChild(document.createElement("iframe"));
    const tab = { frame, place, works: new Map() };
    frame.contentWindow.fetch = (url, options) => answer(tab, url, options);
    // Or which of two pictures was used last would depend on the machine's speed.
    frame.contentWindow.Date.now = () => ++clock;
    for (const name of MODULES) Object.assign(tab, await frame.contentWindow.eval(`import("${location.origin}/static/js/state/${name}.js")`));
    tab.editOf = tab.defineEdit("append", (step, args, signal) => {
      asked.set(signal, args);
      return { recipe: { ...step, prompt: [{ ...step.prompt[0], vector: [...step.prompt[0].vector, args.name] }] } };
    });
    tabs[place] = tab;
    await tab.refreshModels();
    if (!(await tab.resume(MODELS[0], lastId))) await tab.switchTo(tab.defaultModel());
    return tab;
  }

  /** Lets every promise that waits for nothing else go on. Timers would be slowed down. */
  const pause = () => scheduler.postTask(() => {});
  const contents = ({ steps }) => steps.map((step) => step.picture);

  function workOf(tab) {
    const { picture } = tab.session;
    const { id, history } = picture;
    visitors.set(id, new Set(visitors.get(id)).add(tab.place));
    if (!tab.works.has(picture)) {
      const { steps, index, edits } = saved.get(id) ?? { steps: contents(history).slice(0, 1), index: 0, edits: [] };
      if (edits.length > 0) note("edits that were stored");
      // Where both tabs move about in one history, either may have been the last.
      const shown = visitors.get(id).size > 1 ? history.index : index;
      tab.works.set(picture, { id, steps, index: shown, edits, base: { steps, edits }, isWaiting: edits.length > 0 });
    }
    return tab.works.get(picture);
  }

  const namesOf = ({ edits }) => edits.map(({ args }) => args.name);

  /** A tab may write over only the steps and edits that it knew of. Otherwise it must have made a copy. */
  async function record(tab, { id }, work) {
    const { steps, index, edits, base } = work;
    const stored = saved.get(work.id);
    const isBehind = stored && (stored.steps.join() !== base.steps.join() || stored.edits.join() !== base.edits.join());
    if (isBehind && (steps !== base.steps || edits.some((name) => !base.edits.includes(name)))) {
      check(id !== work.id, true, "Whether a change to a picture that the other tab has changed went into a copy");
      note("copy");
    }
    if (!isBehind || id !== work.id) {
      const found = namesOf(await tab.loadPicture(id));
      // What one tab has dropped may still be the other's.
      check(visitors.get(id)?.size > 1 ? found.filter((name) => edits.includes(name)) : found, edits, "The stored edits");
      saved.set(id, { steps, index, edits: found });
    }
    Object.assign(work, { id, base: { steps, edits }, isTouched: false });
  }

  async function settle() {
    await pause();
    for (const tab of tabs) await tab.pictures.settled();
    for (const tab of tabs) {
      workOf(tab);
      for (const [picture, work] of tab.works) {
        work.isWaiting &&= work.edits.length > 0;
        check([contents(picture.history), picture.history.index], [work.steps, work.index], "A history");
        check([namesOf(picture), Boolean(picture.obstacle)], [work.edits, work.isWaiting], "The pending edits, and whether they wait");
        if (work.isTouched || picture.id !== work.id) await record(tab, picture, work);
      }
    }
  }

  async function checkStorage() {
    for (const [id, { steps, edits }] of saved) {
      if (steps.length === 1 && edits.length === 0) continue;
      const stored = await tabs[0].loadPicture(id);
      check(stored && [contents(stored.history), namesOf(stored)], [steps, edits], "A stored picture");
    }
  }

  const setEdits = (work, edits) => Object.assign(work, { edits, isTouched: true });

  function edit(tab) {
    const name = `e${serial++}`;
    const work = workOf(tab);
    if (work.isWaiting && !server.isDown) note("edit behind waiting ones");
    setEdits(work, [...work.edits, name]).isWaiting = server.isDown;
    tab.session.edit(tab.editOf(name, { name }));
  }

  const ownerOf = ({ tab, args }) => [...tab.works].find(([{ edits }]) => edits[0]?.args === args);

  function deliver(drawing) {
    server.drawings.delete(drawing);
    const [picture, work] = ownerOf(drawing);
    check(drawing.args.name, work.edits[0], "The next edit to be drawn");
    const steps = [...work.steps.slice(0, work.index + 1), `${work.steps[work.index]}+${work.edits[0]}`];
    if (steps.length > LONGEST) {
      steps.splice(1, 1);
      note("full history");
    }
    if (picture !== drawing.tab.session.picture) note("arrival in a hidden picture");
    Object.assign(setEdits(work, work.edits.slice(1)), { steps, index: steps.length - 1 });
    drawing.resolve();
  }

  function move(work, index) {
    if (index in work.steps && index !== work.index) Object.assign(work, { index, isTouched: true });
  }

  async function deliverAll(tab) {
    await pause();
    while (workOf(tab).edits.length > 0) {
      deliver([...server.drawings].find((drawing) => ownerOf(drawing)[1] === workOf(tab)));
      await pause();
    }
  }

  const actions = {
    edit,
    deliver: () => server.drawings.size > 0 && deliver(pick([...server.drawings])),
    undo(tab) {
      const work = workOf(tab);
      if (work.edits.length > 0) setEdits(work, work.edits.slice(0, -1));
      else move(work, work.index - 1);
      tab.session.undo();
    },
    redo(tab) {
      const work = workOf(tab);
      if (work.edits.length === 0) move(work, work.index + 1);
      tab.session.redo();
    },
    async open(tab) {
      await tab.refreshModels().catch(() => {});
      await tab.session.open("file", () => new Blob([`file ${serial++}`]), tab.session.model.name);
    },
    async switchModel(tab) {
      const id = pick(MODELS);
      await tab.refreshModels().catch(() => {});
      await tab.pictures.relist();
      const before = tab.pictures.list.filter(({ modelId }) => modelId === id).map((entry) => entry.id);
      await tab.switchTo(tab.models.find((model) => model.id === id));
      if (before.length > 0) check(before.includes(tab.session.picture.id), true, "Whether a model came back to one of its pictures");
    },
    async switchPicture(tab) {
      const id = pick([...saved].filter(([, { steps }]) => steps.length > 1))?.[0];
      if (!id) return;
      await tab.showPicture(id);
      check(tab.session.picture.id, id, "The picture that is shown");
    },
    async join(tab) {
      await tab.showPicture(tabs[1 - tab.place].session.picture.id);
    },
    async reload(tab) {
      const isUnderWay = [...tab.works.values()].some(({ edits, isWaiting }) => edits.length > 0 && !isWaiting);
      check(tab.pictures.hasUnsavedWork, isUnderWay, "Whether the user is asked before leaving");
      if (server.isDown) return;
      const { id } = tab.session.picture;
      const { session } = await openTab(tab.place, id);
      if (saved.get(id)?.steps.length > 1 || saved.get(id)?.edits.length > 0) check(session.picture.id, id, "The picture after a reload");
      note("reloaded");
    },
    outage() {
      server.isDown = !server.isDown;
      for (const drawing of server.drawings) {
        ownerOf(drawing)[1].isWaiting = true;
        drawing.reject(new TypeError("No answer"));
      }
      server.drawings.clear();
    },
    tryAgain(tab) {
      const work = workOf(tab);
      if (!work.isWaiting) return;
      work.isWaiting = server.isDown;
      tab.session.picture.resume();
      note("tried again");
    },
    discard(tab) {
      if (!workOf(tab).isWaiting) return;
      setEdits(workOf(tab), []);
      tab.session.picture.discard();
      note("discarded");
    },
    async download(tab) {
      const work = workOf(tab);
      const mustFail = server.isDown && work.edits.length > 0;
      if (work.isWaiting) note(mustFail ? "download refused" : "download of waiting edits");
      const result = tab.session.withResult((step) => step.picture).catch(() => null);
      if (!server.isDown) await deliverAll(tab);
      check(await result, mustFail ? null : work.steps[work.index], "A download");
    },
    async change(tab) {
      if (server.isDown || server.drawings.size > 0) return;
      const other = tabs[1 - tab.place];
      const text = `${serial++}`;
      Object.assign(models.find(({ id }) => id === other.session.model.id), pick([{ fingerprint: text, revision: text }, { name: text }]));
      await tab.refreshModels();
      // This tab finds out only when it is refused.
      if (random() < 0.5) edit(other);
    },
    async manyEdits(tab) {
      if (server.isDown || counts["full history"]) return;
      for (let i = 0; i < LONGEST + 2; i++) edit(tab);
      await deliverAll(tab);
    },
  };
  const weights = {
    edit: 8, deliver: 12, undo: 3, redo: 2, open: 1, switchModel: 3, switchPicture: 2, join: 1, reload: 2, outage: 2, tryAgain: 3,
    discard: 1, download: 2, change: 3, manyEdits: 1,
  };
  const names = Object.entries(weights).flatMap(([name, weight]) => Array(weight).fill(name));

  await openTab(0);
  await settle();
  await openTab(1);
  await settle();
  while (log.length < count) {
    const name = server.isDown && random() < 0.5 ? pick(["edit", "edit", "download", "outage", "outage"]) : pick(names);
    const tab = pick(tabs);
    log.push(`${name} in ${tab.place}`);
    await actions[name](tab);
    await settle();
    if (log.length % 25 === 0) await checkStorage();
  }
  await checkStorage();
  return counts;
}
