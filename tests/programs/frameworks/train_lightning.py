"""Lightning, as written for srun."""

import lightning
import problem
import torch


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = problem.torch_model()

    def training_step(self, batch, _):
        return torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=problem.RATE)


model = Regression()
trainer = lightning.Trainer(
    accelerator="cpu", strategy="ddp", num_nodes=2, devices=2, max_epochs=problem.STEPS
)
trainer.fit(model, torch.utils.data.DataLoader(problem.torch_dataset(), batch_size=16))
problem.report(trainer.global_rank, trainer.world_size, model.layer.weight.detach())
trainer.strategy.barrier()
