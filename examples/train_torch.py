"""Train a small classifier in PyTorch: python examples/train_torch.py HUB_NAME_OR_FOLDER"""

import sys

import torch
from torch import nn
from torch.utils.data import DataLoader

from hfbridge import load_dataset

splits = load_dataset(sys.argv[1]).with_format("torch")
train, test = splits["train"], splits["test"]
for name, split in splits.items():
    print(f"{name}: {len(split)} images, whose pixels sum to {split[:]['image'].sum()}")

torch.manual_seed(0)
inputs, classes = train[0]["image"].numel(), len(train.class_names("label"))
model = nn.Sequential(nn.Flatten(), nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, classes))
optimizer = torch.optim.AdamW(model.parameters(), lr=2e-3)

loader = DataLoader(train, batch_size=128, shuffle=True)
for _ in range(max(5, 1000 // len(loader))):
    for batch in loader:
        loss = nn.functional.cross_entropy(model(batch["image"] / 255), batch["label"])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

batch = test[:]
right = model(batch["image"] / 255).argmax(1) == batch["label"]
print(f"PyTorch test accuracy: {right.float().mean():.2%}")
