"""Streaming reduction of sorted bag instances to facts and evidence, with the results of `aggregation.facts`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..aggregation.bags import PartialAggregate, compute_bag_scores, merge_aggregates, to_partial_aggregates
from ..aggregation.facts import SUPPORT_DIGITS
from ..aggregation.scores import FactSettings, decode_scores
from .tables import CITATION, FLOAT, INTEGER, LINKS, OFFSETS, TEXT, make_schema, make_triple_schema

RELATIVE_OFFSETS = ", ".join(f"{name} - sentence_start" for name in OFFSETS.names)
INSTANCE_ORDER = (
    "least(head_id, tail_id), greatest(head_id, tail_id), head_id > tail_id, "
    f"sentence, {RELATIVE_OFFSETS}, link_score DESC, doc_id, sentence_start"
)
"""The two directions of a pair are adjacent. So are duplicates of a sentence, of which the first is the evidence."""

BAG_FACTS = make_schema(make_triple_schema(id=TEXT), score=FLOAT)
BAG_EVIDENCE = make_schema(make_triple_schema(id=TEXT), CITATION, LINKS, rank=INTEGER, weight=FLOAT)

_Carry = tuple[pa.Table, PartialAggregate]


class _SortedBags(NamedTuple):
    rows: pa.Table  # Distinct instances, in `INSTANCE_ORDER`.
    bag_ids: np.ndarray  # (rows,)
    sentence_ids: np.ndarray  # (rows,), in ascending order.
    support: np.ndarray  # (rows, labels)
    first_rows: np.ndarray  # (bags,): the index of each bag's first row.
    totals: PartialAggregate


def reduce_bags(batches: Iterable[pa.RecordBatch], settings: FactSettings) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Yield tables of `BAG_FACTS` and `BAG_EVIDENCE` for `batches` of instances in `INSTANCE_ORDER`.

    The last pair of a batch may continue in the next one. Only its totals and its best rows are carried over.
    """
    bags, carry = None, None
    for batch in batches:
        bags = _group_bags(pa.Table.from_batches([batch]), carry, settings)
        reverse = _find_reverse_bags(bags)
        first_incomplete = reverse[-1]
        yield _select_facts(bags, reverse, range(first_incomplete), settings)
        carry = _get_carry(bags, first_incomplete, settings)
    if bags is not None:
        yield _select_facts(bags, reverse, range(first_incomplete, len(reverse)), settings)


def _find_changes(rows: pa.Table, *columns: str) -> np.ndarray:
    """Return a mask of the `rows` that differ from their predecessor in any of `columns`."""
    differs = [pc.not_equal(rows[name][1:], rows[name][:-1]).to_numpy() for name in columns]
    return np.concatenate([[True], np.any(differs, axis=0)])


def _group_bags(rows: pa.Table, carry: _Carry | None, settings: FactSettings) -> _SortedBags:
    rows = rows if carry is None else pa.concat_tables([carry[0], rows])
    is_new_bag = _find_changes(rows, "head_id", "tail_id")
    is_new_sentence = is_new_bag | _find_changes(rows, "sentence")
    offsets = np.stack([rows[name].to_numpy() - rows["sentence_start"].to_numpy() for name in OFFSETS.names])
    is_distinct = is_new_sentence | np.diff(offsets, prepend=-1).any(axis=0)
    rows, bag_ids = rows.filter(is_distinct).combine_chunks(), is_new_bag.cumsum()[is_distinct] - 1
    outputs = pc.list_flatten(rows["outputs"]).to_numpy().reshape(len(rows), -1)
    partials = to_partial_aggregates(outputs, rows["link_score"].to_numpy(), settings)
    if carry is None:
        totals = merge_aggregates([partials], bag_ids)
    else:  # The carried rows are already included in the carried totals.
        carried_count = len(carry[0])
        new_partials = PartialAggregate(*(array[carried_count:] for array in partials))
        merged_ids = np.concatenate([np.arange(bag_ids[carried_count - 1] + 1), bag_ids[carried_count:]])
        totals = merge_aggregates([carry[1], new_partials], merged_ids)
    first_rows = np.flatnonzero(is_new_bag[is_distinct])
    return _SortedBags(rows, bag_ids, is_new_sentence.cumsum()[is_distinct], partials.support, first_rows, totals)


def _find_reverse_bags(bags: _SortedBags) -> np.ndarray:
    """Return for each bag the index of the bag with head and tail swapped, or its own index if there is none."""
    heads, tails = (bags.rows[name].take(bags.first_rows) for name in ("head_id", "tail_id"))
    precedes_reverse = pc.and_(pc.equal(heads[:-1], tails[1:]), pc.equal(tails[:-1], heads[1:]))
    reverse, forward = np.arange(len(heads)), np.flatnonzero(precedes_reverse.to_numpy())
    reverse[forward], reverse[forward + 1] = forward + 1, forward
    return reverse


def _select_evidence(bags: _SortedBags, rows: np.ndarray, column: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and ranks of each bag's best `count` among `rows`, for the label at index `column`."""
    support, starts = bags.support[rows, column].round(SUPPORT_DIGITS), bags.rows["sentence_start"].to_numpy()[rows]
    rows = rows[np.lexsort((starts, bags.sentence_ids[rows], -support, bags.bag_ids[rows]))]
    ranks = np.arange(len(rows)) - np.searchsorted(bags.bag_ids[rows], bags.bag_ids[rows])
    return rows[ranks < count], ranks[ranks < count]


def _get_carry(bags: _SortedBags, first_bag: int, settings: FactSettings) -> _Carry:
    rows, count = np.flatnonzero(bags.bag_ids >= first_bag), max(settings.max_evidence, 1)
    best_rows = [_select_evidence(bags, rows, column, count)[0] for column in range(len(settings.labels))]
    carried_rows = np.unique(np.concatenate([*best_rows, rows[-1:]]))  # Duplicates of the last row may follow.
    return bags.rows.take(carried_rows), PartialAggregate(*(array[first_bag:] for array in bags.totals))


def _select_facts(
    bags: _SortedBags, reverse: np.ndarray, complete_bags: range, settings: FactSettings
) -> tuple[pa.Table, pa.Table]:
    def make_table(schema: pa.Schema, rows: np.ndarray, label: str, **computed: np.ndarray) -> pa.Table:
        columns = {"label": pa.repeat(label, len(rows)), **computed}
        return pa.table([columns[key] if key in columns else bags.rows[key].take(rows) for key in schema.names], schema)

    bag_scores = compute_bag_scores(bags.totals.logits, multi_label=settings.multi_label)
    scores, is_fact = decode_scores(bag_scores, reverse, settings)
    is_fact[: complete_bags.start] = is_fact[complete_bags.stop :] = False
    facts, evidence = [BAG_FACTS.empty_table()], [BAG_EVIDENCE.empty_table()]
    for column in np.flatnonzero(is_fact.any(axis=0)).tolist():
        label, mask = settings.labels[column], is_fact[:, column]
        facts.append(make_table(BAG_FACTS, bags.first_rows[mask], label, score=scores[mask, column]))
        rows, ranks = _select_evidence(bags, np.flatnonzero(mask[bags.bag_ids]), column, settings.max_evidence)
        weights = np.exp(bags.support[rows, column] - bags.totals.support[bags.bag_ids[rows], column])
        evidence.append(make_table(BAG_EVIDENCE, rows, label, rank=ranks, weight=weights))
    return pa.concat_tables(facts), pa.concat_tables(evidence)
