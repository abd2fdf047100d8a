"""The command that labels raw texts from a table of facts."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .options import BASE, Encoding, SkipInvalid, validate_input


def distant(
    triples: Annotated[
        Path, Argument(help="Known facts: a table with head, label, tail.", callback=validate_input, dir_okay=False)
    ],
    texts: Annotated[Path, Argument(help="Text files, a table or .spacy.", callback=validate_input)],
    output: Annotated[Path, Argument(help="The directory for train.jsonl, dev.jsonl and unmatched.jsonl.")],
    base: Annotated[str, Option(help="The spaCy pipeline that finds sentences and entities, or blank:en.")] = BASE,
    aliases: Annotated[
        Path | None,
        Option(help="Alternative names: a table with alias and name.", callback=validate_input, dir_okay=False),
    ] = None,
    symmetric: Annotated[list[str] | None, Option(help="A label that holds in both directions. Repeatable.")] = None,
    negatives: Annotated[float, Option(help="The maximum number of NA bags per positive bag.")] = 4,
    dev_share: Annotated[float, Option(help="The fraction of the entity pairs to hold out.")] = 0.1,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace output files that `distant` did not write.")
    ] = False,
    encoding: Encoding = None,
    skip_invalid: SkipInvalid = False,
) -> None:
    """Label raw texts from a table of known facts, as bags for `train --component atfe_bag`."""
    from ..distant.run import label_texts

    summary = label_texts(
        triples,
        texts,
        output,
        base=base,
        aliases=aliases,
        symmetric=symmetric or (),
        negatives=negatives,
        dev_share=dev_share,
        overwrite=overwrite,
        encoding=encoding,
        skip_invalid=skip_invalid,
    )
    print(*summary, sep="\n")
