"""SimSiam (Chen and He 2021): BYOL whose target is the online network without its gradient."""

from disent_cl.engine.lazy import Tensor
from disent_cl.methods.base import Widths, method
from disent_cl.methods.byol import both_ways
from disent_cl.methods.two_view import TwoView
from disent_cl.methods.views import Layout, View
from disent_cl.networks.settings import Head


@method("simsiam")
class SimSiam(TwoView):
    projector: Widths = (2048, 2048, 2048)
    predictor_hidden: Widths = (512,)

    def layout(self, num_images: int) -> Layout:
        predictor = Head([*self.predictor_hidden, self.projector[-1]])
        return Layout(Head(self.projector, output_norm=True), predictor)

    def loss(self, first: View, second: View) -> Tensor:
        return both_ways(first, second)
