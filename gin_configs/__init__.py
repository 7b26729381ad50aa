"""The gin files, installed as `disent_cl_configs`."""
