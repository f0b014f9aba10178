"""Plain Lightning, which on USR1 saves and calls `scontrol requeue` by itself."""

import os
import time

import lightning
import torch


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def on_train_start(self):
        print(f"starting at step {self.global_step}")

    def training_step(self, batch, _index):
        time.sleep(0.2)
        print(f"step {self.global_step}")
        self.trainer.should_stop = "SLURM_RESTART_COUNT" in os.environ
        return self.layer(batch).square().mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


trainer = lightning.Trainer(
    max_epochs=10000, logger=False, enable_progress_bar=False, enable_model_summary=False
)
trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(2, 1)))
