// The viewer's state, and its form in the URL fragment. An undefined value is a default.
//
// label, type, score, sentences   The filters, which apply to the list and the graph.
// order                           "sentences", instead of by score.
// query, only                     Restrict the list to the matches of a search, or else to the facts of `entity`.
// entity, fact                    The center of the graph and the selected fact. Without them, the overview is shown.

const FILTER_NAMES = ["query", "only", "label", "type", "score", "sentences"];

// Returns `state` with its `listedFacts` and `graphFacts`, and with a selected fact that is in both, or none.
function resolveState(state) {
  let { entity, fact } = state;
  if (fact && !isEndpoint(fact, entity)) {
    entity = fact.tail.facts.length > fact.head.facts.length ? fact.tail : fact.head;
  }
  const only = entity && state.only;
  const query = only ? undefined : state.query;
  const graphFacts = entity ? filterFacts(entity.facts, state) : [];
  const [listedFacts] = only ? [graphFacts] : searchFacts(filterFacts(facts, state), query);
  if (!listedFacts.includes(fact)) fact = entity && listedFacts.find((other) => isEndpoint(other, entity));
  return { ...state, entity, fact, only, query, graphFacts, listedFacts };
}

// Entities and facts are identified by their ids, so that a link stays valid in a later export of the run.
function formatState({ entity, fact, only, query, label, type, score, sentences, order }) {
  const selection = { entity: entity?.id, head: fact?.head.id, relation: fact?.label.name, tail: fact?.tail.id };
  const filters = { only: only && 1, query, label: label?.name, type: type?.name, score, sentences };
  return formatFragment({ ...selection, ...filters, order });
}

// Returns the state for the fragment's `parameters`. `ignored` describes those that match nothing in this export.
function parseState(parameters) {
  const ignored = [];
  const parseValue = (name, text, findValue) => {
    const value = text === undefined ? undefined : findValue(text);
    if (text !== undefined && value === undefined) ignored.push(`${name} “${text}”`);
    return value;
  };
  const parseParameter = (name, findValue) => parseValue(name, parameters[name], findValue);
  const parseNumber = (text) => (Number.isFinite(Number(text)) ? String(Number(text)) : undefined);
  const { head, relation, tail } = parameters;
  const isLinked = (fact) => fact.head.id === head && fact.label.name === relation && fact.tail.id === tail;
  const triple = [head, relation, tail].join(" → ");
  return {
    entity: parseParameter("entity", (id) => entities.find((entity) => entity.id === id)),
    fact: parseValue("fact", (head ?? relation ?? tail) && triple, () => facts.find(isLinked)),
    label: parseParameter("label", (name) => labels.find((label) => label.name === name)),
    type: parseParameter("type", (name) => typeByName.get(name)),
    score: parseParameter("score", parseNumber),
    sentences: parseParameter("sentences", parseNumber),
    order: parameters.order === "sentences" ? "sentences" : undefined,
    only: parameters.only === "1" || undefined,
    query: parameters.query || undefined,
    ignored,
  };
}

