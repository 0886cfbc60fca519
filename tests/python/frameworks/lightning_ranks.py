"""Lightning starts a second rank of this script. Each writes down what it was given."""

import json
import sys
from pathlib import Path

import lightning
import pytest
from lightning.pytorch.callbacks import ModelCheckpoint
from recording import QUIET, Recorder, loader_over
from running import exit_rank

from hfbridge import Loader
from hfbridge.system import limits

folder, found = Path(sys.argv[1]), {}
SETTINGS = QUIET | dict(devices=2, strategy="ddp", max_epochs=3, limit_val_batches=0)
# All are made before there is a process group, and with no seed.
loaders = {kind: [loader_over(kind, 2, None) for _ in range(2)] for kind in ("dataset", "stream")}
validation = Loader(loaders["dataset"][0].dataset, 2)

for kind, (first, second) in loaders.items():
    saver = ModelCheckpoint(folder / kind, "{step}", save_top_k=-1, every_n_train_steps=4)
    whole, resumed = Recorder(None), Recorder(None)
    lightning.Trainer(**SETTINGS, callbacks=[saver]).fit(whole, first)
    trainer = lightning.Trainer(**SETTINGS, enable_checkpointing=False)
    trainer.fit(resumed, second, ckpt_path=folder / kind / "step=4.ckpt")
    found[kind] = [whole.seen, resumed.seen]


class WithoutRepeats(Recorder):
    def validation_step(self, batch):
        self.validated.append(batch["x"][: len(batch["x"]) - validation.repeats].tolist())


trainer = lightning.Trainer(**SETTINGS | {"limit_val_batches": None})
trainer.validate(model := WithoutRepeats(None), validation, verbose=False)
found["validated"] = model.validated
found["predicted"] = [
    trainer.predict(Recorder(None), Loader(validation.dataset.select(range(n)), 2, drop_last=True))
    for n in (5, 7)
]
found["cores"] = limits.cores_of_rank()
trainer = lightning.Trainer(**SETTINGS, use_distributed_sampler=False)
with pytest.warns(UserWarning, match="each rank gets all the rows"):
    found["whole"] = trainer.predict(Recorder(None), Loader(validation.dataset, 6))
(folder / f"{trainer.global_rank}.json").write_text(json.dumps(found))
exit_rank()
