"""Convert NYT10: from Lin et al.'s format if the data directory has those files, otherwise from OpenNRE's."""

from pathlib import Path

import typer
from fetch import SOURCES, fetch_files

from relation_fusion.data.conversion import convert_data


def main(data: Path, output: Path) -> None:
    """Write the three splits to OUTPUT. Lin's files are train.txt and test.txt in DATA/nyt10 or DATA/nyt10-sample."""
    directories = [path for path in (data / "nyt10", data / "nyt10-sample") if (path / "train.txt").exists()]
    if directories and not (data / "nyt10/nyt10_train.txt").exists():
        train, test = directories[0] / "train.txt", directories[0] / "test.txt"
    else:
        fetch_files("nyt10", SOURCES["nyt10"], data)
        train, test = Path("assets/nyt10/nyt10_train.txt"), Path("assets/nyt10/nyt10_test.txt")
    for source, name, dev in ((train, "train.spacy", output / "dev.spacy"), (test, "test.spacy", None)):
        print(f"Reading {source}", *convert_data(source, output / name, base="blank:en", dev=dev), sep="\n")


if __name__ == "__main__":
    typer.run(main)
