// Builds and updates elements. Strings only ever become text nodes, never markup.

const SVG_TAGS = new Set(["svg", "path", "rect", "title"]);
/** Unicode controls that change the direction of the text after them. A worker's name may contain them. */
const DIRECTION_MARKS = /\p{Bidi_Control}/gu;

/**
 * An element. `h("p.big.quiet", {}, "text")` is a paragraph with two classes.
 * @param {string} selector
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 * @returns {Element}
 */
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...flatten(children));
  return element;
}

/**
 * Sets the children of the element with this id. Unchanged nodes stay in place, so an update keeps the
 * selection and the focus. An element with a `data-key` is only updated from one with the same key, so that
 * the selection and the focus never jump to another run, worker or count.
 * @param {string} id
 * @param {Child[]} children
 */
export function show(id, ...children) {
  patchChildren(byId(id), h("div", {}, children));
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {Child} child
 * @returns {(Node | string)[]}
 */
function flatten(child) {
  if (Array.isArray(child)) return child.flatMap(flatten);
  if (typeof child !== "string") return child ? [child] : [];
  return child ? [child.replace(DIRECTION_MARKS, (mark) => `\\u{${mark.charCodeAt(0).toString(16)}}`)] : [];
}

/**
 * @param {Node} shown
 * @param {Node} wanted
 */
function patchChildren(shown, wanted) {
  /** @type {Map<string | null, ChildNode[]>} */
  const unmatched = new Map();
  for (const node of shown.childNodes) {
    if (!unmatched.get(keyOf(node))?.push(node)) unmatched.set(keyOf(node), [node]);
  }
  const nodes = [...wanted.childNodes].map((node) => patch(unmatched.get(keyOf(node))?.shift(), node));
  for (const node of [...unmatched.values()].flat()) node.remove();

  // Moving a node loses its selection and focus, so the other nodes move around the one that has them.
  const inUse = (/** @type {Node | null | undefined} */ part) => nodes.find((node) => node.contains(part ?? null));
  const fixed = (!getSelection()?.isCollapsed && inUse(getSelection()?.anchorNode)) || inUse(document.activeElement);
  let next = shown.firstChild;
  for (const node of nodes) {
    if (node === next || node === fixed) next = node.nextSibling;
    else shown.insertBefore(node, next);
  }
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute("data-key") : null;
}

/**
 * Updates `shown` in place to match `wanted` if possible. Returns whichever of the two belongs on the page.
 * @param {ChildNode | undefined} shown
 * @param {ChildNode} wanted
 */
function patch(shown, wanted) {
  if (shown?.isEqualNode(wanted)) return shown;
  if (!(shown instanceof Element && wanted instanceof Element && shown.tagName === wanted.tagName)) {
    shown?.remove();
    return wanted;
  }
  // Only the reader opens and closes a `details`.
  if (shown instanceof HTMLDetailsElement) wanted.toggleAttribute("open", shown.open);
  for (const { name } of [...shown.attributes]) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes) shown.setAttribute(name, value);
  patchChildren(shown, wanted);
  return shown;
}
