// Shared by the viewer and the report. User text is inserted only as text nodes and plain properties, never as markup.

const CONTEXT_LENGTH = 300;

const getElement = (id) => document.getElementById(id);
const formatNumber = new Intl.NumberFormat("en").format;
const formatCount = (count, noun, plural = `${noun}s`) => `${formatNumber(count)} ${count === 1 ? noun : plural}`;
const data = JSON.parse(getElement("data").textContent);

const readFragment = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const formatFragment = (parameters) =>
  `#${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== undefined))}`;

function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Bidirectional isolation keeps right-to-left text from reordering the surrounding text.
const createIsolatedText = (text) => createElement("bdi", {}, text);

// Keyboard focus moves to the new control with the index of the focused one.
function replaceContent(container, ...children) {
  const getControls = () => [...container.querySelectorAll("a, button")];
  const focusedIndex = getControls().indexOf(document.activeElement);
  container.replaceChildren(...children);
  getControls()[focusedIndex]?.focus({ preventScroll: true });
}

// Splits at every boundary, because mentions may overlap. Offsets count code points, unlike string indices.
function createSentence(sentence, offsets) {
  const characters = Array.from(sentence);
  const clamped = offsets.map((offset) => Math.max(0, Math.min(offset, characters.length)));
  const [headStart, headEnd, tailStart, tailEnd] = clamped;
  const boundaries = [...new Set([0, ...clamped, characters.length])].sort((a, b) => a - b);
  const sliceText = (from, to) => characters.slice(from, to).join("");
  const chunks = boundaries.slice(1).map((end, index) => {
    const start = boundaries[index];
    const text =
      end - start <= 2 * CONTEXT_LENGTH
        ? sliceText(start, end)
        : `${sliceText(start, start + CONTEXT_LENGTH)} […] ${sliceText(end - CONTEXT_LENGTH, end)}`;
    const roles = [headStart <= start && start < headEnd && "head", tailStart <= start && start < tailEnd && "tail"];
    const className = roles.filter(Boolean).join(" ");
    return className ? createElement("mark", { className }, text) : text;
  });
  return createElement("p", { className: "sentence", dir: "auto" }, ...chunks);
}

