"""The readers' notes on a corpus. They are kept for each file, and the user is shown the first of them."""

from collections import Counter, defaultdict

from ...wording import counted, storable
from ..text.decoding import Note
from .documents import WARNING

MAX_NOTES = 20
# A note that differs only in the file's name is shown this often.
_ALIKE = 3


class Log:
    def __init__(self) -> None:
        self.files: dict[str, list[str]] = defaultdict(list)
        self.warnings: list[str] = []
        self._alike, self._shown, self._hidden = Counter[str](), Counter[bool](), Counter[bool]()

    def tell(self, note: Note, file: str, message: str) -> None:
        """`file` is empty for a remark on the whole corpus."""
        message, warns, bare = storable(message), message.startswith(WARNING), file.rpartition("/")[2]
        self._alike[kind := message.replace(bare, "")] += 1
        if file not in message:  # a reader knows its file by the bare name, which others may have too
            message = message.replace(bare, file, 1)
        if len(self.files[file]) < MAX_NOTES or warns:
            self.files[file].append(message)
        if self._shown[warns] < MAX_NOTES and (warns or self._alike[kind] <= _ALIKE):
            self._shown[warns] += 1
            note(message)
            self.warnings += [message] * warns
        else:
            self._hidden[warns] += 1

    def close(self, note: Note) -> None:
        for warns, count in self._hidden.items():
            more = f"{WARNING} {counted(count, 'more warning')}" if warns else counted(count, "more note")
            note(message := f"{more} on the corpus cannot be shown here. The table `files` has each file's.")
            self.warnings += [message] * warns
