// The server's models, as GET /models lists them.

/** Filled once, when the editor starts. */
export const models = [];

export const modelNamed = (name) => models.find((model) => model.name === name);

/** The abilities are "complete", "move", "compare", "keep_pixels", "suggest" and "download". */
export const can = (model, ability) => Boolean(model?.abilities.includes(ability));
