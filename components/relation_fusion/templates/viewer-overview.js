// The overview panel: the most frequent entities, labels and entity types of the listed facts.

const MAX_OVERVIEW_ITEMS = 16;

function drawFrequencies(id, values, createContent, onSelect) {
  const counts = countValues(values);
  const buttons = counts.slice(0, MAX_OVERVIEW_ITEMS).map(([value, count]) => {
    const number = createElement("span", { className: "muted" }, formatNumber(count));
    return createElement("button", { onclick: () => onSelect(value) }, ...createContent(value), " ", number);
  });
  const remainder = counts.length > buttons.length ? `and ${formatNumber(counts.length - buttons.length)} more` : "";
  replaceContent(getElement(id), ...buttons, createElement("span", { className: "muted" }, remainder));
}

function drawOverview({ listedFacts }, { selectEntity, updateState }) {
  // A fact counts once for a value that its head and its tail share.
  const getEndpointValues = (getValue) => {
    const values = [];
    for (const fact of listedFacts) {
      const [head, tail] = [getValue(fact.head), getValue(fact.tail)];
      values.push(head);
      if (tail !== head) values.push(tail);
    }
    return values;
  };
  drawFrequencies(
    "top-entities",
    getEndpointValues((entity) => entity),
    (entity) => [createTypeDot(entity.type), createIsolatedText(entity.name)],
    selectEntity,
  );
  drawFrequencies(
    "top-labels",
    listedFacts.map((fact) => fact.label),
    (label) => [createIsolatedText(label.name)],
    (label) => updateState({ label }),
  );
  drawFrequencies(
    "top-types",
    getEndpointValues((entity) => entity.type),
    (type) => [createTypeDot(type), createIsolatedText(formatType(type))],
    (type) => updateState({ type }),
  );
}

