"""Usage: make_corpus.py FOLDER. Writes the files of files.txt, with spectra of two noisy tones."""

import json
import random
import sys
from pathlib import Path

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
chance = random.Random(0)
for name in Path("files.txt").read_text().split():
    labels = [chance.randrange(2) for _ in range(64)]
    samples = [[n, *(chance.gauss(band == 2 + 3 * n, 0.3) for band in range(8))] for n in labels]
    (folder / name).write_text(json.dumps(samples))
