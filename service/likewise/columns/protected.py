"""Whether a column's name suggests a protected trait."""

import re

_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_POSTCODE = r"zip|zipcode|postcode|postal(code)?"  # no trait itself, but the best-known stand-in for one
_TRAIT = re.compile(
    r"sex|gender|racial|ethnic\w*|religio\w*|caste|dob|birth(date|day|place|year)|dateofbirth|marital\w*"
    r"|married|marriage|pregnan\w*|disabilit\w*|nationality|citizen\w*|immigra\w*|sexual\w*|veteran"
    r"|age(group|band|range)|zipcode|postcode"
)
# These are said of things too: housing_median_age, race_time, foreign_currency.
_TRAIT_OF_A_PERSON = re.compile(
    r"age|aged|(fe)?male|race|faith|birth|born|spouse|relationship|disabled|handicap\w*|native\w*|foreign\w*"
    rf"|genetic|politic\w*|{_POSTCODE}"
)
_PERSON = re.compile(
    r"(applicant|borrower|customer|cust|client|user|member|person|patient|employee|worker|candidate|student"
    r"|driver|owner|holder|policyholder|insured|respondent|passenger|defendant|victim|tenant|head|mother"
    r"|father|parent|child|maternal)s?"
)
_QUALIFIER = re.compile(
    r"is|has|of|in|the|s|current|main|primary|co|home|years?|yrs?|months|days|date|place|country|language"
    r"|group|grp|band|range|bracket|bucket|bin|cat|category|class|code|cd|type|status|flag|over|under"
    r"|origin|party|views?|affiliation"
)


def looks_protected(name: str) -> bool:
    words = _words(name)
    if any(map(_TRAIT.fullmatch, words)):
        return True
    subject = words[: words.index("at")] if "at" in words else words  # age_at_entry
    rest = [word for word in subject if not (_PERSON.fullmatch(word) or _QUALIFIER.fullmatch(word))]
    return bool(rest) and all(map(_TRAIT_OF_A_PERSON.fullmatch, rest))


def names_postcode(name: str) -> bool:
    return any(re.fullmatch(_POSTCODE, word) for word in _words(name))


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]
