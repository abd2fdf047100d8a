"""Print the relations and facts that the installed starter pipeline extracts from a sample text."""

import spacy

TEXT = (
    "Mira Holt, who was born in Bergen, founded Norvex Systems with her husband, Tomas Lindqvist. "
    "The company is based in Oslo and acquired Kestrel Software Inc. in 2021. "
    "Holt denied working for Siemens. She studied at Uppsala University."
)

doc = spacy.load("en_relations_starter")(TEXT)
print(TEXT, "\nRelations:", sep="\n")
for head, label, tail, score in doc._.relations:
    print(f"  {score:.2f}  {head.text} -{label}-> {tail.text}")
print("Facts:")
for fact in doc._.facts:
    print(f"  {fact.score:.2f}  {fact.head.name} -{fact.label}-> {fact.tail.name}")
