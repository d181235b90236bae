"""How a method tells of a stored run. The terminal, the report and the terminal UI show what it says here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from biofs.base.types import Matrix
from biofs.outcomes import Outcome


@dataclass(frozen=True)
class Statistic:
    """A figure that a selector gives for each feature."""

    label: str  # its heading
    meaning: str  # completes "<label> is ..."
    format: str = ".2f"
    shown: bool = True  # in tables of markers, as well as in `var`
    otherwise: float = np.nan  # in `var`, for the features that the selector has no figure for


class Stored(Protocol):
    """As much of a run's record as its method needs. In `tables`, features go by name."""

    @property
    def label(self) -> str: ...
    @property
    def kind(self) -> type[Outcome]: ...
    @property
    def targets(self) -> list[str]: ...
    @property
    def markers(self) -> list[str]: ...
    @property
    def chosen(self) -> list[str]: ...
    @property
    def params(self) -> Mapping[str, Any]: ...
    @property
    def facts(self) -> Mapping[str, Any]: ...
    @property
    def tables(self) -> Mapping[str, pd.DataFrame]: ...


@dataclass(frozen=True)
class Account:
    """The defaults suit a method that chooses in one step."""

    run: Stored

    step_name: ClassVar[str] = ""  # what `steps` count
    MATRICES: ClassVar[tuple[str, ...]] = ()

    def reason(self, row: pd.Series | None, selected: bool) -> str:
        """Why a feature is in the panel or not, from its row of the table `features` if it has one."""
        return f"{self.run.label} {'chose' if selected else 'did not choose'} it"

    def why_empty(self) -> str:
        return "no feature passed the method's rule"

    def ending(self) -> str:
        """Completes "<method> chose 5 of 400 features"."""
        return ""

    def paragraph(self, cite: Callable[[str], str], mark: str) -> str:
        """The selection, for a paper's methods. `cite` gives a reference's mark, and `mark` is the method's own."""
        size = self.run.params.get("n_markers")
        return f"Markers were selected by {self.run.label}{mark}{f', asked for {size} markers' if size else ''}."

    def figures(self) -> tuple[str, ...]:
        """The functions of `pl` that show how the selection went."""
        return ()

    def summary_figures(self) -> tuple[str, ...]:
        """Those that lead `pl.summary`."""
        return self.figures()[:1]

    def matrices(self, features: pd.Index) -> dict[str, Matrix]:
        """What goes to `varm`, under the names in `MATRICES`."""
        return {}

    def steps(self) -> list[float]:
        """The stages through which the run can be replayed."""
        return []

    def chosen_step(self) -> int:
        """The position of the step that gave the panel."""
        return 0

    def members(self) -> pd.DataFrame:
        """The panel at each step, as rows of `feature` and `step`."""
        return pd.DataFrame({"feature": [], "step": []})

    def own_score(self) -> tuple[str, float]:
        """The name and value of the score that steered the selection, which is optimistic."""
        return "", np.nan

    def presence(self) -> pd.DataFrame:
        """Whether each feature is in the panel at each step: the markers, then any that ever were."""
        members, steps = self.members().astype({"feature": object}), pd.Index(self.steps(), name=self.step_name)
        names = pd.Index([*self.run.markers, *members["feature"].value_counts().index], name="feature", dtype=object)
        present = np.zeros((len(names := names.unique()), len(steps)), dtype=bool)
        present[names.get_indexer(members["feature"]), steps.get_indexer(members["step"])] = True
        present[: len(self.run.markers) - len(self.run.chosen)] = True  # those that were included
        present[names.isin(self.run.facts.get("for_blocks", ()))] = True
        return pd.DataFrame(present, index=names, columns=steps)

    def _extension(self) -> str:
        target = self.run.kind.selection_target
        return target and f" The method was published for two classes; biofs extends it by selecting {target}."
