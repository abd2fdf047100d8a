"""Traversal of input directories."""

from format_samples import write_file
from relation_fusion.io.directories import walk_files
from relation_fusion.schema.record import Diagnostics


def test_walk_is_sorted_and_counts_links_that_it_skips(tmp_path):
    for name in ("c.txt", "a/b/z.txt", "b.txt", ".hidden/a.txt", "a/.a.txt", "__MACOSX/a.txt", "run/a.txt"):
        write_file(tmp_path / name, "text")
    for name, target in {"a/cycle": ".", "broken.txt": "absent", "d.txt": "c.txt"}.items():
        (tmp_path / name).symlink_to(tmp_path / target)
    diagnostics = Diagnostics()
    paths = walk_files(tmp_path, diagnostics, skip_directory=lambda directory: directory.name == "run")
    names = [path.relative_to(tmp_path).as_posix() for path in paths]
    assert names == ["a/b/z.txt", "b.txt", "c.txt", "d.txt"]
    assert [reason.split()[2] for reason in diagnostics] == [str(tmp_path / "a/cycle"), str(tmp_path / "broken.txt")]
