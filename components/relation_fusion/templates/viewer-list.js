// The virtualized list of facts: only the visible rows are in the DOM.

const OVERSCAN_ROWS = 8;

const getRowHeight = () => parseFloat(getComputedStyle(getElement("list")).getPropertyValue("--row-height"));

function setTypeColor(node, type) {
  node.style.setProperty("--color", type.color);
  return node;
}

const createTypeDot = (type) => setTypeColor(createElement("span", { className: "dot" }), type);

function createEntityCell({ name, type }) {
  const title = `${name} (${formatType(type)})`;
  return createElement("span", { className: "name", title }, createTypeDot(type), createIsolatedText(name));
}

function drawList({ listedFacts, fact: selected }, { selectRow }) {
  const [list, rows, rowHeight] = [getElement("list"), getElement("rows"), getRowHeight()];
  rows.style.height = `${listedFacts.length * rowHeight}px`;
  const first = Math.max(0, Math.floor(list.scrollTop / rowHeight) - OVERSCAN_ROWS);
  const visible = listedFacts.slice(first, first + Math.ceil(list.clientHeight / rowHeight) + 2 * OVERSCAN_ROWS);
  rows.style.paddingTop = `${first * rowHeight}px`;
  rows.replaceChildren(
    ...visible.map((fact, offset) =>
      createElement(
        "div",
        {
          className: "row",
          id: `row-${first + offset}`,
          role: "option",
          ariaSelected: fact === selected,
          ariaPosInSet: first + offset + 1,
          ariaSetSize: listedFacts.length,
          onclick: () => selectRow(fact),
        },
        createEntityCell(fact.head),
        createElement("span", { className: "name", title: fact.label.name }, createIsolatedText(fact.label.name)),
        createEntityCell(fact.tail),
        createElement("span", {}, fact.score.toFixed(2)),
        createElement("span", {}, formatNumber(fact.sentences)),
      ),
    ),
  );
  list.setAttribute("aria-activedescendant", rows.querySelector("[aria-selected=true]")?.id ?? "");
}

// Scrolls to the selected fact, or to the top if there is none.
function scrollToSelection({ listedFacts, fact }) {
  const [list, rows, rowHeight] = [getElement("list"), getElement("rows"), getRowHeight()];
  rows.style.height = `${listedFacts.length * rowHeight}px`;
  const top = listedFacts.indexOf(fact) * rowHeight;
  list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + rowHeight - list.clientHeight));
}

// Returns the fact that pressing `key` selects, or undefined if `key` is not a navigation key.
function getFactForKey({ listedFacts, fact }, key) {
  const [page, count] = [Math.floor(getElement("list").clientHeight / getRowHeight()), listedFacts.length];
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -count, End: count }[key];
  return step && listedFacts[Math.min(count - 1, Math.max(0, listedFacts.indexOf(fact) + step))];
}

