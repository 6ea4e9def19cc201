"""Programs written for a release keep working. Each file in tests/data/releases came from one. Never rewrite them."""

import json
from enum import EnumMeta

import pytest
from support import DATA
from surface import describe, public_objects

import qstage


def accepts_every_call(new, old):
    """Old parameters keep their names, places and defaults. They may gain a default, and new ones have one."""

    def split(parameters):
        return [(kind, *rest.partition("=")[::2]) for kind, rest in (each.split(" ", 1) for each in parameters)]

    new, old = split(new), split(old)
    kinds, defaults = {name: kind for kind, name, _ in new}, {name: default for _, name, default in new}
    places, old_places = ([name for kind, name, _ in each if "POSITIONAL" in kind] for each in (new, old))
    if defaults.get("like") == "None":  # it follows the format, and is still this for the files that releases read
        old = [(kind, name, default.replace("'litert-ref'", "None")) for kind, name, default in old]
    kept = all(
        kinds.get(name) in (kind, "POSITIONAL_OR_KEYWORD") and default in ("", defaults[name])
        for kind, name, default in old
    )
    added = set(kinds) - {name for _, name, _ in old}
    optional = all(defaults[name] or name.startswith("*") for name in added)
    return kept and optional and places[: len(old_places)] == old_places


@pytest.mark.parametrize("release", ["d17fb6e", "dbcfa72"])
def test_all_that_a_release_offered_is_still_there(release):
    old, new = json.loads((DATA / "releases" / f"{release}.json").read_text("utf-8")), describe()
    assert set(old["names"]) - set(new["names"]) == set()
    enums = {name for name, value in public_objects() if isinstance(value, EnumMeta)}  # their signature is Python's
    for name, parameters in old["names"].items():
        if parameters is not None and name not in enums:
            assert new["names"][name] is not None, name
            assert accepts_every_call(new["names"][name], parameters), name
    assert [name for name in new["runtimes"] if name in old["runtimes"]] == old["runtimes"]
    for command, flags in old["flags"].items():
        assert set(flags) <= set(new["flags"][command])


def test_what_signatures_do_not_show():
    assert issubclass(qstage.ValidationError, ValueError)
    assert tuple(qstage.Match("acl", 2, 1)) == ("acl", 2, 1)
    assert isinstance(qstage.__version__, str)


A, B, C = "POSITIONAL_OR_KEYWORD a", "POSITIONAL_OR_KEYWORD b=1", "KEYWORD_ONLY c=2"


@pytest.mark.parametrize(
    ("new", "compatible"),
    [
        ([A, B, "KEYWORD_ONLY d=0", C], True),
        ([f"{A}=0", B, "POSITIONAL_OR_KEYWORD c=2"], True),
        ([A, B], False),
        ([A, B, "KEYWORD_ONLY c=3"], False),
        ([A, B, C, "KEYWORD_ONLY d"], False),
        ([A, "KEYWORD_ONLY b=1", C], False),
        ([A, "POSITIONAL_OR_KEYWORD d=0", B, C], False),
    ],
)
def test_only_additions_count_as_compatible(new, compatible):
    assert accepts_every_call(new, [A, B, C]) == compatible
