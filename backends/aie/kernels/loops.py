"""Turns the trip-count promises in preprocessed AI Engine code into checks, and drops the other loop hints.

A promise is a pragma, an attribute or a keyword, behind any macros. The check goes into the loop's condition, which
alone knows whether the loop ran to its end or was left early.
"""

import re
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(
    r"""^[ \t]*\#.*|R"([^ (]*)\((?s:.*?)\)\1"|"(?:\\.|[^"\\\n])*"|\d[\w.']*|'(?:\\.|[^'\\\n])*'|\w+|::|\S""", re.M
)
_LINE_MARKER = re.compile(r'^# (\d+) (".*")$', re.M)
_LOOP_PRAGMA = re.compile(r"\s*#\s*pragma\s+(?:clang\s+loop|(?:GCC\s+|no)?unroll|GCC\s+ivdep)")
# What chess_loop_range(min, max) expands to.
_RANGE = "sf_loop_range"
_BOUND = re.compile(r"\b(min|max)_(?:iteration|loop)_count\s*\(")
_DECLARATION = re.compile(r"\s*[\w:<>]+(?:[\s*&]+\w+)+\s*=(?!=)")
_NESTING = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


class _Token(NamedTuple):
    text: str
    start: int
    end: int


class _Bound(NamedTuple):
    #: "min" or "max".
    side: str
    expression: str
    position: int


def with_checked_loops(code: str) -> str:
    """Every line keeps its number."""
    return _Rewrite(code).result()


def _tokens(code: str) -> list[_Token]:
    return [_Token(found[0], *found.span()) for found in _TOKEN.finditer(code)]


def _closing(tokens: list[_Token], opening: int) -> int:
    """The index of the bracket that closes one. Raises `IndexError` if there is none."""
    depth, index = 1, opening
    while depth:
        index += 1
        depth += _NESTING.get(tokens[index].text, 0)
    return index


def _separators(tokens: list[_Token], opening: int, separator: str) -> Iterator[int]:
    """The indices of a token within a pair of brackets, but not within inner ones."""
    index, end = opening + 1, _closing(tokens, opening)
    while index < end:
        if tokens[index].text == separator:
            yield index
        index = (_closing(tokens, index) if _NESTING.get(tokens[index].text) == 1 else index) + 1


def _while_of_do(tokens: list[_Token], keyword: int) -> int:
    """Within one statement, a `while` that follows a whole statement can only be the end of a `do`."""
    open_loops, index = 1, keyword
    while open_loops:
        index = (_closing(tokens, index) if _NESTING.get(tokens[index].text) == 1 else index) + 1
        if tokens[index].text == "do":
            open_loops += 1
        elif tokens[index].text == "while" and tokens[index - 1].text in (";", "}"):
            open_loops -= 1
    return index


def _bounds_in(hint: str, position: int) -> Iterator[_Bound]:
    for found in _BOUND.finditer(hint):
        rest = hint[found.end() - 1 :]
        tokens = _tokens(rest)
        yield _Bound(found[1], rest[1 : tokens[_closing(tokens, 0)].start], position)


