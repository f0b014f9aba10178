import hydra
import lightning
import torch
from omegaconf import DictConfig
from torch.utils.data import DataLoader

from waves.model import Regressor


@hydra.main(config_path="conf", config_name="config", version_base="1.3")
def main(config: DictConfig) -> None:
    lightning.seed_everything(config.seed)
    training, validation = (6 * torch.rand(3584, 1) - 3).split([3200, 384])
    trainer = lightning.Trainer(**config.trainer)
    trainer.fit(
        Regressor(**config.model),
        DataLoader(training, batch_size=32, shuffle=True),
        DataLoader(validation, batch_size=128),
    )
    print(f"trained for {trainer.global_step} steps")


if __name__ == "__main__":
    main()
