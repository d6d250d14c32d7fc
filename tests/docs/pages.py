"""Takes the code out of the documentation's pages."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.DOTALL | re.MULTILINE)


def scripts(page):
    """The Python blocks whose first line is `# NAME.py`, by that name."""
    named = ((re.match(r"# (\w+\.py)\b", block), block) for block in blocks(page, "python"))
    return {name[1]: block for name, block in named if name}


def porting_stages():
    """The porting page's file as a reader has it at the start, and after each step."""
    stages = [scripts("docs/porting.md")["coins.py"]]
    for diff in blocks("docs/porting.md", "diff"):
        stages.append(patched(stages[-1], diff))
    return stages


def patched(source, diff):
    source = "\n" + source
    for hunk in diff.split("@@\n"):
        old, new = _side(hunk, without="+"), _side(hunk, without="-")
        assert source.count(old) == 1, f"a reader could not tell where this goes:\n{hunk}"
        source = source.replace(old, new)
    return source[1:]


def _side(hunk, without):
    return "".join(f"\n{line[1:]}" for line in hunk.splitlines() if not line.startswith(without)) + "\n"
