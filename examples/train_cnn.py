"""Train a small CNN on augmented images: python examples/train_cnn.py IMAGE_FOLDER

The folder holds train/CLASS/*.jpg and test/CLASS/*.jpg, of any sizes. shapes.py draws one.
"""

import sys

import torch
from torch import nn

from hfbridge import Loader, load_dataset
from hfbridge import vision as v

normalize = v.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
recipes = {
    "train": [
        v.RandomResizedCrop(32, scale=(0.5, 1)),
        v.RandomHorizontalFlip(),
        v.TrivialAugmentWide(interpolation="bilinear"),
        normalize,
        v.RandomErasing(0.1),
        v.RandomChoice([v.MixUp(alpha=0.2), v.CutMix(alpha=0.2)]),
    ],
    "test": [v.Resize(36), v.CenterCrop(32), normalize],
}
splits = load_dataset(sys.argv[1]).with_image_transforms("image", recipes, labels="label")
splits = splits.with_format("torch")


def block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1), nn.BatchNorm2d(outputs), nn.ReLU())


torch.manual_seed(0)
head = nn.Linear(64, len(splits["train"].class_names("label")))
model = nn.Sequential(
    block(3, 16), block(16, 32), block(32, 64), nn.AdaptiveAvgPool2d(1), nn.Flatten(), head
)
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)

loader = Loader(splits["train"], batch_size=32, shuffle=True, seed=0)
for _ in range(30):
    for batch in loader:
        loss = nn.functional.cross_entropy(model(batch["image"]), batch["label"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

model.eval()
with torch.no_grad():
    right = [model(b["image"]).argmax(1) == b["label"] for b in Loader(splits["test"], 256)]
print(f"PyTorch test accuracy: {torch.cat(right).float().mean():.2%}")
