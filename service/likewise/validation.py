"""Bases for checked, unchangeable records and options."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from likewise.errors import OptionError, quote, suggest


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def as_list(value: Any) -> list[Any]:
    """One value, or none, where a list is taken."""
    return [] if value is None else [value] if isinstance(value, str | int | float) else list(value)


Names = Annotated[list[str], BeforeValidator(as_list)]


class Options(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # a frame's columns may be named by numbers

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """Options from keywords, where None means not given. Raises OptionError."""
        try:
            return cls(**{name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[0]
            name = str(problem["loc"][0])
            if problem["type"] == "extra_forbidden":
                raise OptionError(f"There is no option {name!r}.{suggest(name, cls.model_fields)}") from None
            flag = "--" + name.replace("_", "-")
            raise OptionError(f"{flag} cannot be {quote(given.get(name))}. {problem['msg']}.") from None
