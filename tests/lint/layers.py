"""Holds the built objects against the architecture in CONTRIBUTING.md: layers.py OBJECT...

Calls are told by the linker's symbols, and includes by the compiler's dependency files.
"""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

# Each may call only itself and those before it.
LAYERS = [
    *(f"src/{name}" for name in ("base", "wire", "digest", "net", "store", "reader")),
    "formats",
    *(
        f"src/{name}"
        for name in ("engine", "saves", "receipts", "split", "pyenv", "seal", "repair")
    ),
    *(f"src/{name}" for name in ("transfer", "api", "cli")),
]
LARGEST_CIRCLE = 10

Calls = dict[str, dict[str, str]]  # for each source, one symbol of each source that it uses


def source_of(built: str) -> str:
    return built.rpartition("/obj/")[2].removesuffix(".o") + ".c"


def layer_of(path: str) -> int:
    for index, layer in enumerate(LAYERS):
        if path.startswith(f"{layer}/"):
            return index
    sys.exit(f"{path} lies in no layer")


def find_calls(objects: list[str]) -> Calls:
    listing = subprocess.check_output(["nm", "-A", "-P", "-g", *objects], text=True)
    rows = [line.split()[:3] for line in listing.splitlines()]
    homes = {name: source_of(built[:-1]) for built, name, kind in rows if kind != "U"}
    calls: Calls = defaultdict(dict)
    for built, name, kind in rows:
        if kind == "U" and name in homes:
            calls[source_of(built[:-1])][homes[name]] = name
    return dict(calls)


def upward_calls(calls: Calls) -> Iterator[str]:
    for caller, callees in calls.items():
        for callee, name in callees.items():
            if layer_of(callee) > layer_of(caller):
                yield f"{caller} calls {name} in {callee}, which lies above it"


def reachable(calls: Calls, start: str) -> set[str]:
    seen, pending = {start}, [start]
    while pending:
        fresh = calls.get(pending.pop(), {}).keys() - seen
        seen |= fresh
        pending += fresh
    return seen


def large_circles(calls: Calls) -> Iterator[str]:
    reach = {source: reachable(calls, source) for source in calls}
    circles = {frozenset(o for o in reach[own] if own in reach.get(o, ())) for own in calls}
    for circle in circles:
        if len(circle) > LARGEST_CIRCLE:
            yield f"{len(circle)} files call each other in a circle: {' '.join(sorted(circle))}"


def may_include(source: str, header: str) -> bool:
    if source.startswith("src/cli/"):
        return header.startswith("src/cli/")
    if not header.startswith("formats/"):
        return layer_of(header) <= layer_of(source)
    family = Path(header).parent.parts[1:2]
    if source.startswith("formats/"):
        return family in ((), ("common",), Path(source).parts[1:2])
    if source.startswith("src/engine/"):
        return header == "formats/registry.h"
    return layer_of(source) > layer_of(header)


def wrong_includes(objects: list[str]) -> Iterator[str]:
    for built in objects:
        needs = Path(built).with_suffix(".d").read_text()
        for header in sorted(set(re.findall(r"(?<![\w/])(?:src|formats)/\S+\.h\b", needs))):
            if not may_include(source_of(built), header):
                yield f"{source_of(built)} includes {header}"


def names_in_engine() -> Iterator[str]:
    formats = "".join(path.read_text() for path in Path("formats").rglob("*.c"))
    names = re.findall(r'const ckpt_format ckpt_format_\w+ = \{\s+\.name = ("[^"]+")', formats)
    for path in sorted(Path("src/engine").rglob("*.[ch]")):
        text = path.read_text()
        yield from (f"{path} names the format {name}" for name in names if name in text)


def main(objects: list[str]) -> int:
    calls = find_calls(objects)
    faults = [*upward_calls(calls), *large_circles(calls)]
    faults += [*wrong_includes(objects), *names_in_engine()]
    print(*faults, sep="\n", end="\n" if faults else "")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
