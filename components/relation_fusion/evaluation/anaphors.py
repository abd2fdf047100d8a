"""Gold relations on anaphors that are not candidates themselves."""

from spacy.tokens import Doc, Span

from ..candidates.pairs import CandidateRules
from ..schema.clusters import get_cluster_keys
from ..schema.relations import get_annotations, set_relations


def substitute_arguments(doc: Doc, rules: CandidateRules) -> Doc:
    """Return the gold `doc`, or a copy in which each anaphor argument is the mention that stands for it in training.

    In "Mira said that she founded Norvex", only "Mira" is a candidate, so a gold relation on "she" is moved to it.
    """
    if not get_cluster_keys(doc) or not (pairs := rules.find_mentions(doc)).substitutes:
        return doc
    copy = doc.copy()

    def substitute_span(span: Span) -> Span:
        if (index := pairs.substitutes.get((span.start, span.end))) is None:
            return span
        mention = pairs.mentions[index]
        return Span(copy, mention.start, mention.end, mention.label_)

    relations = [r._replace(head=substitute_span(r.head), tail=substitute_span(r.tail)) for r in get_annotations(copy)]
    set_relations(copy, relations)
    return copy
