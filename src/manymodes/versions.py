"""Libraries that are installed in a version that this release does not support."""

from importlib import metadata

from packaging.requirements import Requirement

from manymodes.errors import InputError


def installed_version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def unsupported_versions(extra: str = "") -> list[str]:
    """Installing another package can move these, and pip then only warns."""
    declared = metadata.requires("manymodes") if installed_version("manymodes") else None
    return [
        f"{wanted.name} {found} is installed, but manymodes needs {wanted.specifier}"
        for wanted in map(Requirement, declared or ())
        if (not wanted.marker or wanted.marker.evaluate({"extra": extra}))
        and (found := installed_version(wanted.name))
        and not wanted.specifier.contains(found, prereleases=True)
    ]


def check_versions(extra: str = "") -> None:
    if mismatches := unsupported_versions(extra):
        raise InputError("; ".join(mismatches))
