"""Installed outside the checkout, the command runs."""

import os
import shutil
import subprocess
import sys

import pytest

from conftest import EXAMPLES, ROOT


def call(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.fixture
def project(tmp_path):
    copy = tmp_path / "project"
    for folder in ("compiler", "grammars"):
        litter = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(ROOT / folder, copy / folder, ignore=litter)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


def wheel(project):
    call(sys.executable, "-m", "build", "--no-isolation", cwd=project)
    return next(project.glob("dist/*.whl"))


def git_url(project):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
        call("git", *arguments, cwd=project)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("form", [wheel, git_url])
def test_an_installed_copy_is_whole_and_runs(project, tmp_path, form):
    shipped = {
        path.relative_to(project / "compiler") for path in (project / "compiler").rglob("*.*")
    }
    site, offline = tmp_path / "site", ["--no-deps", "--no-index", "--no-build-isolation"]
    call(sys.executable, "-m", "pip", "install", *offline, "--target", site, form(project))
    assert not [path for path in shipped if not (site / path).exists()]

    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = "import rulenet.grammars as g; print(g.__file__)"
    assert call(sys.executable, "-c", where, **outside).startswith(str(site))
    case = ["-e", "A1", "-e", "B3", "-e", "C4"]
    printed = call(site / "bin/rulenet", "eval", EXAMPLES / "five.rules", *case, **outside)
    assert printed.startswith("decision: R3 (certain)")
