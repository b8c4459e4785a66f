"""Every fixed word of an explanation and its notice. A labels file may replace each."""

import re
from string import Formatter

from likewise.errors import OptionError, quote, suggest
from likewise.predict import warnings

FORMATS = {
    "decimal_mark": ".",
    "thousands_mark": ",",
    "percent": "{number}%",
    "kilometres": "{number} km",
    "days": "{number}d",
    "hours": "{number}h",
    "minutes": "{number}m",
    "seconds": "{number}s",
    "date": "{day} {month} {year}",
    "months": "January, February, March, April, May, June, July, August, September, October, November, "
    "December",
    "date_and_time": "{date}, {time}",
    "issued": "{date}, {time} UTC",
    "quoted": "“{text}”",
    "list_separator": ", ",
}

FOR_PEOPLE = {
    # Pieces
    "and": "{first} and {last}",
    "about": "about {amount}",
    "under": "under {percent}",
    "over": "over {percent}",
    "true": "yes",
    "false": "no",
    # The summary
    "answer": "The model's answer for {subject} is {outcome}.",
    "follows": "It follows what happened in similar circumstances before.",
    "average": "It is an average of similar past cases.",
    "adjusted_average": "It is an average of similar past cases, each adjusted for how it differs from this "
    "one.",
    "majority": "It had a clear majority among similar past cases.",
    "ahead": "It came first among similar past cases.",
    "first": "It came first among similar past cases, without a majority.",
    "narrow": "It came only just ahead of {rival} among similar past cases.",
    "tied": "It tied with {rival} among similar past cases, and a fixed rule chose it.",
    "balanced": "Rarer outcomes counted for more.",
    "cutoff": "Going by similar past cases, the chance of {outcome} is {chance}, and that answer is given "
    "from {cutoff} up.",
    "cutoff_overrules": "Similar past cases leaned towards {rival}, but not by enough: the chance of "
    "{outcome} is still {chance}, and that answer is given from {cutoff} up.",
    "cutoff_is_low": "The bar is low because missing a case of {outcome} is treated as the worse mistake.",
    "costs_overrule": "Similar past cases leaned towards {rival}, but some mistakes are treated as worse "
    "than others, which makes {outcome} the safer answer.",
    # Reasons
    "number_reason": "{name} of {value} {effect}.",
    "category_reason": "{name} being {value} {effect}.",
    "whole_reason": "{name} {effect}.",
    "missing_reason": "{name} was not given, which {effect}.",
    "unseen_reason": "{name} has a value that no past case had, which {effect}.",
    "counted": "counted towards {outcome}",
    "fits": "fits {outcome}",
    "raised": "raised the answer by about {amount}",
    "lowered": "lowered the answer by about {amount}",
    "above_typical": "That is higher than the typical {typical}.",
    "below_typical": "That is lower than the typical {typical}.",
    "later_than_typical": "That is later than the typical date, {typical}.",
    "earlier_than_typical": "That is earlier than the typical date, {typical}.",
    "higher_differs": "A higher value usually points the other way.",
    "lower_differs": "A lower value usually points the other way.",
    "more_often": "Past cases with this value had that outcome more often than others.",
    "tends_higher": "Past cases with this value tended to come out higher than others.",
    "tends_lower": "Past cases with this value tended to come out lower than others.",
    "against_trend": "Such a value does not usually have that effect, but with these other details it did.",
    "place": "Similar cases are about {similar} away; the typical case is about {typical} away.",
    "word": "The word that mattered most: {word}.",
    "words": "The words that mattered most: {words}.",
    "no_reasons": "No one detail stood out. The answer rests on the details taken together.",
    "reasons_fit": "These point the same way, so the answer does not hang on any one of them.",
    "reasons_lost": "The reasons for this decision were not recorded, and can no longer be worked out.",
    # Changes
    "change": "If {changes}, the model would answer {outcome}.",
    "change_from": "{name} were {value} instead of {own}",
    "change_to": "{name} were {value}",
    "changes_found": "This shows what the model would answer with all other details the same. It is not a "
    "promise.",
    "changes_not_found": "No change to one or two details was found that would reliably give another answer.",
    "changes_not_needed": "No change is needed.",
    "changes_not_offered": "Changes are not suggested for this kind of decision.",
    "changes_fixed": "No change is suggested, since the details that could change were to stay as they are.",
    # Warnings
    "close": "This case is close to the line between {outcome} and {rival}.",
    "less_sure": "The evidence for this answer is weaker than for most cases.",
    "uncertain": "Similar past cases differ widely, so this answer is less sure than most.",
    "tie": "The evidence is tied, so the answer was settled by a fixed rule.",
    "unusual": "This case is unlike almost all past cases, so the answer rests on weak evidence.",
    "missing": "{name} was not given.",
    "unseen": "{name} has a value that no past case had.",
    "out_of_range": "{name} is far outside the range of past cases.",
    "matters": "It matters to this answer.",
    "few_cases": "Fewer past cases than usual could be compared with this one.",
    "chosen_cases": "The past cases were chosen in a special way, so any chances and ranges are rough.",
    # The notice
    "title": "Notice of decision",
    "id": "Reference",
    "decision": "Decision number",
    "range": "The true figure is likely to lie between {low} and {high}.",
    "review_heading": "This decision is marked for review by a person",
    "warnings_heading": "Please note",
    "reasons_heading": "Main reasons",
    "code": "Code {code}",
    "changes_heading": "What would change the answer",
    "details_heading": "Details used",
    "not_given": "not given",
    "vector": "a list of numbers ({count})",
    "automated": "An automated model gave this answer by comparing these details with past cases. If a "
    "detail is wrong, tell the sender. Keep this notice: it is enough to check the answer again.",
    "version": "Model {model}, version {version}, {time}",
}

