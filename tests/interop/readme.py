"""The examples of README.md, so that tests run what users read."""

import ast
import re
from pathlib import Path

TEXT = (Path(__file__).parents[2] / "README.md").read_text()


def _code(language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", TEXT, re.M | re.S))


def command(start):
    """The first shell line that starts so."""
    return next(line for line in _code("sh").splitlines() if line.startswith(start))


def run_python(mention, **variables):
    """Runs the imports and the one statement that mentions something. Returns the variables."""
    statements = ast.parse(_code("python")).body
    imports = [statement for statement in statements if isinstance(statement, ast.Import)]
    (example,) = [statement for statement in statements if mention in ast.unparse(statement)]
    exec(compile(ast.Module([*imports, example], []), "README.md", "exec"), variables)
    return variables
