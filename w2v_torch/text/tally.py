"""What a run read, and what it left out."""

import logging
from dataclasses import dataclass

log = logging.getLogger(__name__)


@dataclass
class Tally:
    rows: int = 0
    rows_dropped: int = 0
    tokens: int = 0
    tokens_dropped: int = 0

    def report(self, reason: str, aloud: bool = True) -> None:
        """`aloud` makes dropped rows a warning, which Python callers see too."""
        why = f" ({reason})" if self.rows_dropped else ""
        message = (
            f"read {self.rows:,} rows and {self.tokens:,} tokens; "
            f"dropped {self.rows_dropped:,} empty or incomplete rows{why} "
            f"and {self.tokens_dropped:,} rare or overlong tokens"
        )
        log.log(logging.WARNING if self.rows_dropped and aloud else logging.INFO, message)
