"""A figure that is only saved gets the margins that constrained layout would give it."""

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure

from biofs.pl._canvas import SIZE, STYLE, canvas, label, legend, name_points, name_rows


def long_rows(ax):
    name_rows(ax, ["a rather long name of a marker", "b"])


def wide_legend(ax):
    for name in "ab":
        ax.plot([0, 1], label=name * 22)
    legend(ax)


def named_points(ax):
    name_points(ax, ["a name beside the plot", "b"], [0, 1], [0, 1])


def twin(ax):
    ax.twinx().set(ylabel="Other", ylim=(0, 5000))


@pytest.mark.parametrize("draw", [long_rows, wide_legend, named_points, twin])
def test_margins_are_those_of_constrained_layout(draw, tmp_path):
    def drawn(given):
        with canvas(given, tmp_path / "figure.svg", False) as ax:
            ax.plot([0, 1])
            label(ax, "Title\nin two lines", "Across", "Up")
            draw(ax)
        return ax

    with mpl.rc_context(STYLE):
        theirs = Figure(SIZE, layout="constrained").add_subplot()
    ours = drawn(None)
    np.testing.assert_allclose(ours.get_position().extents, drawn(theirs).get_position().extents, atol=0.005)
    assert ours.figure.dpi == 100 and ours.figure.get_constrained_layout()  # for whoever saves it again
