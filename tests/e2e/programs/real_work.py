"""A Lightning training run with checkpoints, and a transformers model saved and reloaded. Prints digests."""

import copy
import hashlib

import pytorch_lightning as lightning
import torch
import transformers


def digest(module):
    return hashlib.sha256(
        b"".join(value.numpy().tobytes() for value in module.state_dict().values())
    ).hexdigest()


class Regressor(lightning.LightningModule):
    def __init__(self, width=4, on_step=None):
        super().__init__()
        # Lightning tries to pickle each of these, and drops those that fail.
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(width, 1)

    def training_step(self, batch, _):
        return torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def train():
    data = torch.utils.data.TensorDataset(torch.randn(32, 4), torch.randn(32, 1))
    loader = torch.utils.data.DataLoader(data, batch_size=8, num_workers=1)
    checkpoint = None
    for epochs in 2, 4:
        model = Regressor(on_step=lambda: None)
        trainer = lightning.Trainer(max_epochs=epochs, enable_progress_bar=False, enable_model_summary=False)
        trainer.fit(model, loader, ckpt_path=checkpoint)
        checkpoint = trainer.checkpoint_callback.best_model_path
    print(digest(Regressor.load_from_checkpoint(checkpoint)))


def save_and_reload():
    config = transformers.BertConfig(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=8
    )
    model = transformers.BertModel(config).eval()
    model.save_pretrained("bert")
    torch.save(copy.deepcopy(model), "bert.pt")
    print(digest(model), digest(transformers.AutoModel.from_pretrained("bert")))
    print(digest(torch.load("bert.pt", weights_only=False)))


torch.manual_seed(0)
train()
save_and_reload()
