"""The TRIPOD+AI checklist (Collins et al., BMJ 2024;385:e078378), mapped to the report."""

from typing import NamedTuple


class TripodItem(NamedTuple):
    """One row of the checklist."""

    topic: str
    report_section: str  # the section that covers the topic; "" if none does
    left_to_authors: str


ITEMS = [
    TripodItem("1-4 Title, abstract, background, objectives", "", "All"),
    TripodItem("5 Data", "", "The source and its dates"),
    TripodItem("6 Participants", "", "Setting, eligibility and treatments"),
    TripodItem(
        "7 Data preparation",
        "Methods",
        "Any editing, selection or feature extraction before this analysis, and whether it and "
        "the exclusions were alike across sociodemographic groups",
    ),
    TripodItem("8 Outcome", "", "Its definition, who assessed it, and blinding"),
    TripodItem("9 Predictors", "Methods", "Tasks and equipment"),
    TripodItem("10 Sample size", "Would more speakers help?", "How it was arrived at"),
    TripodItem("11 Missing data", "Participants", "Why data are missing"),
    TripodItem("12a Use and partitioning of the data", "Methods", "Why the sizes are sufficient"),
    TripodItem("12b Handling of predictors", "Methods", ""),
    TripodItem("12c Model, tuning and internal validation", "Methods", "Why this type of model"),
    TripodItem(
        "12d Heterogeneity across clusters",
        "Methods; Confounds and groups, for the declared columns",
        "Any clusters, such as sites, that were not declared",
    ),
    TripodItem("12e Measures and plots", "Methods", "Why they suit the intended use"),
    TripodItem("12f Model updating", "", "Any that was done"),
    TripodItem("12g How predictions were calculated", "Methods; Versions and run times", ""),
    TripodItem("13 Class imbalance", "Methods", ""),
    TripodItem(
        "14 Fairness", "Confounds and groups, for the declared confounds", "Which groups matter"
    ),
    TripodItem("15 Model output", "Use in a clinic", ""),
    TripodItem("16 Training against evaluation", "", "How the two sets of data differ"),
    TripodItem("17-19 Ethics, open science, patient involvement", "", "All"),
    TripodItem(
        "20 Participants: flow and characteristics", "Participants", "Follow-up and clinical detail"
    ),
    TripodItem("21 Numbers of people and events in each analysis", "Participants; Methods", ""),
    TripodItem("22 Model specification", "", "Access to the saved model"),
    TripodItem("23 Model performance", "Accuracy; Use in a clinic; Confounds and groups", ""),
    TripodItem("24 Model updating", "", "Any that was done"),
    TripodItem("25-27 Interpretation, limitations, usability", "", "All"),
]
# A report on another cohort does not know how the model was developed.
_DEVELOPMENT_ITEMS = ("12a", "12b", "12c", "13", "21")


def get_items(is_external: bool) -> list[TripodItem]:
    """Return the checklist of a study, or if `is_external`, of a saved model's evaluation."""
    items = []
    for item in ITEMS:
        number = item.topic.split()[0]
        if is_external and number in _DEVELOPMENT_ITEMS:
            section = "Participants, for the evaluation" if number == "21" else ""
            items.append(TripodItem(item.topic, section, "The development, from its own report"))
        else:
            items.append(item)
    return items
