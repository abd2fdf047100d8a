// The exported facts, with filtering and search.

// The most frequent entity types have a color each. The others share the last one.
const COLORS = ["#2f8bd0", "#e07b1a", "#1fa173", "#a35fc4", "#d6476f", "#a39a14", "#1aa3b8", "#7f8a96"];

const normalizeText = (text) =>
  text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase().replaceAll("ς", "σ");
// Both take normalized text. With punctuation and without, "at&t" contains the query words "at", "t" and "att".
const toSearchText = (text) => `${text}\n${text.replace(/\p{P}/gu, "")}`;
const toNameKey = (text) => text.replace(/^the\s|[\p{P}\s]/gu, "") || text;

// Returns [value, count] for each distinct one of `values`, most frequent first.
function countValues(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

const types = countValues(data.entities.map(([, , type]) => type)).map(([name], index) => ({
  name,
  color: COLORS[Math.min(index, COLORS.length - 1)],
}));
const typeByName = new Map(types.map((type) => [type.name, type]));
const labels = data.labels.map((name) => ({ name, searchText: toSearchText(normalizeText(name)) }));
const entities = data.entities.map(([id, name, type, aliases]) => {
  // Strip the type prefix of a generated id, or the query "son" would match every PERSON.
  const names = [name, ...aliases, id.startsWith(`${type}:`) ? id.slice(type.length + 1) : id].map(normalizeText);
  const [searchText, nameKeys] = [toSearchText(names.join("\n")), names.map(toNameKey)];
  return { id, name, type: typeByName.get(type), aliases, searchText, nameKeys, facts: [] };
});
const facts = data.facts.map(([headIndex, labelIndex, tailIndex, score, sentences, documents, evidence]) => {
  const [head, tail] = [entities[headIndex], entities[tailIndex]];
  const fact = { head, label: labels[labelIndex], tail, score, sentences, documents, evidence };
  head.facts.push(fact);
  if (head !== tail) tail.facts.push(fact);
  return fact;
});

const getNeighbor = (fact, entity) => (fact.head === entity ? fact.tail : fact.head);
const isEndpoint = (fact, entity) => fact.head === entity || fact.tail === entity;
const formatFact = (fact) => `${fact.head.name} → ${fact.label.name} → ${fact.tail.name}`;
const formatType = (type) => type.name || "(no type)";

// Returns the `candidates` that pass the filters, sorted by `order`. Facts are stored by descending score.
function filterFacts(candidates, { label, type, score, sentences, order }) {
  const [minScore, minSentences] = [Number(score ?? 0), Number(sentences ?? 0)];
  const matches = candidates.filter(
    (fact) =>
      fact.score >= minScore &&
      fact.sentences >= minSentences &&
      (!label || fact.label === label) &&
      (!type || fact.head.type === type || fact.tail.type === type),
  );
  return order ? matches.sort((a, b) => b.sentences - a.sentences) : matches;
}

// Returns the candidates whose head, label or tail contains each word of `query`, and the entity that matched.
// Exact matches of a name, alias or id come first, or "US" would rank below Russia and Austria.
function searchFacts(candidates, query = "") {
  const text = normalizeText(query).trim();
  if (!text) return [candidates];
  const words = text.replace(/[.'’]/g, "").match(/[^\p{P}\s]+/gu) ?? [text];
  const [id, nameKey] = [query.trim(), toNameKey(text)];
  const exactEntities = new Set(entities.filter((entity) => entity.id === id || entity.nameKeys.includes(nameKey)));
  const [exact, partial] = [[], []];
  for (const fact of candidates) {
    const { head, label, tail } = fact;
    const containsWord = (word) =>
      label.searchText.includes(word) || head.searchText.includes(word) || tail.searchText.includes(word);
    if (exactEntities.has(head) || exactEntities.has(tail)) exact.push(fact);
    else if (words.every(containsWord)) partial.push(fact);
  }
  const matches = exact.concat(partial);
  const endpoints = matches.length ? [matches[0].head, matches[0].tail] : [];
  const isPartial = (entity) => words.some((word) => entity.searchText.includes(word));
  return [matches, endpoints.find((entity) => exactEntities.has(entity)) ?? endpoints.find(isPartial)];
}

