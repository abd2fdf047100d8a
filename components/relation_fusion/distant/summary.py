"""The summary of distant labelling: the matched triples, and the reason for each unmatched one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import islice

from ..aggregation.spelling import normalize_name
from .bags import BagSelection
from .knowledge_base import EntityPair, KnowledgeBase

MAX_EXAMPLES = 5


def find_unmatched(
    kb: KnowledgeBase, mentioned_ids: Collection[str], matched_pairs: Collection[EntityPair]
) -> list[dict[str, str]]:
    unmatched = []
    for (head, label, tail), triple in kb.facts.items():
        if (head, tail) in matched_pairs:
            continue
        reasons = [
            f"{role} is ambiguous" if len(kb.ids_by_name[normalize_name(name)]) > 1 else f"{role} never seen"
            for role, id, name in (("head", head, triple.head.name), ("tail", tail, triple.tail.name))
            if id not in mentioned_ids
        ]
        reason = "head and tail are one entity" if head == tail else next(iter(reasons), "never in one sentence")
        fact = {"head": triple.head.name, "label": label, "tail": triple.tail.name}
        unmatched.append({"row": triple.location, **fact, "reason": reason})
    return unmatched


def describe_matches(bags: BagSelection) -> Iterator[str]:
    sizes: dict[str, list[int]] = defaultdict(list)
    for head, label, tail in bags.kb.facts:
        sizes[label].append(bags.positive_bag_sizes[head, tail])
    rows = [
        *sorted(sizes.items(), key=lambda row: (-len(row[1]), row[0])),
        ("All", [size for bag_sizes in sizes.values() for size in bag_sizes]),
    ]
    width = max(map(len, ["Relation", *sizes]))
    yield f"{'Relation':<{width}}  {'Triples':>9}  {'Matched':>9}  {'Sentences':>9}"
    for label, bag_sizes in rows:
        yield f"{label:<{width}}  {len(bag_sizes):>9,}  {sum(map(bool, bag_sizes)):>9,}  {sum(bag_sizes):>9,}"
    yield f"NA bags: {len(bags.labels) - len(bags.positive_bag_sizes):,} kept of {bags.negative_pair_count:,}"


def describe_split(bags: BagSelection, sentence_count: int, *, dev: bool) -> str:
    counts = Counter(bool(labels) for pair, labels in bags.labels.items() if (pair in bags.dev_pairs) == dev)
    return f"{counts[True]:,} positive bags, {counts[False]:,} NA bags, {sentence_count:,} sentences"


def describe_unmatched(unmatched: list[dict[str, str]]) -> Iterator[str]:
    reasons = Counter(row["reason"] for row in unmatched).most_common()
    yield "; ".join([f"Unmatched triples: {len(unmatched):,}", *(f"{count:,} {reason}" for reason, count in reasons)])
    for row in unmatched[:MAX_EXAMPLES]:
        yield "  {row}: {head} | {label} | {tail} ({reason})".format_map(row)


def describe_ambiguous(kb: KnowledgeBase) -> Iterator[str]:
    if ambiguous := kb.get_ambiguous_names():
        yield f"Ambiguous names: {len(ambiguous):,}. To match them, give each id a unique name with --aliases."
    for name, ids in islice(ambiguous.items(), MAX_EXAMPLES):
        yield f"  {name}: {', '.join(ids[:MAX_EXAMPLES])}"


def describe_warnings(bags: BagSelection, base_types: Collection[str]) -> Iterator[str]:
    if len(bags.labels) == len(bags.positive_bag_sizes):
        yield "With no NA bags a model will predict a relation for every pair. Add texts, or raise --negatives."
    if unknown_types := sorted({name for pair in bags.type_pairs for name in pair}.difference(base_types)):
        entity_count = sum(name in unknown_types for name in bags.default_types.values())
        yield (
            f"The base never produces {', '.join(unknown_types)}, given to {entity_count:,} of the table's entities, "
            "so `train` may train an entity recognizer on these labels. To keep the base's recognizer, use its types "
            "in the table's head_type and tail_type columns."
        )
