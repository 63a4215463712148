"""The scripts of ckptcheck-recipes(7), so that tests run what users read."""

import re
from pathlib import Path

TEXT = (Path(__file__).parents[2] / "man/ckptcheck-recipes.7").read_text()
ESCAPES = {"\\-": "-", "\\(aq": "'", "\\e": "\\"}


def script(heading, index=0):
    section = TEXT.split(f"\n.SH {heading}\n")[1].split("\n.SH ")[0]
    source = re.findall(r"^\.EX\n(.*?)^\.EE", section, re.M | re.S)[index]
    return re.sub("|".join(map(re.escape, ESCAPES)), lambda found: ESCAPES[found[0]], source)
