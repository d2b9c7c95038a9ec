"""CAREamics' Noise2Void, with its napari plugin's settings: 30 epochs of 100 steps."""

import math
from functools import partial

import numpy as np
from careamics import CAREamist
from careamics.config import create_advanced_n2v_config
from lightning.pytorch.callbacks import Callback

EPOCHS, STEPS_PER_EPOCH = 30, 100
BATCH, SIDE, DEPTH = 16, 64, 8
VALIDATION_PATCHES = 8
MARKS = 10


def denoise(run):
    is_volume = run.axes == "ZYX"
    patch = (DEPTH, SIDE, SIDE) if is_volume else (SIDE, SIDE)
    samples = run.noisy.reshape(-1, *run.noisy.shape[-len(patch) :])
    run.usual_steps = EPOCHS * STEPS_PER_EPOCH
    steps = min(run.most_steps or math.inf, run.usual_steps)
    per_epoch = min(steps, STEPS_PER_EPOCH)
    epochs = steps // per_epoch
    # An epoch ends early when the data runs out, which would leave one image 120 steps in all.
    patches = len(samples) * math.prod(np.floor_divide(samples.shape[1:], patch))
    copies = math.ceil((per_epoch * BATCH + VALIDATION_PATCHES) / patches)

    def predict(checkpoint=None):
        # The network needs sides that it can halve twice.
        padded = np.pad(samples, [(0, 0), *((0, -n % 4) for n in samples.shape[1:])], "reflect")
        (result,), _ = peer.predict(padded, batch_size=1, checkpoint=checkpoint)
        return result.reshape(padded.shape)[*map(slice, samples.shape)].reshape(run.noisy.shape)

    class Mark(Callback):
        def on_train_epoch_end(self, trainer, module):
            done = trainer.current_epoch + 1
            if done < epochs and done % math.ceil(epochs / MARKS) == 0:
                trainer.save_checkpoint(path := f"epoch-{done}.ckpt")
                run.mark(partial(predict, path))

    config = create_advanced_n2v_config(
        experiment_name="peer",
        data_type="array",
        axes="SZYX" if is_volume else "SYX",
        patch_size=patch,
        batch_size=BATCH,
        num_epochs=epochs,
        num_steps=per_epoch,
        n_val_patches=VALIDATION_PATCHES,
        num_workers=0,  # Workers would be threads beyond those allowed, and untimed.
        seed=run.seed + 1,  # It must be positive.
    )
    peer = CAREamist(config, work_dir=".", callbacks=[Mark()], enable_progress_bar=False)
    peer.train(train_data=np.concatenate([samples] * copies))
    run.steps = peer.trainer.global_step
    return predict()
