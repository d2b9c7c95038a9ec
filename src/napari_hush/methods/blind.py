"""What the methods that hide pixels share."""

from functools import cached_property

from napari_hush.methods.method import Method
from napari_hush.methods.synthetic import Synthetic
from napari_hush.nets.network import Network
from napari_hush.training.validation import Validator


class BlindMethod(Method):
    def keeps_quality(self, network: Network) -> bool:
        """Under correlated noise, the error at hidden pixels can fall while the result worsens.

        So the weights must do as well as the pretrained ones on simulated noise like this image's.
        """
        if self.plan.hole == (1, 1):
            return True
        validator = self._simulated
        return bool(validator.errors(network).mean() <= validator.errors(validator.start).mean())

    @cached_property
    def _simulated(self) -> Validator:
        return Synthetic(self.training_data).validator
