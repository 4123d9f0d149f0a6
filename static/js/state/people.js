// Pure changes to the parts of people, for a model that outlines objects and opens a person into parts.
//
// Such a part has the key of its `person`, and goes wherever they go. One that is their `own` is named after them. A
// person who `isOpen` has every part in the prompt, so one that is removed is gone from the picture.

import { minBy, objectsOf, withSlots } from "./objects.js";
import { PromptError, newId, withinLimit } from "./prompt.js";

export const PERSON_PARTS = ["hair", "face", "clothes"];

export const isPerson = (slot) => slot?.category === "person";

export const partsOfPerson = ({ prompt }, { key }) => prompt.filter(({ person }) => person === key);

/** The person whose part a slot is, or else the slot. */
export const wearerOf = ({ prompt }, slot) => (slot?.person ? prompt.find(({ key }) => key === slot.person) : slot);

/** The person with that key or with the part of that key, or else the largest. */
export function personMeant(recipe, key) {
  const pointed = wearerOf(recipe, recipe.prompt.find((slot) => slot.key === key));
  const area = ({ bounds: [left, top, right, bottom] }) => (right - left) * (bottom - top);
  return isPerson(pointed) ? pointed : minBy(objectsOf(recipe).filter(isPerson), (person) => -area(person));
}

/** What the server calls an object. */
export const idOf = ({ cut, id }) => cut ?? id;

export const ownPartId = (recipe, part) => `${idOf(wearerOf(recipe, part))}.${part.concept}`;

/** Drops the parts whose person has gone. */
export function withoutOrphans(recipe) {
  const prompt = recipe.prompt.filter((slot) => !slot.person || isPerson(wearerOf(recipe, slot)));
  return prompt.length === recipe.prompt.length ? recipe : { ...recipe, prompt };
}

function personOrRefuse(recipe, key) {
  const person = personMeant(recipe, key);
  if (!person) throw new PromptError("There is no person in this picture to put that on.");
  return person;
}

/** A point on a person in their own picture, unless they are the library's. */
export function homeOf({ source }, { selector, donor, centre }) {
  if (!selector) return undefined;
  const { at, box, index } = selector;
  return at ?? (box && [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2]) ?? (donor ?? source).slots?.[index]?.centre ?? centre;
}

/** Gives a person a slot for each of their parts. */
export function opened(recipe, key, maxSlots) {
  const person = personOrRefuse(recipe, key);
  if (person.isOpen) return recipe;
  const at = homeOf(recipe, person);
  const lacking = PERSON_PARTS.filter((concept) => !partsOfPerson(recipe, person).some((part) => part.concept === concept));
  const own = (concept) => ({ key: newId(), concept, person: person.key, own: true, donor: person.donor, selector: at && { concept, at } });
  const prompt = recipe.prompt.flatMap((slot) => (slot === person ? [{ ...person, isOpen: true }, ...lacking.map(own)] : slot));
  return withinLimit({ ...recipe, prompt }, maxSlots);
}

/** Puts a part on a person. It takes the key of the one that it replaces, and so stays selected or locked. */
export function wearing(recipe, key, part, maxSlots) {
  const person = personOrRefuse(recipe, key);
  const old = partsOfPerson(recipe, person).find(({ concept }) => concept === part.concept);
  if (old && !old.own && idOf(old) === idOf(part)) return recipe;
  return withinLimit(withSlots(recipe, [{ ...part, key: old?.key ?? `${person.key}/${part.concept}`, person: person.key }]), maxSlots);
}
