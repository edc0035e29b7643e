"""Rewords the library's errors and notes for the page, whose reader has no command line and no statistics."""

import re

# Each pattern with what stands in its place. A message that is not listed still loses its flags.
_REWORDED = {
    r"(does not occur (?:as a target )?in) .*?\.(?= That is| --unit| Similar|$)": r"\1 this corpus.",
    r"^.* has (no layer -?\d+\.|no lemmas\.)": r"This run has \1",
    r"That is a sample, whose --only-words did not list it, so the corpus may have it\.": (
        "Only a sample was read, which was drawn for other words, so the whole corpus may have it."
    ),
    r"meets --where (.*)\.$": r"meets the condition that the explorer was started with: \1.",
    r"was not among this run's --only-words": "is not one of the words that this run was made for",
    r"This run was made with --only-words": "This run was made for a list of words",
    r"Say how they are written, as in --date-format .*": "So they are not offered as a colour or a filter.",
    r"Stale, and not shown: .*?\. The corpus, or a result that they rest on, has changed\.": (
        "Some saved results are not shown, since the corpus or a result that they rest on has changed."
    ),
    r" Silhouette -?[\d.]+, against at most -?[\d.]+ for a single cloud\.": "",
    r"are unstable under resampling": "may be chance, since they change when other uses are drawn",
    r"follow segment \(they explain [^)]*\)": "follow whether a sentence was read first or second of a pair",
    r"follow position \(they explain [^)]*\)": "follow how far into the text the word stands",
    r", with another --out\.": ".",
    r" See the notes on it below\.": "",
    r" See docs/\S+\.md\.": "",
}
# What is quoted is the user's own text, or a whole command to copy. It is matched so as to be passed over.
_QUOTED = r"""`[^`]*`|“[^”]*”|(?<!\w)'[^']*'(?!\w)|"[^"]*\""""
_FLAG = re.compile(rf"{_QUOTED}|(?<![\w-])--(?P<name>[a-z][a-z-]+)")
_SENTENCE = re.compile(rf"(?:{_QUOTED}|.)+?(?:[.?]\s+|$)", re.DOTALL)


def for_the_page(message: str) -> str:
    """Return a message without flags and without the figures that only a statistician can read.

    The first sentence gives the cause, and a flag in it is called a setting. Any later sentence with a flag
    is advice for the command line, and is left out.
    """
    for pattern, plain in _REWORDED.items():
        message = re.sub(pattern, plain, message)
    cause, *others = _SENTENCE.findall(message) or [""]
    kept = [sentence for sentence in others if not any(flag["name"] for flag in _FLAG.finditer(sentence))]
    return "".join([_FLAG.sub(_as_setting, cause), *kept]).strip()


def _as_setting(match: re.Match[str]) -> str:
    if not match["name"]:
        return match[0]
    return f"{'the' if match.start() else 'The'} setting “{match['name'].replace('-', ' ')}”"
