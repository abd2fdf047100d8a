"""The reasons for errors, each with its cause and its fix."""

from typing import NamedTuple

CAUSE_TITLES = {"entity_missed": "Entity missed", "pair_not_scored": "Pair never scored", "model_wrong": "Model wrong"}

# These strings are values in errors.jsonl.
ENTITY_NOT_FOUND = "an entity was not found"
ENTITY_NOT_READ = "an entity is not among the spans that the component reads"
ANAPHOR_NOT_LINKED = "a pronoun or a description was not linked to a name"
UNKNOWN_TYPE = "an entity has a type that the model does not know"
WRONG_TYPE = "an entity has the wrong type"
WRONG_ENTITY_ID = "a mention was resolved to another entity"
SPURIOUS_ENTITY = "a predicted entity is not in the data"
OUTSIDE_RULES = "outside the candidate rules"
UNKNOWN_TYPE_PAIR = "the model was not trained on this pair of entity types"
UNKNOWN_LABEL = "the model was not trained on the label"
WRONG_LABEL = "the model chose another label"
BELOW_THRESHOLD = "the score is below the threshold"
SPURIOUS_RELATION = "the data has no such relation"


class Advice(NamedTuple):
    cause: str  # A key of `CAUSE_TITLES`.
    fix: str


ADVICE_BY_REASON = {
    ENTITY_NOT_FOUND: Advice(
        "entity_missed",
        "Train the recognizer on more annotated mentions, or add entity_ruler patterns. Boundaries must match exactly.",
    ),
    ENTITY_NOT_READ: Advice(
        "entity_missed", "Set the component's spans_key to the span group that has it: doc.ents cannot overlap."
    ),
    ANAPHOR_NOT_LINKED: Advice(
        "entity_missed",
        "Add relation_fusion_coref to the pipeline, or train it on more clusters. A gold cluster needs a name.",
    ),
    UNKNOWN_TYPE: Advice(
        "entity_missed", "Map each type to a known one in the component's type_map, or train on data with these types."
    ),
    WRONG_TYPE: Advice(
        "entity_missed",
        "Train the recognizer on more mentions of these types, or set type_map if only their names differ.",
    ),
    WRONG_ENTITY_ID: Advice("entity_missed", "Add aliases to the component, or check the entity linker's ids."),
    SPURIOUS_ENTITY: Advice(
        "entity_missed", "Annotate the mention if it is correct. Otherwise train the recognizer on more mentions."
    ),
    OUTSIDE_RULES: Advice(
        "pair_not_scored",
        "Train with a larger --sentences for pairs across sentences, or candidates.max_distance for distant mentions.",
    ),
    UNKNOWN_TYPE_PAIR: Advice(
        "pair_not_scored", "Train on relations between these types, or set the component's filter_types to false."
    ),
    UNKNOWN_LABEL: Advice("model_wrong", "Train on data with these labels, or exclude them with --label."),
    WRONG_LABEL: Advice("model_wrong", "Check that the data separates these labels, and annotate more of both."),
    BELOW_THRESHOLD: Advice("model_wrong", "Annotate more examples of these labels, or lower the threshold."),
    SPURIOUS_RELATION: Advice(
        "model_wrong",
        "Check the highest scores for missing annotations. Then add negative examples, or raise the threshold.",
    ),
}
"""By reason, in the order of the pipeline's stages."""
