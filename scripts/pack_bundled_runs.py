"""Stores the bundled runs in small pages. Their rows are small, so that saves a tenth of their size."""

import sqlite3
from contextlib import closing

from captioning.core.storage import ASSETS

PAGE_BYTES = 1024

if __name__ == "__main__":
    for path in (ASSETS / "runs").glob("*.run"):
        with closing(sqlite3.connect(path)) as db:
            db.execute(f"PRAGMA page_size = {PAGE_BYTES}")
            db.execute("VACUUM")
