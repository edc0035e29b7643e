"""Tells whether a quotation mark with a space before it closes a quotation or opens one.

Tokenised text sets every mark between spaces, and French sets its guillemets so. The same mark often does
both jobs, so the answer comes from its neighbours and from the quotations that are open.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

QUOTE_OR_BRACKET = re.compile(r"''|``|[\"'`“”„‘’‚«»‹›)\]}）」』】》]")

# What closes the quotation that a mark opens.
_PARTNERS = dict(zip("\"'`“„‘‚«»‹›", "\"''”“’‘»«›‹", strict=True)) | {"``": "''", "''": "''"}
_ONLY_OPEN = ("``", "`", "„", "‚")
_STRAIGHT = ('"', "'", "''")
_WORD_FOLLOWS = re.compile(r"[^\s\w\[]*+\w")
_CLITIC = re.compile(r"(?i)(?:s|d|m|t|re|ve|ll|em|\d\ds?)\b")
_PUNCTUATION_FOLLOWS = re.compile(r" ?(?:[,;:!?)\]]|\.(?! ?\.)|$)")
_SPEECH_TAG = re.compile(r" (?:he |she |I )?(?:said|says|asked|replied)\b")
# Characters on either side of a mark that are looked at.
_CONTEXT = 16


@dataclass(frozen=True)
class Quotations:
    """The state of a paragraph's quotations at some place in it.

    `awaited` has the marks that would close the open ones. `inward` says that guillemets point »so«.
    """

    awaited: frozenset[str] = frozenset()
    inward: bool = False

    def past(self, mark: str, before: str, after: str) -> tuple[bool, "Quotations"]:
        """Return whether a mark between these two texts closes something, and the state after it."""
        apostrophe = before[-1:].isalnum() and after[:1].isalnum()
        if mark in ("'", "’") and (apostrophe or _CLITIC.match(after)):
            return False, self
        if self._closes(mark, before, after):
            # „So” is closed by either mark.
            closed = {mark, "“"} if mark == "”" else {mark}
            return True, replace(self, awaited=self.awaited - closed)
        awaited = self.awaited | {_PARTNERS.get(mark, "")}
        return False, Quotations(awaited, mark == "»" or (self.inward and mark != "«"))

    def _closes(self, mark: str, before: str, after: str) -> bool:
        previous = before.rstrip()[-1:]
        if mark in _ONLY_OPEN or not previous:
            return False
        if mark not in _PARTNERS:
            return True
        if _WORD_FOLLOWS.match(after):
            return False
        if not before.endswith(" ") or _PUNCTUATION_FOLLOWS.match(after):
            return True
        if mark in _STRAIGHT:
            # These signs hold even where the opening mark is lost, as in an excerpt.
            if before.endswith((f" {mark} ", "( ", ": ")):
                return False
            if after.startswith(f" {mark} ") or (previous in ",!?" and _SPEECH_TAG.match(after)):
                return True
        if mark in self.awaited:
            return True
        if mark in ("»", "›"):
            return not self.inward and previous != ":"
        # A possessive, as in "the boys ' books".
        return mark == "'" and previous == "s"

    def through(self, text: str) -> Iterator[tuple[int, bool, "Quotations"]]:
        """Yield each mark's offset in a text, whether it closes something, and the state after it."""
        state = self
        for found in QUOTE_OR_BRACKET.finditer(text):
            start, end = found.span()
            before = text[max(0, start - _CONTEXT) : start]
            closes, state = state.past(found[0], before, text[end : end + _CONTEXT])
            yield start, closes, state

    def at(self, text: str, offset: int) -> "Quotations":
        """Return the state at an offset in a text that begins in this state."""
        states = [self, *(state for start, _, state in self.through(text) if start < offset)]
        return states[-1]

    def after(self, text: str) -> "Quotations":
        """Return the state at the end of a text that begins in this state."""
        return self.at(text, len(text))
