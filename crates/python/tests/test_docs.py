"""The Python examples of the manual and the README run, and the stub describes the extension module."""

import ast
import re
from pathlib import Path

import svmfp

ROOT = Path(__file__).parents[3]


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = 0
    for page in [ROOT / "docs" / "python.md", *ROOT.glob("README.md")]:
        text, names = page.read_text(encoding="utf-8"), {"__name__": "example"}
        for block in re.finditer(r"^```python\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
            # The blank lines make a traceback point into the page.
            exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], page, "exec"), names)
            ran += 1
    assert ran > 0


def test_the_installed_stub_names_everything_in_the_extension_module():
    def declared(node):
        names = {own.target.id if isinstance(own, ast.AnnAssign) else getattr(own, "name", "_") for own in node.body}
        return {name for name in names if not name.startswith("_")}

    def public(thing):
        return {name for name in dir(thing) if not name.startswith("_")}

    package = Path(svmfp.__file__).parent
    stub = ast.parse((package / "_core.pyi").read_text(encoding="utf-8"))
    assert (package / "py.typed").exists()
    assert declared(stub) - {"MachineParts"} == public(svmfp._core)
    for node in stub.body:
        if isinstance(node, ast.ClassDef) and node.name != "MachineParts":
            assert declared(node) == public(getattr(svmfp._core, node.name))
