// What the panel remembers in the browser. Where storage is blocked, it lasts as long as the page.

/** @import { TabState } from "./types.js" */

const KEY = `toolgate-chat ${import.meta.url}`;

/** `crypto.randomUUID` is missing from pages served over plain HTTP. */
export function newId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** A tab's chat and unsent text. They belong to one user, so whoever signs in next does not get them. */
export class Tab {
  /** @type {TabState} */
  state;

  /** @param {string} owner */
  constructor(owner) {
    const saved = read(() => sessionStorage);
    this.state = saved?.owner === owner ? saved : { owner };
  }

  /** @param {Partial<TabState>} changes */
  save(changes) {
    write(() => sessionStorage, Object.assign(this.state, changes));
  }
}

/** @returns {boolean | undefined} */
export function wasCollapsed() {
  return read(() => localStorage)?.collapsed;
}

/** @param {boolean} collapsed */
export function saveCollapsed(collapsed) {
  write(() => localStorage, { collapsed });
}

/** @param {() => Storage} storage */
function read(storage) {
  try {
    return JSON.parse(storage().getItem(KEY) ?? "null");
  } catch {
    return null;
  }
}

/**
 * @param {() => Storage} storage
 * @param {object} value
 */
function write(storage, value) {
  try {
    storage().setItem(KEY, JSON.stringify(value));
  } catch {
    // The page still has the value.
  }
}
