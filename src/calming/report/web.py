"""What the report and the notebooks share as web pages, which need no network."""

from base64 import b64encode
from pathlib import Path

ASSETS = Path(__file__).with_name("assets")


def stylesheet(*names: str, mathematics: bool = True) -> str:
    """Style sheets from assets/, with a font for MathML: many systems have none of their own."""
    rules = [(ASSETS / name).read_text("utf-8") for name in names]
    if mathematics:
        font = b64encode((ASSETS / "latinmodern-math.woff2").read_bytes()).decode()
        rules.append(
            f"@font-face {{ font-family: Maths; src: url(data:font/woff2;base64,{font}); }}"
        )
    return "\n".join(rules)
