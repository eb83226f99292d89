import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import gsplit_enhance

ROOT = Path(gsplit_enhance.__file__).parent


def imported_names(path):
    """Dotted names, those imported inside functions included."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def package_graph():
    """What each package or top-level module imports. The lazy exports count as the module `__init__`."""
    paths = {path: path.relative_to(ROOT).parts[0].removesuffix(".py") for path in ROOT.rglob("*.py")}
    graph = defaultdict(set)
    for path, package in paths.items():
        for name in imported_names(path):
            top, _, rest = name.partition(".")
            target = rest.partition(".")[0]
            if top == ROOT.name and target not in (package, "__version__"):
                graph[package].add(target if target in paths.values() else "__init__")
    return graph


def test_the_packages_form_no_cycle():
    order = list(TopologicalSorter(package_graph()).static_order())
    assert order.index("prior") < order.index("enhance") < order.index("model") < order.index("cli")


def test_only_the_entry_points_import_model_files():
    assert {package for package, targets in package_graph().items() if "model" in targets} == {"api", "cli"}
