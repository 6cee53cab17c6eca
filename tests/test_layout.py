import ast
import subprocess
import sys
from pathlib import Path

import fastmine

LAYERS = [
    "errors progress _core",
    "cluster parallel output limits record",
    "data config",
    "rules",
    "models",
    "evaluation",
    "plot store",
    "project",
    "cli __main__",
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer.split()}


def test_imports_point_one_way():
    root = Path(fastmine.__file__).parent
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        home = path.relative_to(root).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("fastmine"):
                assert HEIGHT[[*node.module.split("."), node.names[0].name][1]] <= HEIGHT[home], (
                    f"{path}: {node.module}"
                )


def test_importing_loads_no_heavy_library():
    def loaded(module):
        program = f"import sys, {module}; print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())

    assert not loaded("fastmine") & {"pandas", "matplotlib", "typer", "rich"}
    assert not loaded("fastmine.cli") & {"numpy", "pandas", "sklearn"}
    assert "sklearn" not in loaded("fastmine.cli.facts, fastmine.data.description")


def test_every_public_name_exists():
    assert [getattr(fastmine, name).__name__ for name in fastmine.__all__] == fastmine.__all__
