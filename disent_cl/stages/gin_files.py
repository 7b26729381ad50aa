"""Reads gin files into memory, so that editing them changes no work that is already planned."""

import dataclasses
import functools
import io
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gin
from gin import config_parser

from disent_cl.errors import ConfigError
from disent_cl.stages import gin_errors


class Text(NamedTuple):
    path: str | None  # None for --gin_bindings.
    content: str

    def open(self) -> io.StringIO:
        file = io.StringIO(self.content)
        file.name = self.path  # gin's messages take it from here.
        return file


@dataclass(frozen=True)
class Config:
    """Files, and then bindings. `texts` has the files and all that they include, by name."""

    files: tuple[str, ...]
    bindings: tuple[str, ...]
    texts: dict[str, Text]

    def with_bindings(self, *bindings: str) -> "Config":
        return dataclasses.replace(self, bindings=(*self.bindings, *bindings))

    def after(self, first: "Config") -> "Config":
        files, bindings = (*first.files, *self.files), (*first.bindings, *self.bindings)
        return Config(files, bindings, first.texts | self.texts)

    def outlines(self) -> list["Outline"]:
        return [outline(text) for text in (*self.texts.values(), _as_text(self.bindings))]


@dataclass
class Outline(config_parser.ParserDelegate):
    """What a text needs before gin can bind it."""

    includes: list[config_parser.IncludeStatement] = field(default_factory=list)
    imports: list[config_parser.ImportStatement] = field(default_factory=list)
    selectors: set[str] = field(default_factory=set)

    def configurable_reference(self, scoped_name: str, evaluate: bool) -> None:
        self.selectors.add(scoped_name.rpartition("/")[2])

    def macro(self, name: str) -> None:
        pass


@functools.lru_cache(maxsize=256)
def outline(text: Text) -> Outline:
    found = Outline()
    for statement in config_parser.ConfigParser(text.open(), found):
        if isinstance(statement, config_parser.IncludeStatement):
            found.includes.append(statement)
        elif isinstance(statement, config_parser.ImportStatement):
            found.imports.append(statement)
        else:
            found.selectors.add(statement.selector)
    return found


class Reader:
    """Reads each file once, so all the configs that it gives agree on what the file holds."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, tuple[str, ...]], Text] = {}
        self._contents: dict[str, str] = {}

    def read(
        self, files: Sequence[Any], bindings: Sequence[str] = (), beside: Sequence[str] = ()
    ) -> Config:
        """After gin's search path, it looks in the folders of `files` and of `beside`."""
        names = tuple(map(os.fspath, files))
        folders = tuple(sorted({os.path.dirname(name) for name in (*names, *beside)}))
        texts: dict[str, Text] = {}

        def add(name: str, where: str = "", within: tuple[str, ...] = ()) -> None:
            if name in within:
                raise ConfigError(
                    f"{where}{name} includes itself. If you meant the installed file of that "
                    "name, rename yours."
                )
            if name not in texts:
                texts[name] = self._find(name, folders, where)
                add_includes(texts[name], (*within, name))

        def add_includes(text: Text, within: tuple[str, ...] = ()) -> None:
            for include in outline(text).includes:
                add(include.filename, gin_errors.place(include.location), within)

        with gin_errors.explained():
            for name in names:
                add(name)
            add_includes(_as_text(bindings))
        return Config(names, tuple(bindings), texts)

    def _find(self, name: str, folders: tuple[str, ...], where: str) -> Text:
        if (name, folders) not in self._found:
            self._found[name, folders] = self._search(name, folders, where)
        return self._found[name, folders]

    def _search(self, name: str, folders: tuple[str, ...], where: str) -> Text:
        for folder in (*gin.config._LOCATION_PREFIXES, *folders):
            path = os.path.join(folder, name)
            for open_file, exists in gin.config._FILE_READERS:
                if path not in self._contents and exists(path):
                    self._contents[path] = _content(open_file, path)
            if path in self._contents:
                return Text(path, self._contents[path])
        raise ConfigError(f"{where}No gin file {name} is here or installed. Check the path.")


def _content(open_file: Any, path: str) -> str:
    try:
        with open_file(path) as file:
            content = file.read()
        return content.decode() if isinstance(content, bytes) else content
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _as_text(bindings: Sequence[str]) -> Text:
    return Text(None, "\n".join(bindings))
