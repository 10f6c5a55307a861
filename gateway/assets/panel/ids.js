// New ids, and the id of this tab's chat, which is all that the panel stores.

const KEY = `toolgate-chat ${import.meta.url}`;

/** `crypto.randomUUID` is missing from pages served over plain HTTP. */
export function newId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

export function savedChat() {
  try {
    return sessionStorage.getItem(KEY);
  } catch {
    return null;
  }
}

/** @param {string | null} id */
export function saveChat(id) {
  try {
    if (id) sessionStorage.setItem(KEY, id);
    else sessionStorage.removeItem(KEY);
  } catch {
    // Where storage is blocked, a chat lasts as long as its page.
  }
}
