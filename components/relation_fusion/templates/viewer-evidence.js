// The evidence panel: a fact's sentences, with the head and tail mentions highlighted.

function drawEvidence({ fact }, { selectEntity }) {
  getElement("evidence").scrollTop = 0;
  getElement("no-fact").hidden = Boolean(fact);
  getElement("fact").hidden = !fact;
  if (!fact) return;
  const createEntityButton = (className, entity) => {
    const properties = { className, title: "Show its neighbors", onclick: () => selectEntity(entity) };
    return createElement("button", properties, createIsolatedText(entity.name));
  };
  const predicate = createElement("span", {}, " → ", createIsolatedText(fact.label.name), " → ");
  const suffix = fact.evidence.length < fact.sentences ? `, the best ${formatNumber(fact.evidence.length)} shown` : "";
  const support = `${formatCount(fact.sentences, "sentence")} in ${formatCount(fact.documents, "document")}${suffix}`;
  const items = fact.evidence.map(([index, weight, ...columns]) => {
    const offsets = columns.slice(0, 4);
    const antecedents = columns.slice(4).map(([nameIndex, ...nameOffsets]) => {
      const node = createSentence(data.sentences[nameIndex][1], nameOffsets);
      node.classList.add("antecedent");
      node.title = "The sentence that names the entity";
      return node;
    });
    const [docId, sentence] = data.sentences[index];
    const notes = [createIsolatedText(docId), ` · weight ${weight.toFixed(2)}`];
    const source = createElement("p", { className: "muted" }, ...notes);
    return createElement("li", {}, ...antecedents, createSentence(sentence, offsets), source);
  });
  const [head, tail] = [createEntityButton("head", fact.head), createEntityButton("tail", fact.tail)];
  getElement("triple").replaceChildren(head, predicate, tail);
  getElement("support").textContent = `Score ${fact.score.toFixed(2)} · ${support}`;
  getElement("sentence-list").replaceChildren(...items);
}

