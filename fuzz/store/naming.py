"""The name of a finding's folder, which follows its kind: confirming and shrinking may change that."""

from pathlib import Path

from stridefuzz.oracles.case.exchange import Kind
from stridefuzz.store.files import file_name, is_former_name, rename_folder


def folder_stem(target: str, kind: Kind) -> str:
    return file_name(f"{target}-{kind}")


def name_by_kind(folder: Path, target: str, kind: Kind, *, keeps_old_name: bool) -> Path:
    """Renames a folder that is named after another kind. An old name that is kept becomes a link."""
    if is_former_name(folder):
        folder = folder.with_name(folder.resolve().name)
    stem, wanted = folder.name.rpartition("-")[0], folder_stem(target, kind)
    if stem == wanted or all(stem != folder_stem(target, other) for other in Kind):
        return folder
    renamed = rename_folder(folder, wanted)
    if keeps_old_name:
        try:
            folder.symlink_to(renamed.name)
        except OSError:
            # Where there are no links, a path that works matters more than its name.
            return renamed.rename(folder)
    return renamed
