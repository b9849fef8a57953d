"""Rewrites the notices in licenses/ for all that a wheel carries. `make wheels` runs it."""

from __future__ import annotations

import json
import subprocess
from collections import defaultdict
from importlib import metadata
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "licenses"
NAMES = ("LICENSE*", "LICENCE*", "COPYING*", "NOTICE*")


def cargo(*arguments: str) -> str:
    return subprocess.run(
        ["cargo", *arguments, "--locked"], check=True, capture_output=True, text=True
    ).stdout


def main() -> None:
    blas = metadata.distribution("scipy-openblas32").files or []
    notice = next(file for file in blas if file.name == "LICENSE.txt")
    (FOLDER / "OpenBLAS.txt").write_bytes(notice.read_binary())

    tree = cargo(
        "tree", "-p", "eikg-bindings", "-e", "normal,no-proc-macro", "--target", "all", "--prefix", "none"
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    users: dict[str, list[str]] = defaultdict(list)
    for crate in json.loads(cargo("metadata", "--format-version", "1"))["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            root = Path(crate["manifest_path"]).parent
            files = sorted(file for name in NAMES for file in root.rglob(name) if file.is_file())
            # Where a crate offers a choice, we take MIT.
            if " OR " in crate["license"] or "/" in crate["license"]:
                files = [file for file in files if "MIT" in file.name] or files
            authors = ", ".join(author.split(" <")[0] for author in crate["authors"]) or "its authors"
            texts = [file.read_text("utf-8").strip() for file in files]
            for text in dict.fromkeys(
                texts or [f"Copyright {authors}. It ships no text for the licence that it names."]
            ):
                users[text].append(f"{crate['name']} {crate['version']} ({crate['license']})")

    sections = ["\n".join(["=" * 79, *crates, "-" * 79, text]) for text, crates in users.items()]
    intro = (
        "The extension holds Rust's standard library (MIT, The Rust Project Contributors) and these crates."
    )
    (FOLDER / "Rust-crates.txt").write_text("\n\n".join([intro, *sections]) + "\n", "utf-8")


if __name__ == "__main__":
    main()
