"""People's words in a forge's Markdown, so that a reader sees each of them as it was written.

Lists, headings, quotes, code, bold text and links work as usual. A word that a forge would take for other markup, such
as `<Button>` or `__init__.py`, is set as code: a backslash would not stop what forges do after Markdown.
"""

import re
import textwrap
from collections.abc import Iterator

_FENCE = re.compile(r"(?P<indent>[ \t]*)(?P<fence>`{3,}|~{3,})[ \t]*(?P<language>[\w+#.-]*)[ \t]*")
_LIST_ITEM = re.compile(r"[ \t]*(?:[-+*]|\d{1,9}[.)])[ \t]")
_MARKERS = re.compile(r"(?:[ \t]*(?:[-+*>]|\d{1,9}[.)])[ \t]+){0,8}[ \t]*")
_MEANT = re.compile(
    r"(?<![`\\])(?P<ticks>`{1,2}+)[^`\n]{1,500}+(?P=ticks)(?!`)"
    r"|(?<!\S)\*\*\w[\w ,.:'-]{0,200}+(?<! )\*\*(?=[.,:;]?(?:\s|$))"
    r"|(?<!\S)\[\w[\w ,.#'-]{0,200}+\]\(https?://[^\s()<>\\`]{1,500}+\)"
)
_WORD = re.compile(r"(?<!\S)(?P<opening>[(\"']*+)(?P<word>\S+?)(?P<closing>[.,;:!?\"']{0,3})(?!\S)")
_MARKUP = re.compile(
    r"<[A-Za-z/!?]|<[^<]*@|&#?\w+;|\\(?:[^\w]|_|$)|[*`]|(?<![^\W_])_|_(?![^\W_])|~~|\][(\[:]|\[[\[^!+-]|!\[|\{[+-]"
    r"|:(?:[a-z][\w+-]*|[+-]1|100):"
)
_PLAIN_URL = re.compile(r"https?://[^\s<>`\\*]+")
_PUNCTUATION = re.compile(r"[\\`*_<>&\[\]~$]")
# Lines that GitLab runs as commands, or that Zuul reads as dependencies.
_ACTIVE_LINE = re.compile(r"^(?P<before>[ \t]*)(?=/\w)|^(?P<word>depends)(?=-on:)", re.IGNORECASE)
_OWN_MARKER = re.compile(r"(?<=<!-- )(?=/?poly:)")


def as_written(text: str) -> str:
    """Whatever it opens, it closes. It cannot end one of poly's blocks, run a command or add a dependency."""
    paired = "".join(sign for sign in "~$" if text.count(sign) > 1)
    return _OWN_MARKER.sub("\N{WORD JOINER}", "\n".join(_lines(text.split("\n"), paired)))


def as_phrase(text: str) -> str:
    """For a part of a line, such as a list's item."""
    return re.sub(r"^(\d*)(?=[#>+-]|(?<=\d)[.)] |\[.\])", r"\1\\", as_written(f"a {text}")[2:])


def closed(markdown: str) -> str:
    """With an end to the code block or comment that it leaves open, which would swallow whatever follows."""
    ending = ""
    for line in markdown.splitlines():
        if ending == "-->" or (not ending and re.match(" {0,3}<!--", line)):
            ending = "" if "-->" in line else "-->"
        elif ending:
            ending = "" if _closes(line, ending) else ending
        elif opening := re.match(r" ?(`{3,}(?!.*`)|~{3,})", line):
            ending = opening[1]
    return f"{markdown.rstrip()}\n{ending}" if ending else markdown


def _lines(lines: list[str], paired: str) -> Iterator[str]:
    position, is_in_list, may_be_code = 0, False, True
    while position < len(lines):
        line, position = lines[position], position + 1
        if opening := _FENCE.fullmatch(line):
            end = next((n for n in range(position, len(lines)) if _closes(lines[n], opening["fence"])), len(lines))
            yield from _fenced(lines[position:end], opening["language"])
            position, is_in_list, may_be_code = end + 1, False, True
        elif not line.strip() or (may_be_code and not is_in_list and line.startswith(("    ", "\t"))):
            yield line
            may_be_code = True
        else:
            yield _prose(line, paired)
            is_in_list = bool(_LIST_ITEM.match(line)) or (is_in_list and (line[0].isspace() or not may_be_code))
            may_be_code = False


def _closes(line: str, fence: str) -> bool:
    return line.strip().startswith(fence) and not line.strip().strip(fence[0])


def _fenced(lines: list[str], language: str) -> list[str]:
    """One space in, which is not shown: no line then starts with a command, and no list can cut the block short."""
    code = textwrap.dedent("\n".join(lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return [f" {line}" for line in (fence + language, *code.split("\n"), fence)]


def _prose(line: str, paired: str) -> str:
    markers = _MARKERS.match(line)
    position = markers.end() if markers else 0
    pieces = [line[:position], "\\" if line.startswith(">", position) and line[position:].strip("> ") else ""]
    if pieces[-1]:
        pieces.append(">")
        position += 1
    for meant in _MEANT.finditer(line, position):
        pieces += [_words(line, position, meant.start(), paired), meant[0]]
        position = meant.end()
    return _ACTIVE_LINE.sub(r"\g<before>\g<word>\\", "".join((*pieces, _words(line, position, len(line), paired))))


def _words(line: str, start: int, end: int, paired: str) -> str:
    def shown(found: re.Match[str]) -> str:
        opening, word, closing = found.group("opening", "word", "closing")
        is_markup = _MARKUP.search(found[0]) or any(sign in word for sign in paired)
        if not is_markup or word == found[0] == "*":
            return found[0]
        touches_code = (found.start() == 0 and line[:start].endswith("`")) or start + found.end() == end < len(line)
        if "`" in word or touches_code:
            return _PUNCTUATION.sub(r"\\\g<0>", found[0])
        if _PLAIN_URL.fullmatch(word) and not opening:
            return f"<{word}>{closing}"
        if word.endswith(")") and opening.endswith("(") and "(" not in word:
            word, closing = word[:-1], f"){closing}"
        elif closing and not _MARKUP.search(word):  # As in `&amp;`.
            word, closing = word + closing, ""
        return f"{opening}`{word}`{closing}"

    return _WORD.sub(shown, line[start:end])
