"""Which palm a file shows, from its path. Left and right hands are different identities."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from diffpalm.errors import InputError, require

COLUMN = "column:"  # naming=column:2 takes a list file's labels from its second column


class Label(NamedTuple):
    identity: str
    session: str | None = None


# A rule reads "<dataset folder>/<relative path>", and gives None for a path that it does not fit.
Rule = Callable[[str], Label | None]


def _unpadded(text: str) -> str:
    return str(int(text)) if text.isdecimal() else text


def _pattern_rule(pattern: str) -> Rule:
    """The group `session` is the session. All other groups together are the identity."""
    regex = re.compile(pattern, re.IGNORECASE)
    session, side = regex.groupindex.get("session"), regex.groupindex.get("side")
    order = sorted((index for index in range(1, regex.groups + 1) if index != session), key=lambda i: i == side)

    def rule(path: str) -> Label | None:
        if not (match := regex.search(path)):
            return None
        parts = [match[i].lower() if i == side else _unpadded(match[i]) for i in order if match[i]]
        when = _unpadded(match[session].lower()) if session and match[session] else None
        return Label("_".join(parts), when) if parts else None

    return rule


_SUFFIX = r"(?:[-_ ][^/]*)?\.\w+$"
_TONGJI = _pattern_rule(r"(?:session[-_ ]?(?P<session>\d)[^/]*)?/(\d+)(?:[-_ ]\D[^/]*)?\.\w+$")


def _tongji(path: str) -> Label | None:
    image = _TONGJI(path)
    return image and Label(str((int(image.identity) - 1) // 10 + 1), image.session)


_SESSION = re.compile(r"(?:^|[-_ ])(?:session|sess|day|visit)[-_ ]?(\d+)", re.IGNORECASE)


def session_of(path: str) -> str | None:
    """The session that a folder in the path names."""
    found = next(filter(None, map(_SESSION.search, path.split("/")[1:-1])), None)
    return found and _unpadded(found[1])


def _folders(path: str) -> Label | None:
    """A session in the path does not make another palm."""
    folders, session = path.split("/")[1:-1], session_of(path)
    named = [name for folder in folders if (name := _SESSION.sub("", folder).strip("-_ ") if session else folder)]
    identity = "/".join(named)
    return Label(identity, session) if identity else None


def _require_unrepeated(identities: Iterable[str]) -> None:
    """blue/p1 and red/p1 may be one palm or two, and only the user knows."""
    owners: dict[tuple[str, ...], str] = {}
    for identity in identities:
        parts = identity.split("/")
        key = (*[part for part in parts if not _SIDE.fullmatch(part)][-1:], *filter(_SIDE.fullmatch, parts))
        if (other := owners.setdefault(key, identity)) != identity:
            choice = "'naming=([^/]+)/[^/]+$' if the last folder names the palm, or 'naming=(.*)/' if all folders do"
            raise InputError(f"naming=folders cannot tell whether {other} and {identity} are one palm: set {choice}")


PUBLISHED: dict[str, Rule] = {
    "tongji": _tongji,
    "casia": _pattern_rule(r"/(\d+)_[mf]_(?P<side>[lr])_\d+" + _SUFFIX),
    "polyu": _pattern_rule(r"/polyu_(\d+)_(?P<session>[fs])_\d+" + _SUFFIX),
    "polyu_ms": _pattern_rule(r"(?:^|/)(?:blue|green|red|nir)[^/]*/(\d+)/(?P<session>\d)_\d+" + _SUFFIX),
    "iitd": _pattern_rule(r"(?:^|/)(?P<side>left|right)[^/]*/(\d+)_\d+" + _SUFFIX),
    "mpd": _pattern_rule(r"/(\d+)_(?P<session>\d)_[hm]_(?P<side>[lr])_\d+" + _SUFFIX),
    "xjtu_up": _pattern_rule(r"/(?P<side>[lr])_(\d+)/[^/]+$"),
}
RULES: dict[str, Rule] = {
    **PUBLISHED,
    "numbered": _pattern_rule(r"/(\d{1,7})_\d+(?:[-_ ]roi)?\.\w+$"),  # eight digits would be a date
    "folders": _folders,
    "single": lambda path: Label(path.partition("/")[2]),
}


def find_rule(naming: str) -> Rule:
    require(not naming.startswith(COLUMN), f"naming={naming} needs a list file, and not a folder")
    if naming in RULES:
        return RULES[naming]
    try:
        regex = re.compile(naming)
    except re.error as error:
        raise InputError(f"naming={naming} is not a valid regular expression: {error}") from error
    has_identity = regex.groups > ("session" in regex.groupindex)
    require(has_identity, f"naming must be auto, {', '.join(RULES)} or a regular expression with a group: {naming!r}")
    rule = _pattern_rule(naming)
    return lambda path: rule(path.partition("/")[2])


def apply_rule(naming: str, paths: Sequence[str]) -> list[Label]:
    rule = find_rule(naming)
    labels = []
    for path in paths:
        if (label := rule(path)) is None:
            raise InputError(f"{path} does not fit naming={naming}")
        labels.append(label)
    if naming == "folders":
        spellings: dict[str, str] = {}  # sessions are named on different days, as p01 and P1
        for row, (identity, session) in enumerate(labels):
            if session:
                labels[row] = Label(
                    spellings.setdefault(re.sub(r"(?<!\d)0+(?=\d)", "", identity.lower()), identity), session
                )
        _require_unrepeated(dict.fromkeys(label.identity for label in labels))
    return labels


def detect_rule(paths: Sequence[str]) -> str:
    """The one rule that explains these paths. If none does, or several disagree, say so."""
    fitting = [name for name in PUBLISHED if all(_recognises(name, path) for path in paths)]
    # Folders that these two rules ignore could be people or hands, unless they only name sessions or splits.
    folders = {folder for folder, _, _ in (path.rpartition("/") for path in paths)}
    one_place = (
        len({tuple(part for part in folder.split("/") if not _NOT_A_PALM.fullmatch(part)) for folder in folders}) == 1
    )
    if "tongji" in fitting and not one_place:
        fitting.remove("tongji")
    by_folder = _is_folder_per_palm(paths)
    if not fitting and (one_place or by_folder) and all(map(RULES["numbered"], paths)):
        fitting.append("numbered")
    if by_folder:
        fitting.append("folders")
    if not fitting:
        for name in PUBLISHED:
            strays = [path for path in paths if not _recognises(name, path)]
            if 0 < len(strays) < len(paths) / 2:
                raise InputError(f"{strays[0]} does not fit naming={name}, as the files around it do")
        raise InputError(
            f"cannot tell which palm {paths[0]} shows: set naming= to {', '.join(RULES)} or a regular expression"
        )
    groupings = {grouping(apply_rule(name, paths)) for name in fitting}
    require(len(groupings) == 1, f"{paths[0]} is ambiguous: set naming={' or naming='.join(fitting)}")
    return fitting[0]


def _recognises(name: str, path: str) -> bool:
    label = RULES[name](path)
    # A bare number could be anyone's file name. Only the session folder marks it as Tongji's.
    return label is not None and (name != "tongji" or label.session is not None)


def grouping(labels: Sequence[Label]) -> tuple[int, ...]:
    """It is equal for labels that differ only in their names."""
    seen: dict[str, int] = {}
    return tuple(seen.setdefault(label.identity, len(seen)) for label in labels)


_SIDE = re.compile(r"(?<![a-z])(?:(l)(?:eft|h)?|(r)(?:ight|h)?)(?:[-_ ]?(?:hand|palm))?(?![a-z])", re.IGNORECASE)
_NOT_A_PALM = re.compile(
    r"(session|sess|day|visit)[-_ ]?\d+.*|train\w*|test\w*|val|validation|gallery|probe|images?|rois?", re.IGNORECASE
)


def _is_folder_per_palm(paths: Sequence[str]) -> bool:
    """True for <palm>/<image> and <person>/<side>/<image>, also below sessions; false if a folder holds both hands."""
    sides: dict[tuple[str, ...], set[int | None]] = defaultdict(set)
    for path in paths:
        _, *folders, name = path.split("/")
        folders = folders[bool(folders and _SESSION.fullmatch(folders[0])) :]
        sides[tuple(folders)].update(match.lastindex for match in _SIDE.finditer(name))
    if any(not folders or len(seen) > 1 for folders, seen in sides.items()):
        return False
    if any(_NOT_A_PALM.fullmatch(top) or _SIDE.fullmatch(top) for top, *_ in sides):
        return False
    if all(len(folders) == 1 for folders in sides):
        return True
    people = {folders[0] for folders in sides}
    return len(people) > 1 and all(len(folders) == 2 and _SIDE.fullmatch(folders[1]) for folders in sides)
