"""The pytest plugin that adds the suite's options, and deselects the tests that were not asked for."""

from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--shared", type=Path, help="the folder of reference models, cases, packs and the meter")
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")
    parser.addoption("--on-request", action="store_true", help="also run the tests that need large downloads")


def pytest_generate_tests(metafunc):
    """A test that takes `shared_case` or `shared_model` runs once for each folder of that kind."""
    shared = metafunc.config.getoption("--shared")
    for argument, kind in (("shared_case", "cases"), ("shared_model", "models")):
        if argument in metafunc.fixturenames:
            folders = (
                sorted(path.parent for path in shared.resolve().glob(f"{kind}/*/model.onnx")) if shared else [None]
            )
            assert folders, f"{shared} has no {kind}"
            metafunc.parametrize(argument, folders, ids=lambda folder: folder and folder.name)


def pytest_collection_modifyitems(config, items):
    def wanted(item):
        needs = {
            "--shared": {"shared", "shared_case", "shared_model"} & set(item.fixturenames),
            "--slow": item.get_closest_marker("slow"),
            "--on-request": item.get_closest_marker("on_request"),
        }
        return all(config.getoption(option) for option, needed in needs.items() if needed)

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)


@pytest.fixture(scope="session")
def shared(request):
    return request.config.getoption("--shared").resolve()
