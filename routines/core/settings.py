"""The home folder, and the settings and secrets that it holds."""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from routines.core.config import Config, problem_in_words
from routines.core.env_file import parse_env, salvage_env
from routines.core.errors import InputError
from routines.core.files import replace_text
from routines.core.providers import BUILT_IN, NO_MODEL, Provider, custom_row, is_program, split_model
from routines.core.redaction import Hider, may_be_a_passphrase, names_a_secret, places_in, secret_parts

INSIDE_RUN = "ROUTINES_RUN"
"""Set to the run's id in every child, so that commands which only a person may give are refused."""

# All that a child process inherits, beyond the names that its own `env` lists.
INHERITED = (
    "PATH HOME USER LOGNAME SHELL LANG LC_ALL LC_CTYPE TZ TMPDIR TERM SSL_CERT_FILE SSL_CERT_DIR "
    "XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME XDG_RUNTIME_DIR "
    "SYSTEMROOT COMSPEC PATHEXT TEMP TMP USERPROFILE APPDATA LOCALAPPDATA"
)
PROXY_NAMES = tuple(
    case(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for case in (str.upper, str.lower)
)
_SECRET_NAME = re.compile(
    r"KEY$|TOKEN$|SECRET|PASSWORD|PASSWD|_PASS$|_PWD?$|^ROUTINES_(NOTIFY_|DATABASE_URL)"
)
_NAMED_AS_KEY = re.compile(r"""key_env["']?\s*=\s*["']?([\w.-]+)""")
VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")


class Settings:
    """`config.toml` and `.env` as they were when first read. The real environment wins over `.env`."""

    def __init__(self, home: str | Path | None = None) -> None:
        if not (home := home or os.environ.get("ROUTINES_HOME")):
            import platformdirs

            home = platformdirs.user_data_path("routines", appauthor=False)
        self.home = Path(home).expanduser().absolute()
        self.config_file = self.home / "config.toml"
        self.env_file = self.home / ".env"
        self._stamp = self._files_stamp()

    def fresh(self) -> "Settings":
        """Return these settings, or new ones if either file has changed since."""
        return self if self._files_stamp() == self._stamp else Settings(self.home)

    def _files_stamp(self) -> list[tuple[int, int, int]]:
        found = [path.stat() for path in (self.config_file, self.env_file) if os.access(path, os.F_OK)]
        return [(stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in found]

    def make_home(self) -> None:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)

    @cached_property
    def config(self) -> Config:
        return self._parse(_read(self.config_file))

    def _parse(self, text: str) -> Config:
        try:
            return Config.model_validate(tomllib.loads(text))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{self.config_file}: {error}.") from None
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"]))
            raise InputError(f"{self.config_file}, {place}: {problem_in_words(first)}.") from None

    def set_config(self, path: Sequence[str], value: Any) -> None:
        """Change one value in `config.toml`, keeping its comments."""
        import tomlkit

        self._parse(text := _read(self.config_file))
        table: Any = (document := tomlkit.parse(text))
        for key in path[:-1]:
            table = table.setdefault(key, tomlkit.table())
        table[path[-1]] = value
        self._parse(changed := tomlkit.dumps(document))
        self.make_home()
        replace_text(self.config_file, changed)

    @cached_property
    def _dotenv(self) -> dict[str, str]:
        return parse_env(_read(self.env_file), self.env_file)

    def env(self, name: str) -> str | None:
        return os.environ.get(name) or self._dotenv.get(name)

    def in_env_file(self, name: str) -> bool:
        return name in self._dotenv

    def only_in_environment(self, name: str) -> bool:
        return os.environ.get(name, "") not in ("", self._dotenv.get(name))

    def env_names(self) -> set[str]:
        return {*os.environ, *self._dotenv}

    def misspellings(self, name: str) -> list[str]:
        """Return the variables whose names are nearly that of one which isn't there."""
        import difflib

        names = self.env_names()
        return [] if name in names else difflib.get_close_matches(name, names, cutoff=0.9)

    def set_env(self, name: str, value: str | None) -> None:
        """Keep a secret in `.env`, which only its owner can read; `None` removes it."""
        from dotenv import set_key, unset_key

        self.make_home()
        self.env_file.touch(mode=0o600)
        if value is not None:
            set_key(self.env_file, name, value, encoding="utf-8-sig" if self._has_bom() else "utf-8")
        elif name in self._dotenv:
            unset_key(self.env_file, name, encoding="utf-8-sig" if self._has_bom() else "utf-8")
        self.env_file.chmod(0o600)

    def _has_bom(self) -> bool:
        return self.env_file.read_bytes().startswith(b"\xef\xbb\xbf")

    def how_to_set(self, name: str) -> str:
        """Return the advice for a variable that isn't set."""
        return f"Add a line {name}=… to {self.env_file}"

    def expand(self, text: str) -> str:
        """Fill in each `${NAME}`. The result may hold a secret: never store or show it."""

        def value(found: re.Match[str]) -> str:
            if (known := self.env(found[1])) is None:
                raise InputError(f"{found[1]} is not set.", self.how_to_set(found[1]))
            return known

        return VARIABLE.sub(value, text)

    def child_env(self, run_id: str, names: Iterable[str] = ()) -> dict[str, str]:
        """Return a child's whole environment. It is built from a list, so no key leaks in by accident."""
        inherited = {name: os.environ[name] for name in INHERITED.split() if name in os.environ}
        listed = {name: value for name in names if (value := self.env(name)) is not None}
        return inherited | listed | {INSIDE_RUN: run_id}

    @property
    def proxies(self) -> dict[str, str]:
        """The proxy variables that are set, by their first word: `http`, `https`, `all` and `no`."""
        return {
            name.lower().removesuffix("_proxy"): variables[name]
            for variables in (self._dotenv, os.environ)
            for name in PROXY_NAMES
            if variables.get(name)
        }

    @cached_property
    def hider(self) -> Hider:
        """What hides the secrets. They are found even if either file is broken."""
        config, saved = read_what_can_be(self.config_file), salvage_env(read_what_can_be(self.env_file))
        keys, filled_in = set(_NAMED_AS_KEY.findall(config)), set(VARIABLE.findall(config))
        found = {value for name, value in saved.items() if "://" in value and "BASE_URL" not in name}
        places = [place for address in sorted(found) for place in places_in(address)]
        for name, value in (*saved.items(), *os.environ.items()):
            if (
                name in keys
                or _SECRET_NAME.search(name.upper())
                or (name in filled_in and may_be_a_passphrase(value))
            ):
                found.add(value.strip())
            found.update(secret_parts(value))
        with contextlib.suppress(InputError):
            for own in self.config.providers.values():
                written = [value for name, value in own.headers.items() if names_a_secret(name)]
                found.update(value.rpartition(" ")[2] for value in written if not VARIABLE.search(value))
                found.update(secret_parts(own.base_url))
        return Hider(found, places)

    @property
    def secrets(self) -> list[str]:
        """Each spelling of the values that are hidden wherever they stand, longest first."""
        return self.hider.forms

    def redact(self, text: str) -> str:
        return self.hider(text)

    @property
    def default_model(self) -> str | None:
        return self.env("ROUTINES_MODEL") or self.config.model

    def provider_of(self, model: str) -> Provider | None:
        """Return the provider whose API runs a model. An agent program has none, and nor has no model."""
        return None if model == NO_MODEL or is_program(model) else self.provider(split_model(model)[0])

    def provider(self, name: str) -> Provider:
        own = self.config.providers.get(name)
        headers = own.headers if own else {}
        if own and own.base_url:
            row = custom_row(name, own.api, own.base_url, own.like)
            return replace(
                row, api_key_env=own.api_key_env, billing=own.billing, small=own.small, headers=headers
            )
        if name in BUILT_IN:
            row = _built_in(name, self.env(f"{name.upper()}_BASE_URL"))
            return replace(row, headers=headers) if headers else row
        known = ", ".join(BUILT_IN | self.config.providers)
        raise InputError(
            f'"{name}" is not a provider. Write a model as provider/model, with one of: {known}.'
        )


@lru_cache(maxsize=32)
def _built_in(name: str, base_url: str | None) -> Provider:
    return replace(BUILT_IN[name], base_url=base_url or BUILT_IN[name].base_url)


def read_what_can_be(path: Path) -> str:
    """Return what can be read of a file, however it was saved."""
    try:
        data = path.read_bytes()
    except OSError:
        return ""
    return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace")


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}.") from None
