"""Paddle's functions of tensors, over plain torch tensors. ``name`` is accepted and ignored.

A method of Paddle's tensors is the function of that name here. Rules that changed between releases
follow the program's release, which ``set_version`` chooses.
"""
# ruff: noqa: F403

from paddle_compat.tensor.attribute import *
from paddle_compat.tensor.creation import *
from paddle_compat.tensor.inplace import *
from paddle_compat.tensor.linalg import *
from paddle_compat.tensor.logic import *
from paddle_compat.tensor.manipulation import *
from paddle_compat.tensor.math import *
from paddle_compat.tensor.random import *
from paddle_compat.tensor.search import *
from paddle_compat.tensor.stat import *
