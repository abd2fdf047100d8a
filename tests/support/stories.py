"""Records of the toy language that have clusters, written with inline markup."""

import re

import spacy

from relation_fusion.data.documents import make_docs
from relation_fusion.schema.clusters import get_clusters
from relation_fusion.schema.record import Diagnostics, Mention, Record, RelationRecord

BLANK = spacy.blank("en")
_MENTION = re.compile(r"\[([^|]+)\|(~?)(\w*)\|(\w*)\]")


def create_story(markup, *relations):
    """Return the record of `markup`, in which a mention is [text|LABEL|cluster], and an anaphor's label follows ~.

    relations: (head index, label, tail index), among the mentions that have a label
    """
    record = Record(_MENTION.sub(r"\1", markup), [], [RelationRecord(h, t, label) for h, label, t in relations])
    clusters = {}
    for match in _MENTION.finditer(markup):
        start = len(_MENTION.sub(r"\1", markup[: match.start()]))
        text, is_anaphor, label, cluster = match.groups()
        if is_anaphor:
            record.anaphors.add(len(record.spans))
        if label:
            record.spans.append(Mention(start, start + len(text), label))
        if cluster:
            clusters.setdefault(cluster, []).append((start, start + len(text)))
    record.clusters = list(clusters.values())
    return record


def create_story_doc(markup, *relations):
    return next(make_docs([create_story(markup, *relations)], BLANK, Diagnostics()))


def describe_clusters(doc):
    return [[(span.text, span.label_) for span, _ in cluster] for cluster in get_clusters(doc)]
