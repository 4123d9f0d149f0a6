// The server's models, as GET /models lists them.

/** Filled once, when the editor starts. */
export const models = [];

export const modelNamed = (name) => models.find((model) => model.name === name);

/** The abilities are "complete", "move", "compare", "keep_pixels", "suggest", "download", "outline" and "transform". */
export const can = (model, ability) => Boolean(model?.abilities.includes(ability));

/** Whether a model edits the parts of a subject, such as a head, with one slot for each concept. */
export const editsParts = (model) => can(model, "keep_pixels") && !can(model, "outline");

/** A model that welcomes any picture, if the server has one. */
export const modelForAnyPicture = () => models.find((model) => can(model, "outline"));
