// The server's models, as GET /models lists them.

/** Filled once, when the editor starts. */
export const models = [];

export const modelNamed = (name) => models.find((model) => model.name === name);

/** Whether a model has one of the abilities that docs/api.md lists. */
export const can = (model, ability) => Boolean(model?.abilities.includes(ability));

/** Whether a model edits the parts of a subject, such as a head, with one slot for each concept. */
export const editsParts = (model) => can(model, "keep_pixels") && !can(model, "outline");

/** A model that welcomes any picture, if the server has one. */
export const modelForAnyPicture = () => models.find((model) => can(model, "outline"));
