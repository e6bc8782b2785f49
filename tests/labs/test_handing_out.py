"""Student copies, solutions, and grading through nbgrader."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import nbformat
import pytest
from lab_driver import private_jupyter
from nbgrader.api import Gradebook
from nbgrader.nbgraderformat import MetadataValidator
from nbgrader.preprocessors import ClearSolutions

from irtmagic.tutorials import SOURCE, copy_tutorials

SOURCES = sorted(SOURCE.glob("labs/*.ipynb"))
TEACHING = Path(__file__).parents[2] / "docs" / "teaching.md"


def read(path):
    return nbformat.read(path, as_version=4)


def test_solutions_come_only_when_asked_for(tmp_path, handouts):
    copy_tutorials(tmp_path)
    assert len(list(tmp_path.glob("labs/*.ipynb"))) == len(SOURCES) == 5
    assert not any(b"SOLUTION" in path.read_bytes() for path in tmp_path.rglob("*.ipynb"))
    for source in SOURCES:
        assert (handouts / "solutions" / source.name).read_bytes() == source.read_bytes()


def test_only_a_students_own_work_is_reported_as_kept(tmp_path):
    copy_tutorials(tmp_path)
    mine = tmp_path / "labs" / SOURCES[0].name
    mine.write_text("mine")
    assert copy_tutorials(tmp_path, solutions=True) == [mine]
    assert mine.read_text() == "mine"


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_a_student_copy_is_what_nbgrader_would_leave(source, handouts):
    original, copy = read(source), read(handouts / "labs" / source.name)
    MetadataValidator().validate_nb(original)
    assert not any(cell.get("outputs") for cell in original.cells)
    cleared, _ = ClearSolutions(code_stub={"python": ""}).preprocess(read(source), {})
    assert [cell.source for cell in copy.cells] == [cell.source.rstrip() for cell in cleared.cells]
    text = "\n".join(cell.source for cell in copy.cells)
    for cell in original.cells:
        if cell.metadata.get("nbgrader", {}).get("solution"):
            assert cell.source.split("BEGIN SOLUTION\n")[-1].split("\n###")[0] not in text


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_the_time_plan_follows_the_work(source, handouts):
    """By the manual's rule for how long reading and each kind of task take."""
    cells = read(handouts / "labs" / source.name).cells
    text = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    plan = dict(re.findall(r"^\| (\d\. .*) \| (\d+) \|$", text, re.M))
    minutes = {"**Exercise": 4, "> **Predict": 2, "**In your own words.": 4}
    work = {
        part.partition("\n")[0]: len(part.split()) / 100
        + sum(each * part.count(f"\n{task}") for task, each in minutes.items())
        for part in text.split("\n## ")
        if part[0].isdigit()
    }
    assert {part: int(planned) for part, planned in plan.items()} == pytest.approx(work, abs=4)
    assert sum(map(int, plan.values())) == 85  # and 5 to get started
    assert 75 <= sum(work.values()) <= 90


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_the_manual_gives_the_points(source):
    graded = [c for c in read(source).cells if c.metadata.get("nbgrader", {}).get("grade")]
    checks, written = (
        sum(cell.metadata.nbgrader.points for cell in graded if cell.cell_type == kind)
        for kind in ("code", "markdown")
    )
    row = rf"^\| {source.name[3]}\. .*\| {checks} \+ {written} \|$"
    assert re.search(row, TEACHING.read_text("utf-8"), re.M), row


def test_nbgrader_gives_points_for_right_answers_only(tmp_path, handouts, monkeypatch):
    """Follows the recipe in the manual, for a student who slipped, skipped and pasted a cell."""
    name = SOURCES[3].name
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)  # for alembic
    environment = private_jupyter(tmp_path / "jupyter")

    def nbgrader(*arguments):
        command = [sys.executable, "-m", "nbgrader", *arguments]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    settings = re.search(r"# nbgrader_config\.py\n.*?(?=```)", TEACHING.read_text("utf-8"), re.S)
    (tmp_path / "nbgrader_config.py").write_text(settings[0])
    for folder in "source/lab4", "submitted/ada/lab4":
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(handouts / "solutions" / name, tmp_path / "source/lab4")
    nbgrader("generate_assignment", "lab4")

    work = read(tmp_path / "release/lab4" / name)
    for cell, solved in zip(work.cells, read(SOURCES[3]).cells, strict=True):
        if "BEGIN SOLUTION" in solved.source and not solved.source.startswith("fair_mark"):
            cell.source = solved.source.replace("instructor", "ada").replace("inverse", "forward")
        elif cell.source == 'lab.check("fair_mark")':
            cell.source = ""  # nbgrader puts a deleted check back
    (original,) = (cell for cell in work.cells if cell.source.startswith("anchors ="))
    pasted = nbformat.v4.new_code_cell(original.source, metadata=original.metadata)
    work.cells.insert(work.cells.index(original) + 1, pasted)
    nbformat.write(work, tmp_path / "submitted/ada/lab4" / name)
    nbgrader("autograde", "lab4")

    with Gradebook(f"sqlite:///{tmp_path / 'gradebook.db'}") as gradebook:
        (notebook,) = gradebook.find_submission("lab4", "ada").notebooks
        grades = [grade for grade in notebook.grades if grade.name.startswith("check_")]
        assert {g.name for g in grades if g.score < g.max_score} == {
            "check_growth",
            "check_spread",
            "check_fair_mark",
            "check_passed",
            "check_wronged",
        }
        assert (notebook.code_score, notebook.max_code_score) == (7, 14)
