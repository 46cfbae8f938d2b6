"""Writes the fuzzers' first inputs: real files of every format, and the records inside them."""

import sys
import zipfile
from pathlib import Path

import checkpoints
import other_files

top = Path(sys.argv[1])
for name in ("real", "archive", "pickle", "formats"):
    (top / name).mkdir(parents=True, exist_ok=True)
checkpoints.write(str(top / "real"))

files = {path.name: path.read_bytes() for path in (top / "real").iterdir()}
files.update({name: sample.contents for name, sample in other_files.samples(files["state_dict.pt"]).items()})
for name, contents in files.items():
    is_archive = contents.startswith(b"PK")
    (top / ("archive" if is_archive else "formats") / name).write_bytes(contents)
    if name.endswith(".pkl"):
        (top / "pickle" / name).write_bytes(contents)

for path in filter(zipfile.is_zipfile, (top / "real").iterdir()):
    with zipfile.ZipFile(path) as archive:
        for index, record in enumerate(archive.namelist()):
            name, contents = f"{path.name}-{index}", archive.read(record)
            if record.endswith("/data.pkl"):
                (top / "pickle" / name).write_bytes(contents)
            # The first byte tells fuzz_archive() which record this is.
            for first, ending in enumerate((".py", "/model.json", "_config.json")):
                if record.endswith(ending):
                    (top / "archive" / name).write_bytes(bytes([first]) + contents)
