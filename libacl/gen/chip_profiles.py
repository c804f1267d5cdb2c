"""Reads libacl/chips/profiles/, and writes the table that settings/soc.h declares."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from spec_arguments import DTYPES

PROFILES = Path(__file__).resolve().parent.parent / "chips" / "profiles"
CHIPS = ("910B", "910_93", "910A", "310P", "310B", "950")
NUMBERS = ("memory_mib", "cube_cores", "vector_cores", "l2_mib")
NAME_COLUMNS = ("soc", "chip", "typed", "evidence")
FACT_COLUMNS = ("socs", "fact", "value", "toolkit", "evidence", "note")


@dataclass
class Profile:
    soc: str
    chip: str
    typed: list[str]
    facts: dict[str, int | str] = field(default_factory=dict)  # those that are known
    lacks: list[str] = field(default_factory=list)

    def described(self) -> dict[str, object]:
        facts = {name: self.facts.get(name) for name in (*NUMBERS, "overflow")}
        return {"chip": self.chip, **facts, "lacks": self.lacks}


def _rows(path: Path, columns: tuple[str, ...]) -> Iterator[tuple[str, list[str]]]:
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        cells = line.split("\t")
        if line and not line.startswith("#") and tuple(cells) != columns:
            if len(cells) != len(columns) or not all(cells):
                raise SystemExit(f"{path}:{number}: fill these cells: {', '.join(columns)}")
            if cells[columns.index("evidence")] == "-":
                raise SystemExit(f"{path}:{number}: it has no evidence; leave the row out")
            yield f"{path}:{number}", cells


def _learn(profile: Profile, fact: str, value: str, place: str) -> None:
    if fact in profile.facts:
        raise SystemExit(f"{place}: an earlier row gives {profile.soc}'s {fact}; keep one")
    if fact in NUMBERS and value.isdigit() and int(value) > 0:
        profile.facts[fact] = int(value)
    elif fact == "overflow" and value in ("infinity", "flag"):
        profile.facts[fact] = value
    elif fact == "lacks" and set(value.split()) <= DTYPES.keys():
        profile.lacks += [name for name in value.split() if name not in profile.lacks]
    else:
        raise SystemExit(
            f"{place}: {fact} is {value!r}; give a number above 0 for one of {', '.join(NUMBERS)}, "
            "infinity or flag for overflow, or element types for lacks"
        )


def load_profiles(folder: Path = PROFILES) -> list[Profile]:
    profiles = []
    for place, (soc, chip, typed, _) in _rows(folder / "names.tsv", NAME_COLUMNS):
        if chip not in CHIPS:
            raise SystemExit(f"{place}: chip is {chip!r}; give one of {' '.join(CHIPS)}")
        profiles.append(Profile(soc, chip, typed.split(", ") if typed != "-" else []))
    for place, (socs, fact, value, *_) in _rows(folder / "facts.tsv", FACT_COLUMNS):
        for word in socs.split():
            named = [profile for profile in profiles if word in (profile.soc, profile.chip)]
            if not named:
                raise SystemExit(f"{place}: {word} is not in names.tsv; add it there")
            for profile in named:
                _learn(profile, fact, value, place)
    return profiles


def lacked_types(folder: Path = PROFILES) -> Iterator[tuple[str, dict[str, str]]]:
    """The rows that say so, each with its place."""
    for place, cells in _rows(folder / "facts.tsv", FACT_COLUMNS):
        if cells[1] == "lacks":
            yield place, dict(zip(FACT_COLUMNS, cells, strict=True))


def _key(name: str) -> str:
    """As soc_find compares names."""
    return re.sub("[^a-z0-9]", "", name.lower()).removeprefix("ascend")


def _initialiser(profile: Profile) -> str:
    number = {name: profile.facts.get(name, 0) for name in NUMBERS}
    fields = {
        "name": json.dumps(profile.soc),
        "chip": f"CHIP_{profile.chip}",
        "chip_name": json.dumps(profile.chip),
        "memory": f"INT64_C({number['memory_mib']}) << 20",
        "cube_cores": number["cube_cores"],
        "vector_cores": number["vector_cores"],
        "l2_bytes": f"INT64_C({number['l2_mib']}) << 20",
        "has_overflow_flag": int(profile.facts.get("overflow") == "flag"),
        "json": json.dumps(json.dumps(profile.described())),
    }
    return "{" + ", ".join(f".{name} = {value}" for name, value in fields.items()) + "}"


def soc_table(profiles: list[Profile]) -> str:
    keys = {_key(profile.soc): index for index, profile in enumerate(profiles)}
    keys |= {_key(word): i for i, profile in enumerate(profiles) for word in profile.typed}
    # Each by a spelling that chooses it.
    shown = [
        p.soc.removeprefix("Ascend") if keys[_key(p.soc)] == i else p.typed[0]
        for i, p in enumerate(profiles)
    ]
    known = f"a chip ({', '.join(CHIPS)}), or a variant ({' '.join(shown)})"
    lines = [
        '#include "settings/soc.h"',
        "static const Soc socs[] = {",
        *(f"    {_initialiser(profile)}," for profile in profiles),
        "};",
        "const SocSpelling soc_spellings[] = {",
        *(f'    {{"{key}", &socs[{index}]}},' for key, index in keys.items()),
        "    {NULL, NULL},",
        "};",
        f"const char known_socs[] = {json.dumps(known)};",
    ]
    return "\n".join(lines) + "\n"
