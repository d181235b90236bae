"""The error for a question that only the user can answer."""

from collections.abc import Iterable
from typing import Any

from biofs.base.errors import InputError, listing, unknown


class ChoiceNeeded(InputError):
    """The input allows several readings. Call `read` again with `option` set to one of `choices`.

    Attributes
    ----------
    reason
        Why a choice is needed, without the advice.
    option
        The keyword of `read` that takes the answer.
    choices
        The possible answers.
    """

    def __init__(self, reason: str, option: str, choices: Iterable[str]) -> None:
        self.reason, self.option, self.choices = reason, option, list(choices)
        how = f"--for-block {option}=" if ":" in option else f"{option}= / --{option.replace('_', '-')}"
        super().__init__(f"{reason} Choose with {how}: {listing(self.choices, 40)}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.reason, self.option, self.choices)


def choose(wanted: str | None, choices: Iterable[str], *, option: str, what: str, owner: str) -> str:
    """The choice that the user named, in any letter case, or the only one there is."""
    names = list(choices)
    if wanted is None:
        if len(names) == 1:
            return names[0]
        raise ChoiceNeeded(f"{owner} has {len(names)} {what}s.", option, names)
    if wanted in names:
        return wanted
    for name in names:
        if name.casefold() == wanted.strip().casefold():
            return name
    raise unknown(f"{what} in {owner} called", wanted, names)
