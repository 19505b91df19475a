"""Lets a remade bundled run find the notes that users wrote on release 0e1fc7a's. `make bundled-run` runs it.

That release kept notes under an id that depended on the checkpoints, so new checkpoints cannot give it again.
"""

from captioning.core.storage import ASSETS
from captioning.runs.store import Store

FIRST_ID = "a514f19db0367ac0"

if __name__ == "__main__":
    with Store.writing(ASSETS / "runs" / "scenes.run") as store, store.transaction():
        store.about.earlier_id = FIRST_ID
