"""However a table is saved, it gives the clean file's result or a message with the cause."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata
from hypothesis import given, settings
from hypothesis import strategies as st

from irtmagic.data import limits, read_responses, read_table
from irtmagic.errors import DataError

CLEAN = "id,q1,q2,q3,age\n007,1,0,2,21\nZoë,0,,1,34\nJosé,1,1,0,19\n010,0,1,2,55\n"
SCORES = [[1, 0, 2], [0, -1, 1], [1, 1, 0], [0, 1, 2]]
IDS = ["007", "Zoë", "José", "010"]
FRAME = pd.DataFrame(
    {
        "id": IDS,
        "q1": [1, 0, 1, 0],
        "q2": [0, None, 1, 1],
        "q3": [2, 1, 0, 2],
        "age": [21, 34, 19, 55],
    }
)
Q = "item,algebra,géométrie\n01,1,0\n02,0,1\n03,1,1\n"
BFI = Path(__file__).parents[3] / "shared" / "data" / "bfi.csv"

VARIANTS = {
    "clean": lambda text: text.encode(),
    "tabs": lambda text: text.replace(",", "\t").encode(),
    "semicolons": lambda text: text.replace(",", ";").encode(),
    "sep line": lambda text: ("sep=;\n" + text.replace(",", ";")).encode(),
    "decimal commas": lambda text: text.replace(",", ";").replace(";1;", ";1,0;").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "title": lambda text: ("Spring test\n\n" + text).encode(),
    "title with a comma": lambda text: ("Spring test, form B\nDate:,1 May\n\n" + text).encode(),
    "padded title": lambda text: ("Test" + "," * text.split()[0].count(",") + "\n" + text).encode(),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
    "blank rows": lambda text: text.replace(
        "\n", "\n" + "," * text.split()[0].count(",") + "\n"
    ).encode(),
    "spaces": lambda text: text.replace(",", " ,\u00a0").encode(),
    "trailing commas": lambda text: text.replace("\n", ",\n").encode(),
    "margin": lambda text: ("," + text.replace("\n", "\n,")).encode(),
    "no last newline": lambda text: text.strip().encode(),
}


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def assert_clean(responses):
    assert responses.scores.tolist() == SCORES
    assert responses.items == ("q1", "q2", "q3")
    assert responses.index.tolist() == IDS
    assert responses.extra.to_dict("list") == {"age": [21, 34, 19, 55]}


@pytest.mark.parametrize("variant", VARIANTS)
def test_text_variants_of_responses_and_of_q(save, variant):
    assert_clean(read_responses(save(VARIANTS[variant](CLEAN))))
    table = read_table(save(VARIANTS[variant](Q)))
    assert list(table) == ["item", "algebra", "géométrie"]
    assert table["item"].tolist() == ["01", "02", "03"]
    assert table.iloc[:, 1:].astype(float).to_numpy().tolist() == [[1, 0], [0, 1], [1, 1]]


WRITERS = {
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "parquet": lambda frame, path: frame.set_index(frame.columns[0]).to_parquet(path),
    "sav": lambda frame, path: pyreadstat.write_sav(frame, str(path)),
    "rds": lambda frame, path: rdata.write_rds(path, frame.astype({frame.columns[0]: object})),
    "dta": lambda frame, path: pyreadstat.write_dta(frame, str(path)),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_other_formats(tmp_path, suffix):
    path = tmp_path / f"data.{suffix}"
    WRITERS[suffix](FRAME, path)
    assert_clean(read_responses(str(path)))
    WRITERS[suffix](pd.DataFrame({"item": ["q1", "q2"], "f": [1.0, 0.0]}), path)
    assert read_table(path).to_dict("list") == {"item": ["q1", "q2"], "f": ["1", "0"]}


def test_spss_declared_missing_values_are_missing_and_value_labels_do_not_reorder(tmp_path):
    pyreadstat.write_sav(
        FRAME.fillna(99),
        str(tmp_path / "data.sav"),
        missing_ranges={"q2": [99]},
        variable_value_labels={"q3": {0: "never", 1: "at times", 2: "daily"}},
    )
    assert_clean(read_responses(tmp_path / "data.sav"))


def test_large_whole_numbers_do_not_overflow(tmp_path):
    pyreadstat.write_sav(FRAME.assign(income=1e20), str(tmp_path / "data.sav"))
    assert read_responses(tmp_path / "data.sav").extra["income"].tolist() == [1e20] * 4


def test_r_files_that_r_wrote():
    folder = Path(str(rdata.TESTDATA_PATH)) / "generated"
    table = read_table(folder / "test_full_named_matrix__xdr__version_3.rda")
    assert table.to_numpy().tolist() == [["dim0_0", "1", "2", "3"], ["dim0_1", "4", "5", "6"]]
    responses = read_responses(folder / "test_matrix__xdr__version_3.rds")
    assert responses.labels == ((1, 4), (2, 5), (3, 6))
    table = read_table(folder / "test_dataframe_dtypes_with_na__xdr__version_3.rda")
    assert table["float"].tolist() == ["1.1", "2.2", "3.3"]  # a row of NA is blank
    with pytest.raises(DataError, match="no data frame or matrix"):
        read_responses(folder / "test_vector__xdr__version_3.rds")


def test_an_r_workspace_with_several_tables_asks_which(tmp_path):
    path, frame = tmp_path / "exam.RData", FRAME.astype({"id": object})
    rdata.write_rda(path, {"answers": frame, "more": {"retest": frame[["q1", "q3"]], "n": 4}})
    with pytest.raises(DataError, match=r"'answers' and 'more\$retest'"):
        read_responses(path)
    assert_clean(read_responses(f"{path}!answers"))
    assert read_responses(f"{path}!more$retest").items == ("q1", "q3")


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        FRAME.to_excel(book, sheet_name="Data", index=False)
        FRAME[::-1].to_excel(book, sheet_name="Lookup", index=False)
        book.sheets["Lookup"].sheet_state = "veryHidden"
    assert_clean(read_responses(path))
    assert read_responses(f"{path}!Lookup").index.tolist() == IDS[::-1]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", "Иванов Петрова Смирнов Кузнецова Попов Соколова"),
        ("mac_roman", "Müller Schäfer Groß Köhler Jürgen Krüger Böhm Günther"),
    ],
)
def test_other_code_pages_are_detected_and_named_or_can_be_stated(save, encoding, names):
    rows = [f"{name},{row % 2},{row // 2 % 2}" for row, name in enumerate(names.split())]
    path = save("\n".join(["id,q1,q2", *rows]).encode(encoding))
    guessed, stated = read_responses(path), read_responses(path, encoding=encoding)
    assert guessed.index.tolist() == stated.index.tolist() == names.split()
    assert "encoding was guessed" in guessed.notes[0]
    assert stated.notes == ()
    with pytest.raises(DataError, match="encoding= is for a text file"):
        read_responses(FRAME, encoding=encoding)


def test_a_workbook_with_several_tables_asks_which(tmp_path):
    path = tmp_path / "book.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"About": ["Spring test"]}).to_excel(book, sheet_name="Cover", index=False)
        FRAME.to_excel(book, sheet_name="Class A", index=False)
    assert_clean(read_responses(path))
    with pd.ExcelWriter(path, mode="a", engine="openpyxl") as book:
        FRAME[::-1].to_excel(book, sheet_name="Class B", index=False)
    with pytest.raises(DataError, match="'Class A' and 'Class B'"):
        read_responses(path)
    assert read_responses(f"{path}!Class B").index.tolist() == IDS[::-1]


@pytest.mark.parametrize(
    "text",
    [
        '"","q1","q2"\n"a",1,NA\n"b",0,1\n"c",1,0\n',  # write.csv
        '"";"q1";"q2"\n"a";1;NA\n"b";0;1\n"c";1;0\n',  # write.csv2
        '"q1" "q2"\n"a" 1 NA\n"b" 0 1\n"c" 1 0\n',  # write.table
        "id   q1  q2\n a    1   .\n b    0   1\n c    1   0\n",
        "id,q1,q2\na,TRUE,,\nb,FALSE,true,\nc,TRUE,false,\n",
        'id,q1,q2\nID,"How,\nand why?",Who?\n"{""ImportId"":1}",x,y\na,1,\nb,0,1\nc,1,0\n',
    ],
)
def test_exports_of_r_and_survey_tools(save, text):
    responses = read_responses(save(text))
    assert responses.index.tolist() == ["a", "b", "c"]
    assert responses.items == ("q1", "q2")
    assert responses.scores.tolist() == [[1, -1], [0, 1], [1, 0]]


@pytest.mark.parametrize("header", ["1,2,3", "001,002,003", "0,1,2", "1.1,1.10,2.1", "17,4,102"])
def test_numbers_as_item_names_stay_as_typed(save, header):
    responses = read_responses(save(f"{header}\n1,0,1\n0,1,1\n1,1,0\n"))
    assert responses.items == tuple(header.split(","))
    assert len(responses.index) == 3


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(
    st.lists(st.lists(st.sampled_from("01"), min_size=3, max_size=3), min_size=1, max_size=6),
    st.sampled_from(",;\t "),
)
def test_a_binary_file_without_a_header_keeps_every_row(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "bare.txt"
    path.write_text("\n".join(delimiter.join(row) for row in rows))
    table = read_table(path)
    assert table.to_numpy().tolist() == rows
    assert list(table) == [0, 1, 2]


def test_other_files_without_a_header(save):
    assert read_responses(save("1,,\n0,1,1\n1,0,0\n")).scores[0].tolist() == [1, -1, -1]
    assert len(read_responses(save("3,1,3\n1,2,2\n2,3,1\n")).index) == 3
    assert len(read_responses(save("B,A,C\nA,B,C\nA,A,B\n"), key="ABC").index) == 3
    assert read_table(save("q1,1,0\nq2,0,1\n")).shape == (2, 3)
    assert read_table(save("1,25;-0,5\n0,8;1,1\n")).to_numpy().tolist() == [
        ["1.25", "-0.5"],
        ["0.8", "1.1"],
    ]


def test_without_ids_a_blank_row_between_others_keeps_its_place(save):
    responses = read_responses(save("q1,q2\n1,0\n,\n0,1\n,\n,\n"))
    assert responses.scores.tolist() == [[1, 0], [-1, -1], [0, 1]]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_down_a_file(save, encoding):
    rows = [f"person {row:06},{row % 2},{row // 2 % 2}" for row in range(15_000)]
    text = "\n".join(["id,q1,q2", *rows, "Zoë,1,1"])
    assert read_responses(save(text.encode(encoding))).index[-1] == "Zoë"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("q1,q2\n", "empty"),
        ("q1,q2,q3\n1,0,1\n0,1\n1,1,0\n", "3 columns, but 2 in the line '0,1'"),
        ("q1,q2,q3\n1,0,1\n0,1,1,1\n1,1,0\n", "3 columns, but 4"),
        ('q1,q2,note\n1,0,a\n0,1,"b\n1,1,c\n', "never closes the quote"),
        ("q1,q2,q1\n1,0,1\n0,1,0\n", "more than one column is called 'q1'"),
        ("1,2,2,4\n1,0,1,0\n0,1,0,1\n", "more than one column is called '2'"),
        ("1,2,3\n3,2,1\n2,1,1\n", "could be item names or answers"),
        ("id,q1,q2\na,1,0\nb,0,1\nTotal,1,1\n", "'Total' is not a person"),
        ('{"id": "a", "responses": {"q1": 1}}\n' * 3, "JSON Lines"),
        ("<html><table><tr><td>1</td></tr></table></html>", "HTML"),
        ("q1,q2\n1,0,1\n0,1,0\n1,1,0\n", "more than one row has the ID '1'"),
        ("id,q1,q2\na,1,0\n,0,1\nc,1,1\n", "no ID in row 2"),
        (bytes(range(256)), "not text"),
    ],
)
def test_ambiguous_or_broken_text_names_its_cause(save, content, cause):
    with pytest.raises(DataError, match=cause):
        read_responses(save(content))


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_damaged_file_is_a_data_error(save, suffix):
    with pytest.raises(DataError, match="cannot read"):
        read_responses(save(CLEAN, f"data.{suffix}"))


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_past_the_limits_is_refused_before_it_is_a_frame(tmp_path, monkeypatch, suffix):
    path = tmp_path / f"data.{suffix}"
    WRITERS[suffix](FRAME, path)
    monkeypatch.setattr(limits, "CELLS", FRAME.size - 1)
    with pytest.raises(DataError, match="4 x 5 cells"):
        read_table(path)  # which has no later check


def test_a_mistyped_path_gets_a_suggestion(save):
    with pytest.raises(DataError, match=r"Did you mean 'data\.csv'"):
        read_responses(save(CLEAN).with_name("dtaa.csv"))
    with pytest.raises(DataError, match="is a folder"):
        read_responses(save(CLEAN).parent)


def test_readers_are_imported_only_when_needed():
    heavy = {
        "jax",
        "IPython",
        "irtmagic.spec",
        "pyreadstat",
        "python_calamine",
        "clevercsv",
        "rdata",
    }
    code = f"import sys, irtmagic.data; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.skipif(not BFI.exists(), reason="bfi.csv may not be shipped, and ../shared is absent")
def test_a_real_survey_export():
    backwards = ["A1", "C4", "C5", "E1", "E2", "O2", "O5"]
    responses = read_responses(BFI, reverse=backwards)
    raw = pd.read_csv(BFI, index_col="id")
    expected = raw.loc[:, "A1":"O5"] - 1.0
    expected[backwards] = 5 - expected[backwards]
    pd.testing.assert_frame_equal(responses.frame, expected)
    np.testing.assert_array_equal(responses.extra, raw[["gender", "education", "age"]])
