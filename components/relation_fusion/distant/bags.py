"""Selection of the entity pairs that become bags, and their split into training and development sets."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import sha256

from ..schema.record import Mention, Record, RelationRecord
from .knowledge_base import EntityPair, KnowledgeBase
from .sentences import CandidateSentence, SentenceSpool


class BagSelection:
    def __init__(
        self,
        kb: KnowledgeBase,
        default_types: Mapping[str, str],
        sentences: SentenceSpool,
        negatives: float,
        dev_share: float,
    ) -> None:
        self.kb = kb
        self.default_types = default_types
        self.positive_bag_sizes: Counter[EntityPair] = Counter()
        """The number of sentences in each positive bag."""
        self.type_pairs: set[tuple[str, str]] = set()
        for sentence in sentences:
            spans = self._get_typed_mentions(sentence)
            positives = [(pair, head, tail) for pair, head, tail in sentence.get_pairs() if kb.labels.get(pair)]
            self.positive_bag_sizes.update({pair for pair, _, _ in positives})
            self.type_pairs.update((spans[head].label, spans[tail].label) for _, head, tail in positives)
        negative_pairs = {pair for sentence in sentences for pair, _, _ in self._get_candidates(sentence)}
        negative_pairs -= self.positive_bag_sizes.keys()
        self.negative_pair_count = len(negative_pairs)
        """The number of NA bags before sampling."""
        count = int(min(len(negative_pairs), negatives * len(self.positive_bag_sizes)))
        sampled = heapq.nsmallest(
            count, negative_pairs, key=lambda pair: (self._rank_negative(pair), _hash_pair("NA", pair))
        )
        self.labels = {pair: sorted(kb.labels.get(pair, ())) for pair in (*self.positive_bag_sizes, *sampled)}
        """The labels of each selected bag. An NA bag has none."""
        self.dev_pairs = select_dev_pairs(self.labels, dev_share)

    def make_record(self, sentence: CandidateSentence, *, dev: bool) -> Record:
        """Return `sentence` with the relations of the development set if `dev`, else of the training set."""
        relations: list[RelationRecord] = []
        for pair, head, tail in self._get_candidates(sentence):
            if pair in self.labels and (pair in self.dev_pairs) == dev:
                labels: Sequence[str | None] = self.labels[pair] or (None,)
                relations += [RelationRecord(head, tail, label) for label in labels]
        spans, extra = self._get_typed_mentions(sentence), {"offset": sentence.offset}
        return Record(sentence.text, spans, relations, sentence.document_id, False, [0], extra)

    def _get_candidates(self, sentence: CandidateSentence) -> Iterator[tuple[EntityPair, int, int]]:
        """Return the pairs of `sentence` whose types occur in a positive. A model never scores other pairs."""
        types = [span.label for span in self._get_typed_mentions(sentence)]
        return (pair for pair in sentence.get_pairs() if (types[pair[1]], types[pair[2]]) in self.type_pairs)

    def _get_typed_mentions(self, sentence: CandidateSentence) -> list[Mention]:
        return [m if m.label else m._replace(label=self.default_types[m.kb_id or ""]) for m in sentence.mentions]

    def _rank_negative(self, pair: EntityPair) -> int:
        """Return the sampling rank of `pair`: -1 for a known negative, else its number of entities not in the table.

        A missing fact is better evidence between known entities, and a model cannot reject such a pair by its names.
        """
        return -1 if pair in self.kb.labels else sum(id not in self.kb.types for id in pair)


def select_dev_pairs(bags: Mapping[EntityPair, Collection[str]], share: float) -> set[EntityPair]:
    """Return about `share` of `bags` to hold out. A pair's two directions share sentences, so they stay together."""
    labels: dict[EntityPair, set[str]] = defaultdict(set)
    for pair, bag_labels in bags.items():
        labels[min(pair), max(pair)].update(bag_labels)
    order = sorted(labels, key=lambda pair: _hash_pair("dev", pair))
    positives = _interleave_labels({pair: min(labels[pair]) for pair in order if labels[pair]})
    if not share or len(positives) < 2:
        return set()
    dev_count = min(max(round(share * len(positives)), 1), len(positives) - 1)
    train_counts, dev = Counter(label for pair in positives for label in labels[pair]), set[EntityPair]()
    for pair in positives:
        # A label's last pair stays in training, or the model could not learn that label.
        if len(dev) < dev_count and all(train_counts[label] > 1 for label in labels[pair]):
            dev.add(pair)
            train_counts.subtract(labels[pair])
    negatives = [pair for pair in order if not labels[pair]]
    dev = (dev or {positives[0]}).union(negatives[: round(share * len(negatives))])
    return {pair for pair in bags if (min(pair), max(pair)) in dev}


def _interleave_labels(labels: Mapping[EntityPair, str]) -> list[EntityPair]:
    """Return the pairs of `labels` in an order whose every prefix has about the same label distribution."""
    sizes, ranks, quantiles = Counter(labels.values()), Counter[str](), {}
    for pair, label in labels.items():
        quantiles[pair] = (ranks[label] + 0.5) / sizes[label]
        ranks[label] += 1
    return sorted(quantiles, key=quantiles.__getitem__)


def _hash_pair(salt: str, pair: EntityPair) -> bytes:
    """Return a pseudorandom sort key for `pair` that is independent of the run and of the input order."""
    return sha256("\0".join((salt, *pair)).encode()).digest()
