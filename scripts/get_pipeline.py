"""Install one of spaCy's pipelines: from spaCy's release, or from conda-forge if that is unreachable."""

import shutil
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import typer


def main(name: str) -> None:
    """Install NAME, unless it is already installed or is a path."""
    if Path(name).exists() or (name.isidentifier() and find_spec(name)):
        return
    if subprocess.run([sys.executable, "-m", "spacy", "download", name], capture_output=True).returncode == 0:
        return
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        raise SystemExit(
            f"`python -m spacy download {name}` failed, and no conda client was found. Install micromamba."
        )
    print(f"spaCy's release of {name} is unreachable, so it is installed from conda-forge.")
    with TemporaryDirectory() as directory:
        options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]
        subprocess.run(
            [conda, "create", *options, "--prefix", f"{directory}/env", f"spacy-model-{name}=3.8"], check=True
        )
        dist_info = next(Path(directory).rglob(f"{name}-*.dist-info"))
        for source in (dist_info.with_name(name), dist_info):
            shutil.copytree(source, Path(sysconfig.get_path("purelib"), source.name), dirs_exist_ok=True)


if __name__ == "__main__":
    typer.run(main)
