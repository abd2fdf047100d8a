"""The size of a corpus in the units that a training schedule counts."""

from collections import Counter, defaultdict
from collections.abc import Set
from dataclasses import dataclass, field, replace

import numpy as np

from ..candidates.pairs import CandidatePairs
from ..candidates.sentences import get_sentence_boundaries
from ..candidates.targets import locate_relations
from ..pipeline.atfe_bag import AtfeBag
from ..pipeline.base import PairPipe
from ..schema.relations import get_annotations
from .corpus import find_chunk_starts

TypePair = tuple[str, str]


@dataclass
class CorpusSize:
    """Passages and bags are counted by their type pairs, since the type filter is known only after the last Doc."""

    pipe: PairPipe
    max_tokens: int
    """The chunk size of the corpus reader."""
    chunk_count: int = 0
    sentence_count: int = 0
    _passages: Counter[frozenset[TypePair]] = field(default_factory=Counter)
    _bags: dict[TypePair, set[int]] = field(default_factory=lambda: defaultdict(set))

    def add_pairs(self, pairs: CandidatePairs) -> None:
        """Count the gold Doc whose candidates are `pairs`."""
        doc, passages = pairs.doc, defaultdict(set)
        self.chunk_count += len(find_chunk_starts(doc, self.max_tokens))
        self.sentence_count += len(get_sentence_boundaries(doc)) - 1
        annotated = [pair for _, pair in locate_relations(pairs, get_annotations(doc)) if pair]
        indices = [*annotated, *(pairs.indices.tolist() if doc._.relations_complete else ())]
        if not indices:
            return
        entities = self.pipe.get_entities(pairs) if isinstance(self.pipe, AtfeBag) else None
        for (head, tail), context in zip(
            indices, replace(pairs, indices=np.array(indices)).contexts.tolist(), strict=True
        ):
            type_pair = pairs.types[head], pairs.types[tail]
            if entities is None or entities[head].id != entities[tail].id:
                passages[tuple(context)].add(type_pair)
                if entities is not None:
                    self._bags[type_pair].add(hash((entities[head].id, entities[tail].id)))
        self._passages.update(map(frozenset, passages.values()))

    def count_passages(self, type_pairs: Set[TypePair]) -> int:
        """Return the number of sentences, or runs of them, that have a training pair with one of `type_pairs`."""
        return sum(count for key, count in self._passages.items() if not self.pipe.filter_types or key & type_pairs)

    def count_bags(self, type_pairs: Set[TypePair]) -> int:
        return sum(len(bags) for key, bags in self._bags.items() if not self.pipe.filter_types or key in type_pairs)
