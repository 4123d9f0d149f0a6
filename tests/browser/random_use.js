// Plays seeded random actions in two tabs, and checks the history's rules after each. A tab is a frame that runs the
// editor's real state and storage. The server is made up: a picture is the list of the edits that led to it.

const MODELS = ["first", "second", "third"];
const MODULES = ["models", "notices", "pictures", "session", "storage", "switching"];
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

  const server = { isDown: false, weights: Object.fromEntries(MODELS.map((name) => [name, "0"])), drawings: new Set() };
  const slotOf = (vector) => ({ vector, concept: "hair", mask: "" });

  async function answer(tab, url, { body, signal } = {}) {
    if (server.isDown) throw new TypeError("No answer");
    const { model, image, slots } = JSON.parse(body ?? "{}");
    const fingerprint = server.weights[model];
    const reply = (json) => ({ ok: true, status: 200, json: async () => json, blob: async () => new Blob([url]) });
    if (url === "/models") return reply({ models: MODELS.map((name) => ({ name, fingerprint: server.weights[name], abilities: [], samples: [name] })) });
    if (url === "/open") return reply({ model, fingerprint, picture: image, slots: [slotOf([image])], warnings: [] });
    if (url !== "/compose") return reply({});
    if (slots[0].fingerprint !== fingerprint) {
      note("refused for its weights");
      return { ok: false, status: 422, json: async () => ({ detail: "Other weights" }) };
    }
    await new Promise((resolve, reject) => {
      const drawing = { tab, edit: slots[0].vector.at(-1), resolve, reject };
      server.drawings.add(drawing);
      signal.addEventListener("abort", () => server.drawings.delete(drawing));
    });
    return reply({ image: slots[0].vector.join("+"), slots: [slotOf(slots[0].vector)] });
  }

  /** By picture id, the {steps, index} that must be in storage. */
  const saved = new Map();
  /** By picture id, the places in `tabs` that have shown it. */
  const visitors = new Map();
  const tabs = [];

  /** `works` has what each of the tab's Picture objects should hold: {id, steps, index, waiting, failed}. */
  async function openTab(place, lastId) {
    tabs[place]?.frame.remove();
    const frame = document.body.appendChild(document.createElement("iframe"));
    const tab = { frame, place, works: new Map() };
    frame.contentWindow.fetch = (url, options) => answer(tab, url, options);
    // Or which of two pictures was used last would depend on the machine's speed.
    frame.contentWindow.Date.now = () => ++clock;
    for (const name of MODULES) Object.assign(tab, await frame.contentWindow.eval(`import("${location.origin}/static/js/state/${name}.js")`));
    tab.notices.on("error", ({ retry }) => (tab.retry = retry));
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
      const { steps, index } = saved.get(id) ?? { steps: contents(history).slice(0, 1), index: 0 };
      // Where both tabs move about in one history, either may have been the last.
      tab.works.set(picture, { id, steps, base: steps, index: visitors.get(id).size > 1 ? history.index : index, waiting: [], failed: [] });
    }
    return tab.works.get(picture);
  }

  /** A tab may write over only the steps that it knew of. Otherwise it must have made a copy. */
  function record(tab, { id }, work) {
    const isBehind = saved.has(work.id) && saved.get(work.id).steps.join() !== work.base.join();
    if (isBehind && work.steps !== work.base) {
      check(id !== work.id, true, "Whether a change to a picture that the other tab has changed went into a copy");
      note("copy");
    }
    if (!isBehind || id !== work.id) saved.set(id, { steps: work.steps, index: work.index });
    Object.assign(work, { id, base: work.steps, isTouched: false });
  }

  async function settle() {
    await pause();
    for (const tab of tabs) await tab.pictures.settled();
    for (const tab of tabs) {
      workOf(tab);
      for (const [picture, work] of tab.works) {
        check([contents(picture.history), picture.history.index], [work.steps, work.index], "A history");
        check(picture.hasEditsUnderWay, work.waiting.length > 0, "Whether edits are under way");
        if (work.isTouched || picture.id !== work.id) record(tab, picture, work);
      }
    }
  }

  async function checkStorage() {
    for (const [id, { steps }] of saved) {
      if (steps.length > 1) check(contents((await tabs[0].loadPicture(id))?.history ?? { steps: [] }), steps, "A stored history");
    }
  }

  function edit(tab) {
    const name = `e${serial++}`;
    const work = workOf(tab);
    (server.isDown ? work.failed : work.waiting).push(name);
    tab.session.edit(name, (recipe) => ({ ...recipe, prompt: [{ ...recipe.prompt[0], vector: [...recipe.prompt[0].vector, name] }] }));
  }

  function deliver(drawing) {
    server.drawings.delete(drawing);
    const [picture, work] = [...drawing.tab.works].find(([, { waiting }]) => waiting.includes(drawing.edit));
    check(drawing.edit, work.waiting.shift(), "The next edit to be drawn");
    const steps = [...work.steps.slice(0, work.index + 1), `${work.steps[work.index]}+${drawing.edit}`];
    if (steps.length > LONGEST) {
      steps.splice(1, 1);
      note("full history");
    }
    if (picture !== drawing.tab.session.picture) note("arrival in a hidden picture");
    Object.assign(work, { steps, index: steps.length - 1, failed: [], isTouched: true });
    drawing.resolve();
  }

  function move(work, index) {
    if (index in work.steps && index !== work.index) Object.assign(work, { index, failed: [], isTouched: true });
  }

  const allWorks = () => tabs.flatMap(({ works }) => [...works.values()]);

  const actions = {
    edit,
    deliver: () => server.drawings.size > 0 && deliver(pick([...server.drawings])),
    undo(tab) {
      const work = workOf(tab);
      if (!work.waiting.pop()) move(work, work.index - 1);
      tab.session.undo();
    },
    redo(tab) {
      const work = workOf(tab);
      if (work.waiting.length === 0) move(work, work.index + 1);
      tab.session.redo();
    },
    async open(tab) {
      await tab.session.open("file", () => new Blob([`file ${serial++}`]), tab.session.model.name);
    },
    async switchModel(tab) {
      const name = pick(MODELS);
      await tab.pictures.relist();
      const before = tab.pictures.list.filter(({ model }) => model === name).map(({ id }) => id);
      await tab.switchTo(tab.modelNamed(name));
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
      const isWaiting = [...tab.works.values()].some(({ waiting }) => waiting.length > 0);
      check(tab.pictures.hasUnsavedWork, isWaiting, "Whether the user is asked before leaving");
      if (isWaiting || server.isDown) return;
      const { id } = tab.session.picture;
      const { session } = await openTab(tab.place, id);
      if (saved.get(id)?.steps.length > 1) check(session.picture.id, id, "The picture after a reload");
      note("reloaded");
    },
    outage(tab) {
      server.isDown = !server.isDown;
      for (const { reject } of server.drawings) reject(new TypeError("No answer"));
      server.drawings.clear();
      for (const work of allWorks()) work.failed.push(...work.waiting.splice(0));
      if (random() < 0.5) actions.tryAgain(tab);
    },
    tryAgain(tab) {
      const work = workOf(tab);
      if (server.isDown || work.failed.length === 0 || work.waiting.length > 0) return;
      work.waiting = work.failed.splice(0);
      tab.session.picture.remind();
      tab.retry();
      note("tried again");
    },
    async retrain(tab) {
      if (server.isDown || server.drawings.size > 0) return;
      const other = tabs[1 - tab.place];
      server.weights[other.session.model.name] = `${serial++}`;
      await tab.refreshModels();
      // This tab finds out only when it is refused.
      if (random() < 0.5) edit(other);
      note("retrained");
    },
    async manyEdits(tab) {
      if (server.isDown || counts["full history"]) return;
      for (let i = 0; i < LONGEST + 2; i++) edit(tab);
      await pause();
      while (workOf(tab).waiting.length > 0) {
        deliver([...server.drawings].find((drawing) => drawing.edit === workOf(tab).waiting[0]));
        await pause();
      }
    },
  };
  const weights = {
    edit: 8, deliver: 12, undo: 3, redo: 2, open: 1, switchModel: 3, switchPicture: 2, join: 1, reload: 1, outage: 1, tryAgain: 4,
    retrain: 1, manyEdits: 1,
  };
  const names = Object.entries(weights).flatMap(([name, weight]) => Array(weight).fill(name));

  await openTab(0);
  await settle();
  await openTab(1);
  await settle();
  while (log.length < count) {
    const name = server.isDown && random() < 0.5 ? pick(["edit", "edit", "outage"]) : pick(names);
    const tab = pick(tabs);
    log.push(`${name} in ${tab.place}`);
    await actions[name](tab);
    await settle();
    if (log.length % 25 === 0) await checkStorage();
  }
  await checkStorage();
  return counts;
}
