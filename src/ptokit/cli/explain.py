"""`pto explain`: an entry of the manual."""

from typing import Annotated

from typer import Argument

from ptokit.errors import InputError


def explain(key: Annotated[str, Argument(metavar="KIND|CODE", help="Such as race, or 507035.")]) -> None:
    """Give the symptom, cause and fix for a kind of finding or a device's error code."""
    from ptokit.findings import manual

    try:
        print(manual.explain(key))
    except LookupError as problem:
        raise InputError(str(problem)) from None
