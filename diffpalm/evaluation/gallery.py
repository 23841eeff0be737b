"""Enrolled palms in memory: listing the pictures, adding them and removing them."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from diffpalm.artifacts.files import digest_files
from diffpalm.artifacts.models import Stored
from diffpalm.data.config import DataKeys
from diffpalm.data.datasets import open_palms
from diffpalm.data.folders import EXTENSIONS, was_mirrored
from diffpalm.errors import require
from diffpalm.evaluation.config import VerifyConfig
from diffpalm.evaluation.enrolment import Described, Rejection, describe_pictures
from diffpalm.evaluation.reading import Picture
from diffpalm.recognition.recogniser import Recogniser


class Entry(NamedTuple):
    name: str
    identity: str
    digest: str = ""  # of the picture, by which it is never added twice


class Listing(NamedTuple):
    """Pictures that have not been read yet."""

    pictures: Sequence[Picture]
    entries: Sequence[Entry]
    is_search: bool = True  # and not one comparison
    mirror: bool | None = None  # how extract_roi cut them, if it did
    identity: str | None = None  # of them all, as the user typed it


@dataclass(frozen=True, repr=False)
class Enrolled:
    """It holds biometric templates."""

    recogniser: Stored[Recogniser]
    recogniser_name: str
    mirror: bool = False  # photos of right hands are mirrored
    entries: Sequence[Entry] = ()
    palms: Described = field(default_factory=lambda: Described({}, None, None))
    cosine_only: bool = False
    is_search: bool = True

    def __len__(self) -> int:
        return len(self.entries)

    def fitted(self, config: VerifyConfig) -> VerifyConfig:
        """`config`, with what this gallery settles."""
        cause = f"this gallery was made with mirror={str(self.mirror).lower()}"
        require(config.mirror in (None, self.mirror), f"{cause}: leave mirror= out")
        cause = "this gallery holds only embeddings, so it cannot serve matcher=registered"
        require(not (self.cosine_only and config.matcher == "registered"), cause)
        matcher = "cosine" if self.cosine_only else config.matcher
        return replace(config, mirror=self.mirror, matcher=matcher, recogniser=self.recogniser_name)

    def named(self, typed: str) -> str:
        """The palm that a typed name means. Naming rules read the folder 0261 as 261."""
        known = {entry.identity for entry in self.entries}
        alike = [name for name in known if typed.isdecimal() and name.isdecimal() and int(name) == int(typed)]
        return alike[0] if len(alike) == 1 else typed

    def without(self, typed: Collection[str]) -> "Enrolled":
        identities = set(map(self.named, typed))
        unknown = identities - {entry.identity for entry in self.entries}
        require(not unknown, f"the gallery has no palm named {', '.join(sorted(unknown))}")
        rows = [row for row, entry in enumerate(self.entries) if entry.identity not in identities]
        return replace(self, entries=[self.entries[row] for row in rows], palms=self.palms.take(rows))

    def extended(self, listing: Listing, config: VerifyConfig) -> tuple["Enrolled", dict[str, Rejection]]:
        """With the usable pictures that it lacks, and the reasons for the others."""
        if not self.entries and config.mirror is None and listing.mirror not in (None, self.mirror):
            return replace(self, mirror=not self.mirror).extended(listing, config)
        cause = f"extract_roi cut {listing.entries[0].name} with another mirror= than this gallery's"
        require(listing.mirror in (None, self.mirror), cause)
        typed = listing.identity and self.named(listing.identity)
        owners, pictures, entries = {entry.digest: entry for entry in self.entries}, [], []
        for picture, listed in zip(listing.pictures, listing.entries, strict=True):
            entry = Entry(listed.name, typed or listed.identity, _digest(picture))
            owner = owners.setdefault(entry.digest, entry)
            cause = f"{entry.name} cannot be {entry.identity}: that picture is enrolled as {owner.identity}"
            require(owner.identity == entry.identity, cause)
            if owner is entry:
                pictures.append(picture)
                entries.append(entry)
        if not pictures:
            return self, {}
        names = [entry.name for entry in entries]
        new = describe_pictures(self.recogniser.network, pictures, names, self.fitted(config), embed=True)
        rejections = {names[row]: rejection for row, rejection in sorted(new.rejections.items())}
        usable = [row for row in range(len(entries)) if row not in new.rejections]
        new = (new._replace(templates=None) if self.cosine_only else new).take(usable)
        palms = Described.join([self.palms, new]) if self.entries else new
        return replace(self, entries=[*self.entries, *(entries[row] for row in usable)], palms=palms), rejections


def list_pictures(name: str, key: str, config: VerifyConfig, need_identities: bool = False) -> Listing:
    """`name` is an image, a folder or a list file."""
    (source,) = DataKeys(name, config.naming, rotate=config.rotate).sources("test", key)
    if (path := source.path).suffix.lower() in EXTENSIONS and not path.is_dir():
        require(path.is_file(), f"{path} is not a file")
        return Listing([path], [Entry(str(path), path.name)], False, was_mirrored(path))
    palms = open_palms(source, need_identities)
    entries = {each: Entry(str(each), label.identity) for each, label in zip(palms.paths, palms.labels, strict=True)}
    return Listing(list(entries), list(entries.values()), True, was_mirrored(palms.paths[0]))


def list_to_add(name: str, identity: str | None, config: VerifyConfig) -> Listing:
    listing = list_pictures(name, "add", config, need_identities=not identity)
    require(identity or listing.is_search, f"{name} is one image: set identity= to the name of its palm")
    return listing._replace(identity=identity)


def enrol_once(recogniser: Stored[Recogniser], listing: Listing, config: VerifyConfig) -> Enrolled:
    """For one search, which reports the pictures that cannot be used. Embeddings are made only if it needs them."""
    mirror = bool(config.mirror if listing.mirror is None else listing.mirror)
    gallery = Enrolled(recogniser, config.recogniser, mirror, listing.entries, is_search=listing.is_search)
    embed = config.chosen_matcher == "cosine" or len(gallery) > config.shortlist
    names = [entry.name for entry in listing.entries]
    palms = describe_pictures(recogniser.network, listing.pictures, names, gallery.fitted(config), embed)
    return replace(gallery, palms=palms)


def _digest(picture: Picture) -> str:
    return digest_files([picture]) if isinstance(picture, Path) else hashlib.sha256(picture.tobytes()).hexdigest()
