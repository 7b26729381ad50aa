from disent_cl.reasoning.dlib_models import (  # noqa: F401
    as_reasoner,
    puzzle_type_of,
    train_in_dlibs_loop,
)
