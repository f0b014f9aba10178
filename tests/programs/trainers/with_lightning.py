"""Lightning with its default folders. All batches are alike, since it does not skip to the next."""

import importlib
import os

import torch
from cuts import interrupt

lightning = importlib.import_module(os.environ.get("PACKAGE", "lightning.pytorch"))


class Rate:
    value = 0.1


class Model(lightning.LightningModule):
    def __init__(self, rate):
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.layer = torch.nn.Linear(2, 1)

    def training_step(self, batch, index):
        if index % 2 == 0:
            if self.global_rank == 0:
                print(f"step {self.global_step + 1}")
            interrupt(self.global_step + 1)
        return (self.layer(batch) - 3).square().mean()

    def validation_step(self, batch):
        pass

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), lr=self.hparams.rate.value)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)]


if __name__ == "__main__":
    torch.manual_seed(0)
    model = Model(Rate())
    nodes = int(os.environ.get("GROUPS_OF_RANKS", 1))
    devices = int(os.environ.get("DEVICES", 1))
    trainer = lightning.Trainer(
        max_epochs=3,
        accumulate_grad_batches=2,
        num_nodes=nodes,
        devices=devices,
        strategy=os.environ.get("STRATEGY", "auto"),
        enable_progress_bar=False,
        callbacks=lightning.callbacks.ModelCheckpoint(every_n_train_steps=7),
    )
    rows = torch.utils.data.DataLoader(torch.ones(8 * nodes * devices, 2))
    trainer.fit(model, rows, rows)
    print("weights", model.layer.weight.tolist())
