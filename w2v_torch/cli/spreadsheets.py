"""Users' text in a table that a spreadsheet may open."""

import re
from typing import Any

from w2v_torch.errors import printable


def for_spreadsheet(value: Any) -> str:
    """Text that a spreadsheet will neither run as a formula nor read as an open quote."""
    text = printable(value)
    is_signed = text.startswith(("+", "-")) and not re.fullmatch(r".(\d*\.?\d*)", text)
    return f"'{text}" if is_signed or text.startswith(("=", "@", '"')) else text
