"""Our default training, and the result for viewing: the peers too aim at the least error."""

from functools import partial

from napari_hush import Training, load


def denoise(run):
    def predict_from(path):
        return load(path).predict(run.noisy, run.axes, purpose="viewing")

    def mark():
        training.model.save(path := f"step-{history.kept_step}.safetensors")
        run.mark(partial(predict_from, path))

    training = Training(run.noisy, run.axes, seed=run.seed, device="cpu")
    history, marked = training.model.channels[0].history, 0
    mark()
    for progress in training.run():
        if history.kept_step != marked and progress.step < progress.steps:
            marked = history.kept_step
            mark()
    run.steps = history.steps
    return training.model.predict(run.noisy, run.axes, purpose="viewing")
