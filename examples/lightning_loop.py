"""A `Bottleneck` is a plain torch module, so Lightning can train it."""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

import neural


class LightningBottleneck(lightning.LightningModule):
    def __init__(self, model: neural.Bottleneck, beta: float) -> None:
        super().__init__()
        self.model, self.beta = model, beta

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        inputs, labels = batch
        return self.model.loss(inputs, labels, beta=self.beta, n_samples=8)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), 1e-2)


def main() -> float:
    task = neural.tasks.hidden(neural.tasks.deterministic(), dimension=16)
    model = neural.Architecture((16,), 4, widths=(32,), code_size=4).build()
    loader = DataLoader(TensorDataset(*task.sample(2000)), batch_size=100, shuffle=True)
    trainer = lightning.Trainer(max_epochs=5, devices=1, barebones=True)
    trainer.fit(LightningBottleneck(model, beta=1e-2), loader)
    found = neural.evaluate(model, task.sample(1000, seed=1), n_samples=12)
    print(f"Held-out error {found.error:.1%}, at a rate of {found.rate:.1f} nats.")
    return found.error


if __name__ == "__main__":
    main()
