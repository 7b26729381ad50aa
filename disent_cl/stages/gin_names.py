"""The gin names whose modules import TensorFlow, and so are loaded only for a config that has one.

dlib and gin are pinned, and a test holds these lists to what the modules register.
"""

NEED_TENSORFLOW = {
    "gin.tf.external_configurables": """
        AdadeltaOptimizer AdagradDAOptimizer AdagradOptimizer AdamOptimizer FtrlOptimizer
        GradientDescentOptimizer MomentumOptimizer ProximalAdagradOptimizer
        ProximalGradientDescentOptimizer RMSPropOptimizer
        Adadelta Adagrad Adam Adamax Ftrl Nadam RMSprop SGD MirroredStrategy
        CosineDecay CosineDecayRestarts ExponentialDecay InverseTimeDecay PiecewiseConstantDecay
        PolynomialDecay exponential_decay inverse_time_decay natural_exp_decay piecewise_constant
        polynomial_decay
        absolute_difference cosine_distance hinge_loss huber_loss log_loss
        mean_pairwise_squared_error mean_squared_error sigmoid_cross_entropy softmax_cross_entropy
        sparse_softmax_cross_entropy squared_difference
        crelu dropout elu identity leaky_relu relu relu6 sigmoid softmax softplus softsign tanh
        gamma multinomial normal poisson stateless_categorical stateless_normal
        stateless_truncated_normal stateless_uniform truncated_normal uniform
    """,
    "disentanglement_lib.evaluation.abstract_reasoning.models": """
        BaselineCNNEmbedder HubEmbedding OptimizedWildRelNet TwoStageModel activation
        kernel_initializer
    """,
}
MODULE_OF = {name: module for module, names in NEED_TENSORFLOW.items() for name in names.split()}


def bare(selector: str) -> str:
    """A configurable's name without its scope and module."""
    return selector.rpartition("/")[2].rpartition(".")[2]


def owner(key: str) -> str:
    """The bare name of the configurable that a binding's key sets; empty for a macro."""
    return bare(key.rpartition("/")[2].rpartition(".")[0])
