"""A Lightning model that notes the rows that it is given, and loaders for it."""

import lightning
import torch

from hfbridge import Dataset, Loader

QUIET = dict(accelerator="cpu", logger=False, enable_progress_bar=False, enable_model_summary=False)


def loader_over(kind, batch_size=4, seed=3, **options):
    ds = Dataset({"x": range(11)}).with_format("torch")
    ds = ds.to_iterable_dataset(3) if kind == "stream" else ds
    return Loader(ds, batch_size, True, seed, buffer_size=5, **options)


def epochs_of(loader, count):
    return [[batch["x"].tolist() for batch in loader] for _ in range(count)]


class Recorder(lightning.LightningModule):
    def __init__(self, make_loader):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.make_loader, self.seen, self.validated = make_loader, [], []

    def train_dataloader(self):
        return self.make_loader()

    def val_dataloader(self):
        return loader_over("dataset")

    def training_step(self, batch):
        self.seen.append(batch["x"].tolist())
        return self.weight * batch["x"].sum()

    def validation_step(self, batch):
        self.validated.append(batch["x"].tolist())

    def predict_step(self, batch):
        return batch["x"].tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())
