"""Results that show themselves, when printed and in Jupyter."""

from dataclasses import dataclass
from pathlib import Path

from rulenet.errors import RulenetError
from rulenet.explain.explanation import Explanation
from rulenet.explain.matrix import SuccessorMatrix
from rulenet.explain.paths import ExcitationPath
from rulenet.files import PathLike
from rulenet.render.formats import FORMATS, render, save
from rulenet.render.text import explanation_text, path_text


@dataclass(frozen=True, repr=False)
class Diagram:
    dot: str

    @property
    def svg(self) -> str:
        """An element to put into a page, with no XML prologue."""
        document = render(self.dot, "svg").decode()
        return document[document.index("<svg") :]

    def save(self, path: PathLike) -> None:
        """As .svg, .png, .pdf or .dot."""
        save(self.dot, path)

    def _repr_svg_(self) -> str:
        return self.svg


class ShownExplanation(Explanation):
    def __repr__(self) -> str:
        return explanation_text(self)


class ShownPath(ExcitationPath):
    def __repr__(self) -> str:
        return path_text(self)

    def _repr_svg_(self) -> str | None:
        """None makes Jupyter show the text."""
        from rulenet.render.diagram import diagram

        try:
            return Diagram(diagram(self)).svg
        except RulenetError:
            return None


class ShownMatrix(SuccessorMatrix):
    def save(self, path: PathLike, closure: bool = False, edges: bool = False) -> None:
        """As a picture or a table, by the file's suffix. With `edges`, a row for each link."""
        from rulenet.render.matrix import matrix_dot, write_links, write_matrix

        if edges:
            write_links(self, path, closure)
        elif Path(path).suffix.lower()[1:] in FORMATS:
            save(matrix_dot(self, closure), path)
        else:
            write_matrix(self, path, closure)
