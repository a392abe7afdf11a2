"""A factor's contrasts: formulaic's matrices, asked for as R or as formulaic would."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from formulaic.transforms import TRANSFORMS, ContrastsRegistry

from ..._core.errors import SDRError, check_count
from ..._core.matrix import Array
from ..columns import label_of, listed


@dataclass(frozen=True)
class Scheme:
    """contr.sum, contr.treatment(3, base=2) and the like, until the levels are known."""

    kind: str
    args: tuple[Any, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)

    def __call__(self, *args: Any, **options: Any) -> Scheme:
        return Scheme(self.kind, args, options)

    def for_levels(self, levels: list[Any]) -> Any:
        """R's first argument is the number of levels. formulaic's treatment has the base there."""
        args, options = list(self.args), dict(self.options)
        has_base = self.kind in ("treatment", "SAS")
        if args and _is_number(args[0]):
            is_base = has_base and args != [len(levels)] and len(args) + len(options) == 1
            options |= {} if is_base else {"n": args.pop(0)}
        if (n := options.pop("n", None)) not in (None, len(levels)):
            raise SDRError(f"they are for {label_of(n)} levels, and it has {len(levels)}")
        if has_base and (args or "base" in options):
            base = args.pop(0) if args else options["base"]
            options["base"] = levels[place_of(base, levels, counted=n is not None)]
        return getattr(ContrastsRegistry, self.kind)(*args, **options)


SCHEMES: dict[str, Any] = {
    **{
        f"contr.{kind}": Scheme(kind)
        for kind in ("treatment", "SAS", "sum", "helmert", "diff", "poly", "custom")
    },
    **{name: TRANSFORMS[name] for name in ("Treatment", "Sum", "Helmert", "Diff", "Poly")},
}


@dataclass(frozen=True)
class Contrasts:
    """The arguments of C(f, given, how_many, ...)."""

    given: Any
    how_many: Any
    options: dict[str, Any]

    def coding(self, levels: list[Any], name: object) -> tuple[Array, list[str]]:
        """A row for each level, and what each column adds to the factor's name."""
        try:
            scheme = self._scheme(levels)
            matrix = scheme.get_coding_matrix(levels, reduced_rank=True)
            pattern = scheme.get_factor_format(levels, reduced_rank=True)
            if self.how_many is not None:
                matrix = matrix.iloc[:, : check_count("how.many", self.how_many, 1, len(matrix.T))]
            values = matrix.to_numpy(float)
        except SDRError as error:
            reason = str(error).rstrip(".")
            raise SDRError(f"Cannot apply the contrasts of {name}: {reason}.") from None
        except (ValueError, TypeError, IndexError, AttributeError) as error:
            raise SDRError(
                f"Cannot apply the contrasts of {name} to its levels, {listed(levels)}. Write "
                "contr.treatment(base=level), contr.sum, contr.helmert or contr.poly, or give a "
                "matrix with a row for each level."
            ) from error
        return values, [pattern.format(name="", field=label_of(one)) for one in matrix.columns]

    def _scheme(self, levels: list[Any]) -> Any:
        given = Scheme("treatment") if self.given is None else self.given
        if isinstance(given, str):
            given = SCHEMES.get(given, SCHEMES.get(f"contr.{given}", given))
        if self.options:
            # R's C(f, contr.treatment, base=2) supplies the number of levels itself.
            given = given(n=len(levels), **self.options)
        if isinstance(given, Scheme):
            return given.for_levels(levels)
        given = given() if callable(given) else given
        return given if hasattr(given, "get_coding_matrix") else ContrastsRegistry.custom(given)


def place_of(level: Any, levels: list[Any], counted: bool) -> int:
    """A number is a position from 1, as in R, if it is `counted` or is no level."""
    names, name = list(map(label_of, levels)), label_of(level)
    if _is_number(level) and level in np.arange(len(levels)) + 1 and (counted or name not in names):
        return int(level) - 1
    if name not in names:
        raise SDRError(f"{name!r} is not among the levels, which are {listed(names)}")
    return names.index(name)


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
