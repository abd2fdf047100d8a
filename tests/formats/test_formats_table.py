"""CSV and TSV, as spreadsheets and scripts write them."""

import unicodedata

import pytest

from format_samples import get_triples, read_annotations, write_file
from relation_fusion.formats import Mention
from relation_fusion.schema.errors import InputError

TEXT = '"Hi", Al told Bo; ok'
QUOTED = '"""Hi"", Al told Bo; ok"'
HEADER = "text,head,tail,label\n"


@pytest.mark.parametrize(
    "content",
    [
        f"{HEADER}{QUOTED},Al,Bo,told\n",
        f"sep=;\nMy data;;;\n\nLABEL; Head ;Tail;Text;\n;;;\ntold;Al;Bo;{QUOTED};\n",
        f"Sentence\tSubject\tObject\tRelation\n{QUOTED}\tAl\tBo\ttold\n",
        f"text\thead\ttail\tlabel\n{TEXT}\tAl\tBo\ttold\n",
        f"{QUOTED}, Al, Bo, told\n",
        f"{HEADER}{HEADER}{QUOTED},al,BO,told\n",
    ],
    ids=["clean", "spreadsheet", "quoted tsv", "unquoted tsv", "no header", "joined files"],
)
def test_csv_dialects_yield_same_record(tmp_path, content):
    [record], _ = read_annotations(write_file(tmp_path / "a", content))
    assert (record.text, get_triples(record)) == (TEXT, [("Al", "told", "Bo")])


def test_adjacent_rows_with_same_text_are_merged(tmp_path):
    rows = "Al met Bo,Al,Bo,met\nAl met Bo,Bo,Al,NA\nCy saw Di,Cy,Di,\nAl met Bo,Al,Bo,met\n"
    records, diagnostics = read_annotations(write_file(tmp_path / "a", HEADER + rows))
    assert [record.relations for record in records] == [[(0, 1, "met"), (1, 0, None)], [], [(0, 1, "met")]]
    assert diagnostics["rows with an empty label, kept as unannotated pairs"] == 1


def test_nearest_whole_word_matches_unless_start_is_given(tmp_path):
    text = "Al ran and Al saw Alba Bo"
    content = f"text,head,tail,label,head_start,Head Type,tail_id\n{text},Al,Bo,a,,P,Q\n{text},Al,Bo,b,0,,Q\n"
    [record], diagnostics = read_annotations(write_file(tmp_path / "a", content))
    assert record.spans == [Mention(11, 13, "P"), Mention(23, 25, kb_id="Q"), Mention(0, 2)]
    assert diagnostics == {"rows in which a name occurs more than once, read as the nearest pair": 1}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Al met Bo,Al,Cy,met", "the tail 'Cy' is not in the row's text"),
        ("Al, met Bo,Al,Bo,met", "the row has 5 cells, not 4"),
        ("Al met Bo,Al,Bo", "the row has 3 cells, not 4"),
        ('"Al met Bo,Al,Bo,met\n\n', "cannot read the row"),
    ],
)
def test_invalid_row_error_has_line_number(tmp_path, row, message):
    with pytest.raises(InputError, match=f"a, line 5: {message}"):
        read_annotations(write_file(tmp_path / "a", f'Title\n{HEADER}"Al\nmet Bo",Al,Bo,met\n{row}'))


def test_offset_columns_select_mentions_and_ignored_columns_are_named(tmp_path):
    content = "text,head,tail,label,head_offset,Tail Begin,relation_type,note\nAl saw Bo and Bo Al,Al,Bo,saw,0,7,x,y\n"
    [record], diagnostics = read_annotations(write_file(tmp_path / "a", content))
    assert (record.spans, record.relations) == ([Mention(0, 2), Mention(7, 9)], [(0, 1, "saw")])
    assert diagnostics == {"tables whose columns ['relation_type', 'note'] were ignored": 1}


def test_repeated_header_may_change_column_order(tmp_path):
    content = f"{HEADER}Al met Bo,Al,Bo,met\ntext,tail,head,label\nCy met Di,Di,Cy,met\n"
    assert get_triples(read_annotations(write_file(tmp_path / "a", content))[0][1]) == [("Cy", "met", "Di")]


def test_error_names_the_column_that_was_read(tmp_path):
    with pytest.raises(InputError, match="If the column 'e1' is not the head, name the right column 'head'"):
        read_annotations(write_file(tmp_path / "a", "text,name1,e1,name2,e2,label\nAl met Bo,Al,2,Bo,9,met\n"))


@pytest.mark.parametrize(("text", "name"), [("Alba Bo", "Al"), ("रामायण Bo", "राम"), ("Иванов Bo", "иван")])
def test_name_inside_word_is_invalid(tmp_path, text, name):
    with pytest.raises(InputError, match=f"line 2: the head '{name}' occurs only inside a word"):
        read_annotations(write_file(tmp_path / "a", f"{HEADER}{text},{name},Bo,met\n"))


@pytest.mark.parametrize(("text", "name"), [("安娜住在 Bo", "安娜"), ("❤️Al Bo", "Al"), ("Zoe\u0308 Bo", "Zoë")])
def test_name_matches_in_unspaced_script_and_other_unicode_form(tmp_path, text, name):
    [record], _ = read_annotations(write_file(tmp_path / "a", f"{HEADER}{text},{name},Bo,met\n"))
    assert unicodedata.normalize("NFC", get_triples(record)[0][0]) == name
