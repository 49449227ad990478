"""Files, in a folder or a bucket."""

from pathlib import Path

from handraise.store.blobs.files import Files, Folder, StorageSettings


def open_files(settings: StorageSettings | None, data_dir: Path) -> Files:
    if settings is None:
        return Folder(data_dir)
    from handraise.store.blobs.bucket import Bucket

    return Bucket(settings)
