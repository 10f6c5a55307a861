// Keeps the newest words in view as they arrive, unless the person has scrolled away from them.

const NEAR_PX = 80;
const MARGIN_PX = 16;

export class Scroller {
  #frame;
  #newest;
  follows = true;
  /** @type {HTMLElement | undefined} following stops short of taking its top out of view */
  mustBeRead;

  /**
   * @param {HTMLElement} frame scrolls
   * @param {HTMLElement} content
   * @param {HTMLElement} newest stands after the newest words, which need not be the last
   */
  constructor(frame, content, newest) {
    this.#frame = frame;
    this.#newest = newest;
    let lastTop = 0;
    frame.addEventListener("scroll", () => {
      this.follows = this.#hiddenPx < NEAR_PX || (this.follows && frame.scrollTop >= lastTop);
      lastTop = frame.scrollTop;
    });
    const growth = new ResizeObserver(() => {
      if (this.follows) frame.scrollTop += Math.max(Math.min(this.#hiddenPx, this.#roomPx), 0);
    });
    for (const node of [frame, content]) growth.observe(node);
  }

  get #hiddenPx() {
    return this.#newest.getBoundingClientRect().bottom + MARGIN_PX - this.#frame.getBoundingClientRect().bottom;
  }

  get #roomPx() {
    const node = this.mustBeRead;
    return node && !this.isAbove(node) ? this.#distanceTo(node) : Infinity;
  }

  /** @param {HTMLElement} node */
  #distanceTo(node) {
    return node.getBoundingClientRect().top - this.#frame.getBoundingClientRect().top - MARGIN_PX;
  }

  /**
   * Brings the top of `node` into view, without scrolling the page around the panel.
   * @param {HTMLElement} node
   */
  reveal(node) {
    this.#frame.scrollTop += this.#distanceTo(node);
  }

  /** @param {HTMLElement} node */
  isAbove(node) {
    return node.getBoundingClientRect().top < this.#frame.getBoundingClientRect().top;
  }
}
