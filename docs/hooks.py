"""Build the gallery by running its scripts, and typeset mathematics as MathML."""

import html
import io
import re
import runpy
from contextlib import chdir, redirect_stdout
from pathlib import Path

import matplotlib
from latex2mathml.converter import convert
from mkdocs.structure.files import File

ROOT = Path(__file__).parent.parent
_FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.S)


def _example(script: Path) -> tuple[str, bytes]:
    """The script's section of the page, and its figure."""
    with chdir(ROOT), redirect_stdout(io.StringIO()) as printed:
        names = runpy.run_path(str(script))
    names["figure"].savefig(picture := io.BytesIO(), format="png", dpi=110)
    title, text = names["__doc__"].split("\n\n", 1)
    code = script.read_text("utf-8").split('"""', 2)[2].strip()
    parts = f"## {title}", text, f"![{title}](images/{script.stem}.png)"
    blocks = f"```python\n{code}\n```", f"```text\n{printed.getvalue()}```"
    return "\n\n".join([*parts, *blocks]), picture.getvalue()


def on_files(files, config):
    matplotlib.use("Agg")
    page = files.get_file_from_path("gallery.md")
    sections = [page.content_string]
    scripts = (ROOT / "examples" / "gallery").glob("*.py")
    for script in sorted(scripts, key=lambda script: int(script.stem.split("_")[0])):
        section, picture = _example(script)
        sections.append(section)
        files.append(File.generated(config, f"images/{script.stem}.png", content=picture))
    page.content_string = "\n\n".join(sections)
    return files


def on_page_content(content, **_):
    def typeset(match: re.Match) -> str:
        return convert(html.unescape(match[2]), display="block" if match[1] == "div" else "inline")

    return _FORMULA.sub(typeset, content)
