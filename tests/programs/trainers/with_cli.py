"""LightningCLI, which refuses a log folder that has been used."""

import torch
from cuts import interrupt
from lightning.pytorch.cli import LightningCLI
from lightning.pytorch.demos.boring_classes import BoringModel


class Model(BoringModel):
    def training_step(self, batch, index) -> torch.Tensor:
        print(f"step {self.global_step + 1}")
        interrupt(self.global_step + 1)
        return super().training_step(batch, index)


LightningCLI(Model)
