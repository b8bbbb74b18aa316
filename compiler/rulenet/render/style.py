"""The look that all diagrams share."""

from typing import NamedTuple

from rulenet.explain.view import Role

FONT = "Helvetica"
INK, MUTED, FAINT, PAPER = "#1f2933", "#66727f", "#c5ccd3", "#ffffff"
PANEL, EXCITED, INHIBITORY, WINNER = "#f3f5f7", "#ffcf4d", "#c2362b", "#1b7a4b"
DIRECT, TRANSITIVE = "#2563a8", "#cfe0f3"


class Look(NamedTuple):
    shape: str
    colour: str
    fill: str  # where there is no evidence to shade by


LOOKS = {
    Role.RECEPTOR: Look("box", "#8a96a3", PAPER),
    Role.CONJUNCTOR: Look("box", DIRECT, "#e3edf9"),
    Role.DISJUNCTOR: Look("ellipse", "#8047a8", "#f1e8f8"),
    Role.NEGATION: Look("box", INHIBITORY, "#fbe9e7"),
    Role.QUORUM: Look("box", "#0f7f86", "#e0f3f4"),
    Role.CONSTANT: Look("box", MUTED, PANEL),
    Role.CONCLUSION: Look("box", INK, PANEL),
    Role.TRAINED: Look("box", DIRECT, "#e3edf9"),
}


def blend(colour: str, share: float) -> str:
    """`share` of the way from white to the colour."""
    share = min(max(share, 0.0), 1.0)
    channels = bytes.fromhex(colour[1:])
    return "#" + bytes(round(255 - share * (255 - channel)) for channel in channels).hex()


def coloured(markup: str, colour: str, size: float) -> str:
    return f'<font color="{colour}" point-size="{size}">{markup}</font>'


def swatch(
    meaning: str,
    sign: str = "",
    fill: str = PAPER,
    outline: str = "",
    style: str = "",
    height: int = 12,
) -> str:
    """Two cells of a legend: a sample and what it means."""
    frame = f'border="1" cellborder="0" color="{outline}"' if outline else 'border="0"'
    frame += f' style="{style}"' if style else ""
    frame += "" if sign else f' fixedsize="true" width="24" height="{height + 2}"'
    cell = f'<td width="22" height="{height}">{sign}</td>'
    sample = (
        f'<table {frame} bgcolor="{fill}" cellspacing="0" cellpadding="0"><tr>{cell}</tr></table>'
    )
    return f'<td>{sample}</td><td align="left">{coloured(meaning + "   ", MUTED, 10)}</td>'


def legend(swatches: list[str], per_row: int = 5) -> str:
    """A graph's label."""
    rows = ["".join(swatches[i : i + per_row]) for i in range(0, len(swatches), per_row)]
    body = "".join(f"<tr>{row}</tr>" for row in ['<td height="8"></td>', *rows])
    return f'<<table border="0" cellspacing="2" cellpadding="1">{body}</table>>'
