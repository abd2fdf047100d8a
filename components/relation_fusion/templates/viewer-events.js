// The viewer's controls and history. Every action produces a new state, from which the whole page is drawn.

const pageTitle = document.title;
const sortByName = (items) => items.toSorted((a, b) => a.name.localeCompare(b.name));
const selectValues = {
  label: [undefined, ...sortByName(labels)],
  type: [undefined, ...sortByName(types)],
  order: [undefined, "sentences"],
};
const TEXT_INPUT_IDS = ["query", "score", "sentences"];

let state;
let editedInputId; // Consecutive edits of one text input share a history entry.

function drawControls() {
  for (const [id, values] of Object.entries(selectValues)) getElement(id).selectedIndex = values.indexOf(state[id]);
  for (const id of TEXT_INPUT_IDS) {
    // An unconditional assignment would discard an incomplete number, such as "0.".
    if (getElement(id).value !== (state[id] ?? "")) getElement(id).value = state[id] ?? "";
  }
  const { listedFacts, ignored, entity } = state;
  const prefix = listedFacts.length < facts.length ? `${formatNumber(listedFacts.length)} of ` : "";
  getElement("count").textContent = prefix + formatCount(facts.length, "fact");
  getElement("no-matches").hidden = listedFacts.length > 0 || !facts.length;
  getElement("no-facts").hidden = facts.length > 0;
  getElement("clear").ariaDisabled = FILTER_NAMES.every((name) => state[name] === undefined);
  getElement("scope").hidden = !state.only;
  getElement("scope-name").textContent = entity?.name ?? "";
  getElement("ignored").hidden = !ignored.length;
  getElement("ignored").textContent = `This export has no match for the link's ${ignored.join(", ")}.`;
  getElement("back").ariaDisabled = !history.state.hasPrevious;
}

function drawPage(newState) {
  state = newState;
  document.title = state.entity ? `${state.entity.name} · ${pageTitle}` : pageTitle;
  getElement("overview").hidden = Boolean(state.entity);
  getElement("neighbors").hidden = getElement("evidence").hidden = !state.entity;
  drawControls();
  for (const draw of state.entity ? [drawGraph, drawEvidence] : [drawOverview]) draw(state, actions);
  scrollToSelection(state);
  drawList(state, actions);
}

const applyChanges = (changes) => resolveState({ ...state, ...changes, ignored: [] });
const replaceEntry = (newState) => history.replaceState(history.state, "", formatState(newState));

function updateState(changes, inputId) {
  const newState = applyChanges(changes);
  const fragment = formatState(newState);
  if (fragment !== formatState(state)) {
    if (inputId && inputId === editedInputId) replaceEntry(newState);
    else history.pushState({ hasPrevious: true }, "", fragment);
    editedInputId = inputId;
  }
  drawPage(newState);
}

function loadEntry(hasPrevious) {
  if (!history.state) history.replaceState({ hasPrevious }, "");
  editedInputId = undefined;
  drawPage(resolveState(parseState(readFragment())));
}

// In the single-column layout, a panel can be outside the viewport.
const revealPanel = (id) => getElement(id).scrollIntoView({ block: "nearest" });

const actions = {
  updateState,
  selectRow(fact) {
    updateState({ fact });
    revealPanel("evidence");
  },
  // If the search does not list `fact`, the list changes to the facts of the graph.
  showEdge: (fact) => updateState({ fact, only: state.only || !state.listedFacts.includes(fact) || undefined }),
  selectEdge(fact) {
    actions.showEdge(fact);
    revealPanel("evidence");
  },
  selectEntity(entity) {
    const edges = filterFacts(entity.facts, state).filter((fact) => getNeighbor(fact, entity) === state.entity);
    const fact = state.fact && isEndpoint(state.fact, entity) ? state.fact : edges[0];
    updateState({ entity, fact, only: true });
    getElement("entity").focus({ preventScroll: true });
    revealPanel("neighbors");
  },
};

function handleNavigationKey(event) {
  const fact = !event.altKey && !event.metaKey && getFactForKey(state, event.key);
  if (event.key === "Enter") getElement("entity").focus();
  else if (!fact) return;
  // Browsers limit the rate of history updates, so the entry for a held key is updated on release.
  else if (event.repeat) {
    drawPage(applyChanges({ fact }));
    document.addEventListener("keyup", () => replaceEntry(state), { once: true });
  } else updateState({ fact });
  event.preventDefault();
}

const entityTotal = formatCount(entities.length, "entity", "entities");
getElement("totals").textContent = `${formatCount(facts.length, "fact")} about ${entityTotal}`;
for (const label of selectValues.label.slice(1)) getElement("label").add(new Option(label.name));
for (const type of selectValues.type.slice(1)) getElement("type").add(new Option(formatType(type)));

for (const [id, values] of Object.entries(selectValues)) {
  getElement(id).onchange = ({ target }) => updateState({ [id]: values[target.selectedIndex] });
}
for (const id of TEXT_INPUT_IDS) {
  getElement(id).oninput = ({ target }) => {
    const changes = { [id]: target.value || undefined };
    if (id === "query") {
      const [, entity] = searchFacts(filterFacts(facts, state), changes.query);
      Object.assign(changes, { entity, fact: undefined, only: undefined });
    }
    updateState(changes, id);
  };
  getElement(id).onblur = () => (editedInputId = undefined);
}
const resetState = (...names) => updateState(Object.fromEntries(names.map((name) => [name, undefined])));
getElement("clear").onclick = () => resetState(...FILTER_NAMES);
getElement("home").onclick = () => {
  resetState("entity", "fact", "query");
  scrollTo(0, 0);
};
getElement("show-all").onclick = () => {
  resetState("only");
  getElement("list").focus();
};
getElement("only").onclick = () => {
  updateState({ only: true });
  getElement("list").focus();
};
getElement("back").onclick = () => history.state.hasPrevious && history.back();
getElement("list").onscroll = () => drawList(state, actions);
getElement("list").onkeydown = handleNavigationKey;
getElement("query").onkeydown = (event) => {
  if (event.isComposing) return;
  if (event.key === "Enter") getElement("list").focus();
  else if (event.key === "ArrowDown" || event.key === "ArrowUp") handleNavigationKey(event);
};
document.onkeydown = (event) => {
  if (event.key !== "/" || event.target === getElement("query") || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  getElement("query").focus();
  getElement("query").select();
};
// The second click of a double click would hit whatever the first one drew under the pointer.
document.addEventListener("click", (event) => event.detail === 2 && event.stopPropagation(), { capture: true });
// An entry without a state is new: the user edited the fragment, or followed a link to it.
window.onpopstate = () => loadEntry(true);
loadEntry(false);
if (state.entity && !state.ignored.length) revealPanel(readFragment().head ? "evidence" : "neighbors");
new ResizeObserver(drawEdges).observe(getElement("graph"));
new ResizeObserver(() => drawList(state, actions)).observe(getElement("list"));
