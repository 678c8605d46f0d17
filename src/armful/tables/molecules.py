"""Molecules as count Morgan fingerprints of radius 2, through RDKit. They are computed once, and stored sparse."""

import sys
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from armful.core.errors import require
from armful.tables.sheet import Sheet

BITS = 4_096
COLUMN = "\0fingerprint"
"""The stored column: for each molecule, a list of bit + count·BITS."""


def fingerprints(sheet: Sheet, name: str) -> pl.Series:
    """The fingerprints of a SMILES column. A string that RDKit cannot read is refused with its line."""
    require("rdkit" in sys.modules or find_spec("rdkit"), "smiles needs the extra chem: pip install '.[chem]'")
    from rdkit import Chem, rdBase
    from rdkit.Chem import rdFingerprintGenerator

    generator = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=BITS)
    known: dict[str, list[int]] = {}
    rows = []
    with rdBase.BlockLogs():
        for row, smiles in enumerate(sheet.text(name)):
            if smiles not in known:
                molecule = Chem.MolFromSmiles(smiles) if smiles else None
                if molecule is None:
                    sheet.fail(row, name, "is not a SMILES string that RDKit can read")
                counts = generator.GetCountFingerprint(molecule).GetNonzeroElements()
                known[smiles] = [bit + count * BITS for bit, count in counts.items()]
            rows.append(known[smiles])
    return pl.Series(COLUMN, rows, pl.List(pl.Int32))


def matrix(stored: pl.Series) -> Any:
    """The stored fingerprints as a sparse (N, BITS) array."""
    from scipy.sparse import csr_array

    counts, bits = np.divmod(stored.explode().drop_nulls().to_numpy(), BITS)
    starts = np.append(0, np.cumsum(stored.list.len().to_numpy(), dtype=np.int64))
    return csr_array((counts.astype(np.float32), bits, starts), shape=(len(stored), BITS))
