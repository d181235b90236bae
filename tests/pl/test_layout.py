"""A figure that is only saved gets the margins that constrained layout would give it."""

import numpy as np
import pytest

from biofs.pl._canvas import canvas, label, legend, name_points, name_rows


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
    with canvas(None, tmp_path / "quick.svg", False) as ax:
        ax.plot([0, 1])
        label(ax, "Title\nin two lines", "Across", "Up")
        draw(ax)
    figure, quick = ax.figure, ax.get_position().extents
    assert figure.dpi == 100
    assert figure.get_constrained_layout()  # for whoever changes the figure and saves it again
    figure.get_layout_engine().set(w_pad=0.07, h_pad=0.07)
    figure.savefig(tmp_path / "slow.svg")
    np.testing.assert_allclose(quick, ax.get_position().extents, atol=0.01)
