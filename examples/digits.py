"""Write scikit-learn's 8x8 digits as a dataset folder: python examples/digits.py FOLDER"""

import sys
from pathlib import Path

from PIL import Image as Pillow
from sklearn.datasets import load_digits

from hfbridge import ClassLabel, Dataset, Features, Image

digits = load_digits()
pixels = (digits.images * 255 / 16).round().astype("uint8")
dataset = Dataset.from_dict(
    {"image": [Pillow.fromarray(image) for image in pixels], "label": digits.target},
    features=Features(image=Image(), label=ClassLabel(num_classes=10)),
)
folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for name, split in dataset.train_test_split(test_size=0.2, seed=0).items():
    split.to_parquet(folder / f"{name}.parquet")
