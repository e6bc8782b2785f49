"""No writer replaces a user's file, and each replaces its own."""

import os
import shutil
import stat

import openpyxl
import pandas as pd
import pytest

import irtmagic as irt
from irtmagic.atomic import replacing

WRITERS = {
    "export.csv": lambda fit, path: fit.export_scores(path),
    "export.xlsx": lambda fit, path: fit.export_scores(path),
    "save.csv": lambda fit, path: fit.save(path),
    "save.xlsx": lambda fit, path: fit.save(path),  # a zip file, as a saved fit is
    "bmat.csv": lambda fit, path: fit.bank.write_bmat(path),
    "report.html": lambda fit, path: fit.report(path),
}


@pytest.fixture(scope="module")
def answers(ecpe):
    return ecpe.responses.iloc[:300, :5]


@pytest.fixture(scope="module")
def fit(answers):
    return irt.fit_qmatrix(answers, method="ml", progress=False)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_we_never_read_is_kept(fit, answers, tmp_path, name):
    path = tmp_path / name
    write = {".csv": answers.to_csv, ".xlsx": answers.to_excel, ".html": answers.to_html}
    write[path.suffix](path)
    before = path.read_bytes()
    with pytest.raises(irt.DataError, match=r"was not replaced.*Choose another name"):
        WRITERS[name](fit, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


@pytest.mark.parametrize("name", WRITERS)
def test_the_output_of_an_earlier_run_is_replaced(fit, tmp_path, name):
    WRITERS[name](fit, tmp_path / name)
    path = shutil.copy(tmp_path / name, tmp_path / f"earlier {name}")
    os.utime(path, (0, 0))
    WRITERS[name](fit, path)
    assert path.stat().st_mtime > 0


def test_the_fitted_answers_are_kept_under_any_spelling_of_their_path(answers, tmp_path):
    answers.to_csv(tmp_path / "year-7.csv")
    (tmp_path / "link.csv").symlink_to(tmp_path / "year-7.csv")
    fit = irt.fit_qmatrix(tmp_path / "year-7.csv", method="ml", progress=False)
    for name in "year-7.csv", "link.csv", f"../{tmp_path.name}/year-7.csv":
        with pytest.raises(irt.DataError, match="it was read as input"):
            fit.export_scores(tmp_path / name)
    assert pd.read_csv(tmp_path / "year-7.csv", index_col=0).equals(answers)


def test_an_input_in_our_own_format_is_kept_unless_this_run_made_it(fit, tmp_path):
    fit.bank.write_bmat(tmp_path / "made.csv")
    shutil.copy(tmp_path / "made.csv", tmp_path / "given.csv")
    irt.ItemBank.from_bmat(tmp_path / "made.csv").write_bmat(tmp_path / "made.csv")
    with pytest.raises(irt.DataError, match="it was read as input"):
        irt.ItemBank.from_bmat(tmp_path / "given.csv").write_bmat(tmp_path / "given.csv")


def test_a_workbook_that_gained_a_sheet_is_kept(fit, tmp_path):
    fit.export_scores(path := tmp_path / "scores.xlsx")
    book = openpyxl.load_workbook(path)
    book.create_sheet("grades")
    book.save(path)
    with pytest.raises(irt.DataError, match="was not replaced"):
        fit.export_scores(path)


def test_a_name_that_promises_another_format_is_refused(fit, tmp_path):
    with pytest.raises(irt.DataError, match=r"End the name in \.html"):
        fit.report(tmp_path / "x.pdf")
    with pytest.raises(irt.DataError, match=r"End the name in \.csv"):
        fit.bank.write_bmat(tmp_path / "x.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_new_file_has_the_permissions_of_any_other_in_its_folder(tmp_path):
    (tmp_path / "plain").touch()
    with replacing(tmp_path / "ours", None) as draft:
        assert draft.parent == tmp_path.resolve()  # on Windows, its access list comes from there
    assert (tmp_path / "ours").stat().st_mode == (tmp_path / "plain").stat().st_mode


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_a_private_file_stays_private_throughout(tmp_path):
    (path := tmp_path / "private").touch(0o600)
    with replacing(path, None) as draft:
        draft.write_text("new")
        assert stat.S_IMODE(draft.stat().st_mode) == 0o600
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o600)
