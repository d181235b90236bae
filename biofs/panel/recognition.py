"""Knowing a panel's training samples again, from digests that do not give their values away."""

import hashlib
from collections.abc import Container, Iterable
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from biofs.base.types import Array, Bools, Floats
from biofs.io.matching import name_words
from biofs.panel.schema import Training
from biofs.study.settings import Source
from biofs.study.sources import Samples

Trust: TypeAlias = Literal["none", "telling", "any"]
TELLING_DIGITS = 10  # values with fewer digits than this between them can be equal by chance
BAND = 0.5  # in standard deviations: wider than rounding or renormalising moves a sample


def remember(obs: pd.DataFrame, groups: str | None, raw: Floats, standardised: Floats) -> Training:
    """`raw` and `standardised` are the markers' values, as given and as the model takes them."""
    names = _digests(map(_key, obs.index))
    return Training(
        names=" ".join(sorted(f"{name}{bit:d}" for name, bit in zip(names, _bands(names, standardised), strict=True))),
        values=" ".join(sorted(_value_digests(obs.index, raw))),
        patient_column=groups,
        patients=" ".join(
            sorted({each for ids in _patients(obs, groups) for each in _digests(map(_key, ids.dropna()))})
        ),
    )


def joined(first: Training, second: Training) -> Training:
    digests = {
        part: " ".join(sorted({*getattr(first, part).split(), *getattr(second, part).split()}))
        for part in ("names", "values", "patients")
    }
    return Training(patient_column=second.patient_column or first.patient_column, **digests)


def telling_names(names: pd.Index) -> Bools:
    """Whether each name is more than a running number, such as sample12, that any cohort might use."""
    return ~np.asarray(names.astype(str).str.fullmatch(r"\D*\d{1,4}\D?"), dtype=bool)


def recognise(
    training: Training, obs: pd.DataFrame, raw: Floats, standardised: Floats, by_patient: bool, trust: Trust
) -> tuple[Bools, list[str]]:
    """Which samples the panel was trained on, or come from a patient that it was trained on; and any doubt of that.

    `trust` says which names count whatever the values, which cannot tell on another platform or with markers absent.
    """
    seen = np.isin(_value_digests(obs.index, raw), training.values.split())
    bands = {each[:-1]: each[-1] == "1" for each in training.names.split()}
    names = _known(obs.index, bands)
    doubts = []
    if by_patient and trust != "none":
        seen |= (names != "") & (telling_names(obs.index) | (trust == "any"))
    if (namesakes := names != "").any():
        # Other cohorts may also number their samples from 1. Theirs fall in the stored band half the time.
        agree = _bands(names[namesakes], standardised[namesakes]) == [bands[name] for name in names[namesakes]]
        if agree.all() or bdtrc(agree.sum() - 1, len(agree), 0.5) < 0.001:
            seen |= namesakes
        elif unsure := (namesakes & ~seen).sum():
            doubts.append(
                f"{unsure:,} samples have the names of training samples, with other values. If they are the same "
                "samples, their scores are optimistic: leave them out."
            )
    for ids in _patients(obs, training.patient_column) if by_patient and training.patients else []:
        seen |= (_known(ids, set(training.patients.split())) != "") & ids.notna().to_numpy()
    return seen, doubts


def _key(name: object) -> str:
    """What is left of a name after R or a spreadsheet has had it."""
    return " ".join(name_words(str(name)))


def _known(names: Iterable[object], digests: Container[str]) -> Array:
    """Each name's digest if it is among these, or else the empty text. Version 1 kept names as they were spelt."""
    spellings = (_digests(dict.fromkeys([_key(name), str(name), str(name).casefold()])) for name in names)
    return np.array([next((each for each in spelt if each in digests), "") for spelt in spellings], dtype=object)


def _patients(obs: pd.DataFrame, named: str | None) -> list[pd.Series]:
    samples = Samples(obs, None, None)
    columns = [each.name for each in samples.columns if each.name == named or each.names_person]
    sources = [Source(None, "barcode"), *(Source(name, part) for name in columns for part in ("id", "barcode"))]
    # "Patient7_visit2" holds a patient's id. A bare "Patient7" is a sample's name, which other cohorts use too.
    stems = samples.ids(Source(None, "first 1"))
    is_person = (
        samples.ids(Source(None, "person")).notna() & stems.astype(str).str.match(r"\D{2,}\d") & (stems != obs.index)
    )
    return [stems.where(is_person), *map(samples.ids, sources)]


def _digests(texts: Iterable[str]) -> list[str]:
    return [hashlib.sha256(str(text).encode()).hexdigest()[:12] for text in texts]


def _value_digests(names: Iterable[str], raw: Floats) -> list[str]:
    """Digests that know a sample under any name, where its values are telling enough."""
    keys = []
    for name, row in zip(names, raw.astype(np.float32).tolist(), strict=True):
        spelt = [f"{value + 0:.5g}" for value in row]
        is_telling = sum(len(each.strip("-0.").replace(".", "")) for each in spelt if each != "nan") >= TELLING_DIGITS
        keys.append(" ".join(spelt if is_telling else [str(name), *spelt]))
    return _digests(keys)


def _bands(digests: Iterable[str], standardised: Floats) -> Bools:
    """Whether each sample is in an odd band along a direction of its own. Small changes keep that; classes do not."""
    n, k = standardised.shape
    drawn = b"".join(hashlib.shake_128(digest.encode()).digest(1 + k) for digest in digests)
    numbers = np.frombuffer(drawn, np.uint8).reshape(n, 1 + k)
    along = (standardised * (numbers[:, 1:] % 2 * 2.0 - 1)).sum(axis=1) / np.sqrt(max(k, 1))
    return np.asarray((along / BAND + numbers[:, 0] / 128) // 1 % 2 == 1)
