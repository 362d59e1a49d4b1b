"""Settings that users type, checked with one plain message for a mistake."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from metaphorlib.errors import MetaphorlibError, unknown


class Settings(BaseModel):
    """Named values that cannot change, and that refuse a name they do not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Mapping[str, Any], what: str) -> Self:
        """Build the settings. `what` is the word for one of them in a message."""
        for name in values:
            if name not in cls.model_fields:
                if not cls.model_fields:
                    raise MetaphorlibError(f"Unknown {what} {name!r}. There are none to set.")
                raise unknown(what, name, cls.model_fields)
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}"
                for problem in error.errors()
            )
            raise MetaphorlibError(f"Wrong {what}. {'; '.join(problems)}.") from None

    def changed(self) -> dict[str, Any]:
        """Return the values that differ from their defaults."""
        return self.model_dump(mode="json", exclude_defaults=True)
