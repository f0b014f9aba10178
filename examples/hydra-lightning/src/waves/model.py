import lightning
import torch


class Regressor(lightning.LightningModule):
    def __init__(self, width: int, depth: int, lr: float) -> None:
        super().__init__()
        self.save_hyperparameters()
        layers = [torch.nn.Linear(1, width), torch.nn.Tanh()]
        for _ in range(depth - 1):
            layers += [torch.nn.Linear(width, width), torch.nn.Tanh()]
        self.net = torch.nn.Sequential(*layers, torch.nn.Linear(width, 1))

    def loss(self, inputs: torch.Tensor) -> torch.Tensor:
        return (self.net(inputs) - inputs.sin() - (2 * inputs).cos()).square().mean()

    def training_step(self, inputs: torch.Tensor) -> torch.Tensor:
        loss = self.loss(inputs)
        self.log("train/loss", loss)
        return loss

    def validation_step(self, inputs: torch.Tensor) -> None:
        self.log("val/loss", self.loss(inputs), sync_dist=True)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr=self.hparams["lr"])