class _Rewrite:
    def __init__(self, code: str) -> None:
        self._code = code
        self._markers = list(_LINE_MARKER.finditer(code))
        #: (start, end, the text in place of that)
        self._edits: list[tuple[int, int, str]] = []
        self._tokens = [
            token
            for token in _tokens(code)
            if not token.text.lstrip().startswith("#") or _LOOP_PRAGMA.match(token.text)
        ]

    def result(self) -> str:
        index, bounds = 0, list[_Bound]()
        try:
            while index < len(self._tokens):
                if (after := self._take_hint(index, bounds)) == index:
                    if self._tokens[index].text in ("for", "while", "do"):
                        after = self._take_loop(index, bounds)
                    bounds = []
                index = max(after, index + 1)
        except IndexError:
            # Brackets do not match, which the compiler will put into better words.
            return self._code
        pieces, done = [], 0
        for start, end, text in sorted(self._edits, key=lambda edit: edit[:2]):
            pieces += [self._code[done:start], text]
            done = end
        return "".join(pieces) + self._code[done:]

    def _take_hint(self, index: int, bounds: list[_Bound]) -> int:
        """If a hint starts at `index`, erases it and adds what it promises to `bounds`. Returns where to go on."""
        tokens, first = self._tokens, self._tokens[index]
        if _LOOP_PRAGMA.match(first.text):
            last = index
        elif first.text == _RANGE and tokens[index + 1].text == "(":
            last = _closing(tokens, index + 1)
            commas = [index + 1, *_separators(tokens, index + 1, ","), last]
            for side, left, right in zip(("min", "max"), commas, commas[1:], strict=False):
                if right > left + 1:
                    bounds.append(_Bound(side, self._between(left, right), first.start))
        elif first.text == "[" == tokens[index + 1].text and "chess" in (
            tokens[index + 2].text,
            tokens[index + 3].text,
        ):
            last = _closing(tokens, index)
        else:
            return index
        bounds += _bounds_in(self._between(index - 1, last + 1), first.start)
        self._edits += [(token.start, token.end, "") for token in tokens[index : last + 1]]
        return last + 1

    def _take_loop(self, keyword: int, bounds: list[_Bound]) -> int:
        """Adds the check, if `bounds` or a hint between head and body promises anything. Returns where to go on."""
        tokens = self._tokens
        body = keyword + 1 if tokens[keyword].text == "do" else _closing(tokens, keyword + 1) + 1
        # In this place a pragma or an attribute is about the body, which may be a loop itself.
        while tokens[body].text == _RANGE and (after := self._take_hint(body, bounds)) > body:
            body = after
        counter = f"sf_trips_{keyword}"
        if bounds and self._count_trips(keyword, body, counter):
            promises = {bound.side: f"{{({bound.expression}), {self._place(bound.position)}}}" for bound in bounds}
            arguments = f"{promises.get('min', '{}')}, {promises.get('max', '{}')}, {int(tokens[keyword].text == 'do')}"
            start = tokens[keyword].start
            self._edits.append((start, start, f"if (::sf_aie::Trips {counter}({arguments}); false) {{}} else "))
        return body

    def _count_trips(self, keyword: int, body: int, counter: str) -> bool:
        """Passes the loop's condition or range through `counter`. False if it has neither."""
        tokens, opening = self._tokens, keyword + 1
        if tokens[keyword].text == "do":
            opening = _while_of_do(tokens, keyword) + 1
        left, right = opening, _closing(tokens, opening)
        if tokens[keyword].text == "for":
            semicolons = list(_separators(tokens, opening, ";"))
            if len(semicolons) < 2:
                colon = next(_separators(tokens, opening, ":"), None)
                if colon is None:
                    return False
                holder = "::sf_aie::List" if tokens[colon + 1].text == "{" else ""
                return self._wrap(colon, right, f" {counter}.over({holder}", ")")
            left, right = semicolons[:2]
        if _DECLARATION.match(self._between(left, right)):
            equals = next(index for index in range(left, right) if tokens[index].text == "=")
            return self._wrap(equals, right, f" {counter}.tested(", ")")
        return self._wrap(left, right, f"{counter}.again(bool((", ")))" if right > left + 1 else "true)))")

    def _wrap(self, left: int, right: int, before: str, after: str) -> bool:
        start, end = self._tokens[left].end, self._tokens[right].start
        self._edits += [(start, start, before), (end, end, after)]
        return True

    def _between(self, left: int, right: int) -> str:
        """The code between two tokens, on one line."""
        tokens = self._tokens[left + 1 : right]
        return _LINE_MARKER.sub("", self._code[tokens[0].start : tokens[-1].end]).replace("\n", " ") if tokens else ""

    def _place(self, position: int) -> str:
        """The file and the line, as C++ arguments."""
        marker = self._markers[bisect(self._markers, position, key=lambda marker: marker.start()) - 1]
        line = int(marker[1]) + self._code.count("\n", marker.end(), position) - 1
        return f"{marker[2]}, {line}"
