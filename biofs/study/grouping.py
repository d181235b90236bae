"""Which samples share a patient or a batch, what that leaves open, and whether enough people remain."""

from dataclasses import replace
from itertools import product

from biofs.base.errors import InputError
from biofs.base.options import as_list
from biofs.outcomes import Cohort
from biofs.outcomes.cohort import FEWEST_PEOPLE
from biofs.study.batches import MOST_BATCHES, find_batches, inseparable, lacking_blocks
from biofs.study.patients import are_cells, find_patients
from biofs.study.settings import PROBLEM, Finding, Settings, Source, both
from biofs.study.sources import Samples, splits

UNGROUPED = "Folds split them, so a model is tested on people that it was trained on, and the score comes out too high."


def with_sources(settings: Settings, everything: Samples) -> Settings:
    """Find patients and batches. Where the user named their own or none, keep what that leaves open."""
    samples = replace(everything, obs=everything.obs.drop(columns=settings.covariates or []))
    found = settings.found + [name for name in ("groups", "batch") if as_list(getattr(settings, name)) == ["auto"]]
    studies = [Source(name) for name in as_list(settings.studies)]
    patient_ids, leaks, waived = find_patients(samples, settings.copies), [], []
    if "groups" not in found:
        given = [Source(name, "id") for name in as_list(settings.groups)]
        people = everything.people(given)
        split = [source for source in patient_ids if splits(samples.people([source]), people)]
        patient_ids, waived = given, [_split_patients(source, samples) for source in split[:1]]
    people = everything.people(patient_ids)
    always = [*studies, *lacking_blocks(samples, people)]
    batches = find_batches(samples, people, always)
    if "batch" in found:
        batch_ids, leaks = batches.adjusted, batches.leaks
        patient_ids = [*patient_ids, *batches.whole]
    else:
        batch_ids = list(dict.fromkeys([*always, *map(Source, as_list(settings.batch))]))
        batch = everything.batch(batch_ids)
        is_open = [each for each in batches.confounded if batch is None or splits(batch, samples.people([each]))]
        waived += [_unadjusted(source) for source in is_open]
    if everything.fewest(people, everything.batch(batch_ids)) < FEWEST_PEOPLE <= everything.fewest(people):
        batch_ids, leaks = [], [inseparable(batch_ids[0])]
    if not patient_ids and are_cells(samples):
        (leaks if "groups" in found else waived).append(_cells_without_donors(len(samples.obs)))
    columns = [list(dict.fromkeys(filter(None, (each.column for each in ids)))) for ids in (patient_ids, batch_ids)]
    return replace(
        settings,
        groups=next(iter(columns[0]), None),
        batch=columns[1] or None,
        patient_ids=patient_ids,
        batch_ids=batch_ids,
        found=found,
        leaks=[*leaks, *settings.leaks],
        waived=waived,
    )


def _split_patients(source: Source, samples: Samples) -> Finding:
    n_people = samples.people([source]).max() + 1
    finding = f"By {source}, the {len(samples.obs):,} samples come from {n_people:,} patients. {UNGROUPED}"
    return Finding("split_patients", PROBLEM, finding, "If these are the same people, leave out groups= (--groups).")


def _unadjusted(source: Source) -> Finding:
    finding = (
        f"What seems to be a batch, {source}, is confounded with the outcome. The run does not adjust for it, so "
        "technical differences can pass for markers and raise the score."
    )
    return Finding("unadjusted_batch", PROBLEM, finding, "If it is technical, leave out batch= (--batch).")


def _cells_without_donors(n: int) -> Finding:
    finding = (
        f"The {n:,} samples look like single cells, and no donor is known. Cells of one donor are alike, so a score "
        "that treats them as independent is too high for any claim about people."
    )
    advice = (
        "Name the donor with groups= (--groups), or use groups=None (--groups none) if the samples are independent."
    )
    return Finding("single_cells", PROBLEM, finding, advice)


def shortage(cohort: Cohort, samples: Samples, settings: Settings) -> list[Finding]:
    """Why there are too few people to cross-validate, the most telling reason first."""
    found = []
    for source, (name, members) in product(settings.patient_ids, cohort.outcome.required_sets(None).items()):
        ids = samples.ids(source)[members]
        if len(ids) >= FEWEST_PEOPLE and ids.nunique(dropna=False) == 1 and ids.notna().all():
            placeholder = str(samples.text(source.column)[members].iloc[0])
            cause = f"All {len(ids):,} samples of {name} have the id {placeholder!r} in {source}."
            advice = (
                "If that is a placeholder and they are different people, "
                f"ungroup them with ungroup={placeholder!r} (--ungroup {placeholder})."
            )
            found.append(Finding("placeholder_id", PROBLEM, cause, advice))
    try:
        replace(cohort, batch=None).require(FEWEST_PEOPLE, "cross-validate")
    except InputError as error:
        found.append(Finding("too_few", PROBLEM, error.cause, error.advice))
        if len(settings.patient_ids) > 1 and samples.fewest(samples.people(settings.patient_ids[:1])) >= FEWEST_PEOPLE:
            cause = (
                f"{both(settings.patient_ids)} could each name the patient, and together they link too many samples."
            )
            advice = (
                "Choose one with groups= (--groups), or groups=None (--groups none) if the samples are independent."
            )
            found.insert(-1, Finding("patient_columns", PROBLEM, cause, advice))
    if cohort.batch is not None and cohort.batch.max() >= MOST_BATCHES:
        cause = f"{both(settings.batch_ids)} has {cohort.batch.max() + 1:,} batches; the limit is {MOST_BATCHES}."
        found.append(Finding("batch", PROBLEM, cause, "Merge them, or use batch=None (--batch none)."))
    return found
