from disent_cl.stages.score import score

__all__ = ["score"]
