"""What the source that ``paddle-compat port`` writes calls at run time.

Ported code computes with plain torch tensors. These helpers stand where the rewrite could not tell
whether a value is one, or where torch has no way to say what Paddle's source says. Each leaves any
other value, such as a list or a NumPy array, to behave as it always does.
"""

from paddle_compat._defaults import use_paddle_defaults
from paddle_compat.ported._missing import missing
from paddle_compat.ported._operators import detached, keeps_dtype, updated
from paddle_compat.ported._optimizers import by_variable_name
from paddle_compat.ported._tensors import for_numpy, for_text
from paddle_compat.ported._views import as_paddle, attrgetter, attributes_of, methodcaller
from paddle_compat.tensor import to_tensor

__all__ = [
    "as_paddle",
    "attrgetter",
    "attributes_of",
    "by_variable_name",
    "detached",
    "for_numpy",
    "for_text",
    "keeps_dtype",
    "methodcaller",
    "missing",
    "to_tensor",
    "updated",
    "use_paddle_defaults",
]
