"""The latency of startup and of each command on a small and a large input."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from .throughput import BenchmarkOptions
from .timing import Timer, format_median_range, time_call

HEADER = "| | Seconds |\n|---|---|"
TITLE_OPTIONS = ("--sync", "--aliases", "--limit")


def time_python(*arguments: object) -> float:
    return time_call(partial(subprocess.run, [sys.executable, *map(str, arguments)], check=True, capture_output=True))


def measure_startup(options: BenchmarkOptions, model: Path) -> None:
    timers: dict[str, Timer] = {
        "import spacy": partial(time_python, "-c", "import spacy"),
        'The same and spacy.blank("en")': partial(time_python, "-c", "import spacy; spacy.blank('en')"),
        'The same and spacy.load("en_core_web_sm")': partial(
            time_python, "-c", "import spacy; spacy.load('en_core_web_sm')"
        ),
        "The same with the model": partial(time_python, "-c", "import spacy, sys; spacy.load(sys.argv[1])", model),
        "relation-fusion --help": partial(time_python, "-m", "relation_fusion", "--help"),
    }
    print(f"\n{model}: startup\n\n{HEADER}")
    for name, timer in timers.items():
        print(f"| {name} | {format_median_range([timer() for _ in range(options.round_count)])} |", flush=True)


def measure_commands(model: Path, data: Path, news: Path) -> None:
    """Time each command once on 20 records of `data` or one article of `news`, and once on all of them."""
    print(f"\nCommands on {data} and {news}\n\n| | Small | Large |\n|---|---|---|")
    with TemporaryDirectory() as name:
        small, large = Path(name, "small"), Path(name, "large")
        for directory, record_count, article_count in ((small, 20, 1), (large, None, None)):
            (directory / "texts").mkdir(parents=True)
            (directory / "data.jsonl").write_bytes(b"".join(data.read_bytes().splitlines(keepends=True)[:record_count]))
            for path in sorted(news.glob("*.txt"))[:article_count]:
                shutil.copy(path, directory / "texts")
            (directory / "facts.csv").write_text("head,relation,tail\nBrazil,borders,Peru\nApple,rival_of,Samsung\n")
            (directory / "aliases.csv").write_text("alias,name,type\nBritain,United Kingdom,GPE\n")
        for command in (
            ["convert", "{}/data.jsonl", "{}/data.spacy"],
            ["check", "{}/data.spacy"],
            ["train", "{}/data.spacy", "--output", "{}/model", "--epochs", "1", "--no-ner"],
            ["evaluate", str(model), "{}/data.spacy", "--output", "{}/scores"],
            ["distant", "{}/facts.csv", "{}/texts", "{}/bags"],
            ["extract", str(model), "{}/texts", "{}/run"],
            ["extract", str(model), "{}/texts", "{}/run", "--sync"],
            ["extract", str(model), "{}/texts", "{}/run", "--aliases", "{}/aliases.csv"],
            ["label", str(model), "{}/texts", "{}/tasks.jsonl"],
            ["label", str(model), "{}/texts", "{}/selected.jsonl", "--limit", "50"],
            ["export", "{}/run", "{}/graph.html"],
        ):
            durations = [
                time_python("-m", "relation_fusion", *(argument.format(directory) for argument in command))
                for directory in (small, large)
            ]
            title = " ".join(part for part in command if part == command[0] or part in TITLE_OPTIONS)
            print(f"| {title} | {durations[0]:.1f} | {durations[1]:.1f} |", flush=True)