FOR_ANALYSTS = {
    "analyst_follows": "It follows the most similar past case.",
    "analyst_one_match": "One past case matches exactly, and it decides alone.",
    "analyst_nearest": "the {count} most similar past cases",
    "analyst_matches": "the {count} past cases that match exactly, which decide alone",
    "analyst_average": "It is the average of {cases}.",
    "analyst_adjusted": "It is the average of {cases}, each adjusted for how it differs from this one.",
    "analyst_count": "It is the outcome of {count} of {cases}.",
    "analyst_share": "It had {share} of the weighted vote of {cases}.",
    "analyst_close": "It was close, as {rival} had {share}.",
    "analyst_tied": "It tied with {rival} in the vote of {cases}; a fixed rule chose it.",
    "analyst_closer": "Closer cases counted for more.",
    "analyst_sum": "The nearest, row {row}, had {label}; {parts}: {adjusted}.",
    "analyst_no_sum": "The nearest, row {row}, had {label}, and needs no adjustment.",
    "analyst_plus": "plus {amount} for {name}",
    "analyst_minus": "minus {amount} for {name}",
    "analyst_rest": "the rest",
    "analyst_missing": warnings.WARNINGS[warnings.MISSING].format("{name}"),
    "analyst_unseen": warnings.WARNINGS[warnings.UNSEEN].format("{name}"),
    "analyst_out_of_range": warnings.WARNINGS[warnings.OUT_OF_RANGE].format("{name}"),
    "analyst_few_cases": warnings.FEWER_THAN_K,
    "analyst_chosen_cases": warnings.UNCALIBRATED,
    "analyst_rows_heading": "Most similar rows",
    "analyst_row": "row {row}: {label}, at distance {distance}",
    "analyst_counterexample": "nearest of another class: {row}",
}

SENTENCES = FOR_PEOPLE | FOR_ANALYSTS
DEFAULTS = FORMATS | SENTENCES
_FURTHER_FIELDS = {"date": ["dd", "mm"]}  # the day and the month as two digits


def replacements(given: dict[str, str], defaults: dict[str, str], table: str) -> dict[str, str]:
    """The entries of a labels file's `table` that differ from the defaults. Raises OptionError."""
    for key, text in given.items():
        where = f"--labels: {quote(f'{table}.{key}')}"
        if key not in defaults:
            raise OptionError(f"{where} is not known.{suggest(key, defaults)} `likewise labels` lists them.")
        allowed = _fields(defaults[key]) + _FURTHER_FIELDS.get(key, [])
        try:
            wrong = [field for field in _fields(text) if field not in allowed]
        except ValueError:
            raise OptionError(f"{where} has a stray brace. Write {{{{ or }}}} for one.") from None
        if wrong:
            offer = ", ".join(f"{{{field}}}" for field in dict.fromkeys(allowed)) or "no field"
            raise OptionError(f"{where} cannot use {quote(f'{{{wrong[0]}}}')}. It may use {offer}.")
        if key == "months" and text.count(",") != 11:
            raise OptionError(f"{where} must be twelve names with commas between them.")
    return {key: text for key, text in given.items() if text != defaults[key]}


def untranslated(replaced: dict[str, str]) -> list[str]:
    """The sentences for people that have words of their own, and were not replaced."""
    worded = (key for key, text in FOR_PEOPLE.items() if re.search(r"\w", re.sub(r"\{\w+\}", "", text)))
    return [key for key in worded if key not in replaced]


def _fields(text: str) -> list[str]:
    """What stands in each pair of braces, whole, so that only a bare name passes for one."""
    return [
        name + f"!{conversion}" * bool(conversion) + f":{spec}" * bool(spec)
        for _, name, spec, conversion in Formatter().parse(text)
        if name is not None
    ]
