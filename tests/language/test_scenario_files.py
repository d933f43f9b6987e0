"""A scenario file is loaded or rejected, and never skipped silently."""

import pytest

from crossberg.errors import UsageError
from crossberg.language.scenario_files import is_scenario_file
from crossberg.language.selection import ScenarioFileSkippedError, get_selector, load_scenarios, select_variants

FUNCTION = 'def function(t):\n    t.create("id int")\n'
SOURCE = f'from crossberg import scenario\n@scenario("a/b", feature="f")\n{FUNCTION}'
WRAPPER = 'from crossberg import scenario\ndef custom(name):\n    return scenario(f"a/{name}", feature="f")\n'


def write_files(directory, **sources):
    directory.mkdir(exist_ok=True)
    for name, source in sources.items():
        (directory / f"{name}.py").write_text(source)


def load_ids(path):
    return [variant.id for variant in load_scenarios(path)]


@pytest.mark.parametrize(
    "header",
    [
        'from crossberg import scenario as sc\n@sc("a/b", feature="f")\n',
        'import crossberg as cb\n@cb.scenario ("a/b", feature="f")\n',
        'from crossberg import scenario\nsc = scenario\n@sc("a/b", feature="f")\n',
        f'{WRAPPER}@custom("b")\n',
        'from helpers import custom\n@custom("b")\n',
        'import helpers\n@helpers.custom("b")\n',
    ],
)
def test_aliased_or_wrapped_decorator_is_collected(tmp_path, header):
    write_files(tmp_path, custom=header + FUNCTION, helpers=WRAPPER)
    assert load_ids(tmp_path) == ["a/b"]


@pytest.mark.parametrize(
    "source",
    [
        f"SOURCE = {SOURCE!r}\n",
        'from crossberg import scenario\ndef test_one():\n    scenario("a/b", feature="f")\n',
        'from pytest_bdd import scenario\n@scenario("a.feature", "b")\ndef test_one(): ...\n',
        'from crossberg import scenario\ndef build():\n    return scenario("a/b")(print).expand_variants()\n'
        "PLANS = build()\n",
        "not Python (",
    ],
)
def test_other_python_is_not_a_scenario_file(tmp_path, source):
    write_files(tmp_path, other=source)
    assert not is_scenario_file(tmp_path / "other.py", tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (SOURCE.encode("utf-16"), "save it as UTF-8"),
        (SOURCE.encode("utf-16-be"), "save it as UTF-8"),
        (f"{SOURCE}(".encode(), "never closed"),
        (SOURCE.replace("@", "").encode(), r"custom.py:2: scenario\('a/b'\) decorates no function"),
    ],
)
def test_broken_file_in_a_directory_is_rejected(tmp_path, content, message):
    (tmp_path / "custom.py").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        load_scenarios(tmp_path)


def test_module_level_skip_is_a_usage_error(tmp_path):
    write_files(tmp_path, custom=f'import pytest\npytest.skip("later", allow_module_level=True)\n{SOURCE}')
    with pytest.raises(ScenarioFileSkippedError, match=r"custom.py:2: .*later"):
        load_scenarios(tmp_path)


def test_each_directory_imports_its_own_sibling_module(tmp_path):
    for name in ("first", "second"):
        source = f'from crossberg import scenario\nimport helpers\n@scenario("a/{name}", feature="f")\n'
        source += "def function(t):\n    import late\n    t.create(f'{helpers.NAME} {late.TYPE}')\n"
        write_files(tmp_path / name, custom=source, helpers=f"NAME = {name!r}", late="TYPE = 'int'")
    assert [variant.plan.steps[0].action.schema.names for variant in load_scenarios(tmp_path)] == [
        ("first",),
        ("second",),
    ]


def test_sibling_module_does_not_hide_the_standard_library(tmp_path):
    write_files(tmp_path, colorsys=f"from colorsys import rgb_to_hsv\n{SOURCE}")
    assert load_ids(tmp_path) == ["a/b"]


def test_scenario_from_a_sibling_factory_belongs_to_the_calling_file(tmp_path):
    write_files(tmp_path, helpers=f"{WRAPPER}{FUNCTION}def declare(name):\n    custom(name)(function)\n")
    write_files(tmp_path, custom='from helpers import declare\ndeclare("b")\n')
    (variant,) = load_scenarios(tmp_path)
    assert select_variants([get_selector(variant)]) == [variant]


def test_imported_scenario_is_collected_once(tmp_path):
    write_files(tmp_path, base=SOURCE, custom="from base import function\n")
    assert load_ids(tmp_path / "custom.py") == ["a/b"]
    assert [variant.id for variant in select_variants([str(tmp_path), str(tmp_path / "custom.py")])] == ["a/b"]


def test_symbolic_links_are_followed_and_virtual_environments_are_not(tmp_path):
    write_files(tmp_path / "elsewhere", custom=SOURCE)
    write_files(root := tmp_path / "root")
    (root / "link").symlink_to(tmp_path / "elsewhere")
    (root / "cycle").symlink_to(root)
    write_files(root / ".venv", installed=SOURCE.replace("a/b", "a/installed"))
    (root / ".venv" / "pyvenv.cfg").touch()
    assert load_ids(root) == ["a/b"]
