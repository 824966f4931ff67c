"""Keeps the catalogue in step with the package and the tests, without planting anything."""

import ast
from pathlib import Path

import pytest
from faults.catalogue import FAULTS

ROOT = Path(__file__).resolve().parents[2]
each_fault = pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)


def test_names_are_distinct():
    assert len({fault.name for fault in FAULTS}) == len(FAULTS)


@each_fault
def test_the_edit_has_one_place_and_leaves_valid_python(fault):
    source = (ROOT / "src/manymodes" / fault.file).read_text()
    assert source.count(fault.old) == 1
    assert ast.dump(ast.parse(source.replace(fault.old, fault.new))) != ast.dump(ast.parse(source))


@each_fault
def test_its_test_exists(fault, request):
    function, has_case, _ = fault.test.partition("[")
    file, *names = function.split("::")
    scope = ast.parse((ROOT / "tests" / file).read_text())
    for name in names:
        defined = {node.name: node for node in scope.body if hasattr(node, "name")}
        assert name in defined
        scope = defined[name]

    # Cases are known only once their module is imported, so they are checked when all of it is collected.
    selective = request.config.option.keyword or any("::" in each for each in request.config.args)
    cases = [item.nodeid for item in request.session.items if item.nodeid.startswith(f"tests/{function}[")]
    if has_case and cases and not selective:
        assert f"tests/{fault.test}" in cases
