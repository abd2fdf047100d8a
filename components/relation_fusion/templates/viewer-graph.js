// The graph panel: one entity and a page of its neighbors. CSS lays out the nodes, and the edges follow them.

const GRAPH_PAGE_SIZE = 12;
const MAX_SHOWN_ALIASES = 5;

function createNeighbor(neighbor, group, { entity, fact: selected }, { selectEdge, selectEntity }) {
  const edges = group.map((fact) => {
    const [className, title] = [fact.head === entity ? "edge outgoing" : "edge", formatFact(fact)];
    const onclick = () => selectEdge(fact);
    const properties = { className, title, ariaLabel: title, ariaPressed: fact === selected, onclick };
    return createElement("button", properties, createIsolatedText(fact.label.name));
  });
  const title = `${neighbor.name} (${formatType(neighbor.type)}): ${formatCount(neighbor.facts.length, "fact")}`;
  const properties = { className: "node", title, onclick: () => selectEntity(neighbor) };
  const node = setTypeColor(createElement("button", properties, createIsolatedText(neighbor.name)), neighbor.type);
  return createElement("div", { className: "neighbor" }, createElement("div", {}, ...edges), node);
}

// Connects the center to each edge label and its neighbor.
function drawEdges() {
  const lines = getElement("lines");
  const origin = lines.getBoundingClientRect();
  const getBox = (node) => {
    const { x, y, width, height } = node.getBoundingClientRect();
    return new DOMRect(x - origin.x, y - origin.y, width, height);
  };
  const center = getBox(getElement("center"));
  const paths = [...getElement("graph").querySelectorAll(".edge")].flatMap((edge) => {
    const box = getBox(edge);
    const y = box.y + box.height / 2;
    const [side, inner, outer] = box.right < center.left ? [-1, box.right, box.left] : [1, box.left, box.right];
    const [startX, startY] = [side > 0 ? center.right : center.left, center.y + center.height / 2];
    const bendX = (startX + inner) / 2;
    const isBelowCenter = side > 0 && inner < center.right;
    const start = isBelowCenter
      ? `M${inner - 10} ${center.bottom}V${y - 10}q0 10 10 10`
      : `M${startX} ${startY}C${bendX} ${startY} ${bendX} ${y} ${inner} ${y}`;
    // The arrowhead is on the straight segment, because the curves converge at the center.
    const [tip, direction] = edge.classList.contains("outgoing") ? [outer, side] : [inner, -side];
    const shapes = { line: `${start}H${outer}`, arrow: `M${tip} ${y}l${-8 * direction} -4v8z` };
    return Object.entries(shapes).map(([className, shape]) => {
      const path = document.createElementNS(lines.namespaceURI, "path");
      path.setAttribute("d", shape);
      path.classList.add(className);
      path.classList.toggle("selected", edge.ariaPressed === "true");
      return path;
    });
  });
  lines.replaceChildren(...paths);
}

function drawPager(orderedFacts, start, { showEdge }) {
  const [page, pageCount] = [start / GRAPH_PAGE_SIZE + 1, Math.ceil(orderedFacts.length / GRAPH_PAGE_SIZE)];
  getElement("pager").hidden = pageCount <= 1;
  getElement("page").textContent = `Page ${formatNumber(page)} of ${formatNumber(pageCount)}`;
  for (const [id, step] of Object.entries({ previous: -GRAPH_PAGE_SIZE, next: GRAPH_PAGE_SIZE })) {
    const fact = orderedFacts[start + step];
    // Not `disabled`, which would lose keyboard focus on the last page.
    Object.assign(getElement(id), { ariaDisabled: !fact, onclick: () => fact && showEdge(fact) });
  }
}

function drawEntityHeading({ entity, graphFacts, only }, neighborCount) {
  const { name, id, type, aliases } = entity;
  const shownAliases = aliases.slice(0, MAX_SHOWN_ALIASES);
  const hiddenCount = entity.facts.length - graphFacts.length;
  const details = [
    createIsolatedText(formatType(type)),
    ` · ${formatCount(neighborCount, "neighbor")} · ${formatCount(graphFacts.length, "fact")}`,
    hiddenCount ? ` · ${formatNumber(hiddenCount)} hidden by the filters` : "",
    ...shownAliases.flatMap((alias, index) => [index ? ", " : " · also ", createIsolatedText(alias)]),
  ];
  Object.assign(getElement("entity"), { title: id }).replaceChildren(createIsolatedText(name));
  getElement("about").replaceChildren(...details);
  getElement("only").hidden = Boolean(only);
}

// Draws the page that contains the selected fact.
function drawGraph(state, actions) {
  const { entity, graphFacts } = state;
  const groupByNeighbor = (candidates) => Map.groupBy(candidates, (fact) => getNeighbor(fact, entity));
  const allGroups = groupByNeighbor(graphFacts);
  const orderedFacts = [...allGroups.values()].flat();
  const start = Math.floor(Math.max(0, orderedFacts.indexOf(state.fact)) / GRAPH_PAGE_SIZE) * GRAPH_PAGE_SIZE;
  const groups = [...groupByNeighbor(orderedFacts.slice(start, start + GRAPH_PAGE_SIZE))];
  const neighbors = groups.map(([neighbor, group]) => createNeighbor(neighbor, group, state, actions));
  replaceContent(getElement("left"), ...neighbors.splice(0, Math.ceil(neighbors.length / 2)));
  replaceContent(getElement("right"), ...neighbors);
  setTypeColor(getElement("center"), entity.type).replaceChildren(createIsolatedText(entity.name));
  const legend = [...new Set([entity.type, ...groups.map(([neighbor]) => neighbor.type)])].map((type) =>
    createElement("span", {}, createTypeDot(type), createIsolatedText(formatType(type))),
  );
  getElement("legend").replaceChildren("Entity types:", ...legend);
  drawEntityHeading(state, allGroups.size);
  drawPager(orderedFacts, start, actions);
  drawEdges();
}

