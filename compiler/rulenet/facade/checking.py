from collections.abc import Iterable
from typing import TYPE_CHECKING

from rulenet.errors import RulenetError
from rulenet.facade.core import Core

if TYPE_CHECKING:
    from rulenet.checking import Report


class Checking(Core):
    def check(
        self,
        against: Core | None = None,
        *,
        allow: Iterable[str] = (),
        budget: float = 10,
        limit: int = 100,
    ) -> "Report":
        """Find gaps, conflicts and waste in the rules, or their differences from an older model.

        Each kind not in `allow` gets `budget` seconds, and lists up to `limit` findings.
        """
        from rulenet.checking import check

        if against is not None and not isinstance(against, Core):
            raise RulenetError("`against` takes a model", "open it with `rulenet.load`")
        return check(self.compiled, against.compiled if against else None, allow, budget, limit)
