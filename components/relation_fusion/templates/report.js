// The report's list of errors, one page at a time. The URL fragment has the page number and the filters.

const PAGE_SIZE = 50;
const KIND_TITLES = { missed: "False negative", false: "False positive" };
const FILTER_TITLES = { label: "Label", gold: "Gold", predicted: "Predicted", reason: "Reason" };

// An empty `gold` or `predicted` label stands for no relation.
const errors = data.errors.map(([isGold, gold, predicted, reasonIndex, detail, score, head, tail, ...citation]) => {
  const [reason, cause] = data.reasons[reasonIndex];
  const [kind, label] = isGold ? ["missed", gold] : ["false", predicted];
  return { kind, label, gold, predicted, reason, cause, detail, score, head, tail, citation };
});

function filterErrors(filters) {
  const names = ["kind", "cause", ...Object.keys(FILTER_TITLES)].filter((name) => filters[name] !== undefined);
  return errors.filter((error) => names.every((name) => error[name] === filters[name]));
}

const createLink = (text, parameters) => createElement("a", { href: formatFragment(parameters) }, text);
const createLabel = (label) => (label ? createIsolatedText(label) : createElement("i", {}, "no relation"));

function createErrorItem({ kind, label, gold, predicted, reason, cause, detail, score, head, tail, citation }) {
  const [sentenceIndex, ...offsets] = citation;
  const [docId, sentence] = data.sentences[sentenceIndex];
  const createMention = (className, text) => createElement("mark", { className }, createIsolatedText(text));
  const predicate = createElement("b", {}, createIsolatedText(label));
  const [otherTitle, otherLabel] = kind === "missed" ? ["predicted", predicted] : ["gold", gold];
  const notes = [
    `${KIND_TITLES[kind]} · ${data.causes[cause]}: ${reason}`,
    ...(detail ? [" (", createIsolatedText(detail), ")"] : []),
    score === null ? "" : ` · score ${score.toFixed(3)}`,
    ...(otherLabel ? [` · ${otherTitle}: `, createIsolatedText(otherLabel)] : []),
    ...(docId === null ? [] : [" · document ", createIsolatedText(docId)]),
  ];
  return createElement(
    "li",
    {},
    createElement("p", {}, createMention("head", head), " → ", predicate, " → ", createMention("tail", tail)),
    createSentence(sentence, offsets),
    createElement("p", { className: "secondary" }, ...notes),
  );
}

// Returns a link for each value of the filter `name`, with the number of errors that it would list.
function createFacetLinks(filters, name, titles) {
  return [[undefined, "All"], ...Object.entries(titles)].map(([value, title]) => {
    const linkFilters = { ...filters, [name]: value };
    const link = createLink(`${title} (${formatNumber(filterErrors(linkFilters).length)})`, linkFilters);
    return Object.assign(link, { ariaCurrent: filters[name] === value });
  });
}

function drawErrors() {
  const { page: pageText, ...filters } = readFragment();
  const matches = filterErrors(filters);
  const pageCount = Math.max(1, Math.ceil(matches.length / PAGE_SIZE));
  const page = Math.min(pageCount, Math.max(1, parseInt(pageText) || 1));
  const activeFilters = Object.entries(FILTER_TITLES)
    .filter(([name]) => name in filters)
    .flatMap(([name, title]) => [`${title}: `, createElement("b", {}, createLabel(filters[name])), " · "]);
  if (activeFilters.length) activeFilters.push(createLink("Show all errors", { page: 1 }));
  getElement("filters").replaceChildren(...activeFilters);
  replaceContent(getElement("causes"), ...createFacetLinks(filters, "cause", data.causes));
  replaceContent(getElement("kinds"), ...createFacetLinks(filters, "kind", KIND_TITLES));
  const pageErrors = matches.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
  getElement("error-list").replaceChildren(...pageErrors.map(createErrorItem));
  const createPageLinks = (pages) =>
    Object.entries(pages).map(([text, number]) => createLink(text, { ...filters, page: number }));
  getElement("pager").replaceChildren(
    ...createPageLinks(page > 1 ? { First: 1, Previous: page - 1 } : {}),
    matches.length ? `Page ${formatNumber(page)} of ${formatNumber(pageCount)}` : "No errors match.",
    ...createPageLinks(page < pageCount ? { Next: page + 1, Last: pageCount } : {}),
  );
}

// Only a click scrolls to the list, so that Back returns to the table that has the link.
document.onclick = (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.href !== location.href) history.pushState(null, "", link.href);
  drawErrors();
  if (!getElement("errors").contains(document.activeElement)) getElement("errors").focus({ preventScroll: true });
  getElement("errors").scrollIntoView();
};
window.onhashchange = drawErrors;
drawErrors();
if (location.hash) getElement("errors").scrollIntoView();
