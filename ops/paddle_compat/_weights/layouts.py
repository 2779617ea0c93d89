"""A module's state dict as Paddle's layers would have it: their keys, and views in their layouts.

Reading a view saves a tensor and writing to it loads one, so each rule here serves both ways.
The rules are for torch's layers. Any other module, ours included, keeps its names and layouts.
"""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from paddle_compat._arrays import is_dense
from paddle_compat._models.module import LoadedModel, OptimizedModel
from paddle_compat._torch import private
from paddle_compat._weights import norms
from paddle_compat.nn._layer import with_dots

_BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
_PARALLEL = (nn.DataParallel, nn.parallel.DistributedDataParallel)
_CELL_TENSORS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
# The attribute that marks a MultiheadAttention whose last source had PaddleDetection's form.
_PACKED = "_paddle_compat_packed"


@dataclass(frozen=True)
class Entry:
    """One item of Paddle's state dict. Several may view the same memory."""

    key: str
    torch_key: str | None  # None for a bias of zeros that only Paddle's layer stores
    view: Tensor
    padding_row: int | None = None
    packed: "Entry | None" = None  # the item that some models have in place of this and two others
    advice: str = ""  # for a value of another shape

    def view_of(self, values: Tensor, tensor: Tensor) -> Tensor:
        """Views `values` as `view` views its `tensor`, whose shape and strides they have."""
        offset = self.view.storage_offset() - tensor.storage_offset()
        return values.as_strided(self.view.shape, self.view.stride(), offset)


def entries(function: str, root: nn.Module) -> list[Entry]:
    """Raises if the module holds anything whose place in Paddle's state dict is in doubt."""
    if not isinstance(root, nn.Module):
        raise TypeError(
            f"paddle_compat.{function}: module must be a torch.nn.Module, "
            f"but its type is {type(root).__name__}"
        )
    state = root.state_dict(keep_vars=True)
    persistent = set(map(id, state.values()))
    seen: set[int] = set()
    found: list[Entry] = []
    renamed: dict[str, str] = {}  # Paddle's names that a module's attributes cannot have
    inner: set[nn.Module] = set()  # parametrizations, whose tensors count as their layer's
    for prefix, module in unwrapped_modules(root):
        if module in inner:
            continue
        own = _tensors(module, "", persistent)
        for path, part in norms.parametrizations(module):
            inner.add(part)
            own |= _tensors(part, path, persistent)
        if obstacle := _obstacle(module, own):
            where = repr(prefix[:-1]) if prefix else "the module"
            raise ValueError(f"paddle_compat.{function}: {where} {obstacle}")
        seen.update(map(id, own.values()))
        if isinstance(module, LoadedModel):
            renamed.update({prefix + key: prefix + to for key, to in module.paddle_names.items()})
        for entry in _own_entries(module, {name: t.detach() for name, t in own.items()}):
            key = prefix + entry.key
            found.append(replace(_prefixed(prefix, entry), key=renamed.get(key, key)))
    for key, value in state.items():
        if id(value) not in seen and not key.endswith(private.EXTRA_STATE):
            raise ValueError(
                f"paddle_compat.{function}: {key!r} is in the module's state dict but is no "
                "parameter or buffer, as in a quantized layer; use the module from before that"
            )
    return found


def with_packing(found: list[Entry], keys: Container[object]) -> list[Entry]:
    """Puts each packed item whose key is among `keys` in the place of its parts."""
    chosen = (e.packed if e.packed is not None and e.packed.key in keys else e for e in found)
    return list({entry.key: entry for entry in chosen}.values())


def remember_packing(root: nn.Module, loaded: list[Entry]) -> None:
    """Notes in each attention layer which form it was given, for `as_last_loaded`."""
    is_packed = {entry.torch_key: entry.key == entry.torch_key for entry in loaded}
    for prefix, module in unwrapped_modules(root):
        if isinstance(module, nn.MultiheadAttention) and f"{prefix}in_proj_weight" in is_packed:
            setattr(module, _PACKED, is_packed[f"{prefix}in_proj_weight"])


def as_last_loaded(root: nn.Module, found: list[Entry]) -> list[Entry]:
    layers = [prefix for prefix, module in unwrapped_modules(root) if vars(module).get(_PACKED)]
    return with_packing(
        found, {f"{p}in_proj_{kind}" for p in layers for kind in ("weight", "bias")}
    )


def unwrapped_modules(root: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    """Each module with its keys' prefix, to which a wrapper adds nothing."""
    known = {"": ("", root)}
    for path, module in root.named_modules(remove_duplicate=False):
        if path:
            parent_path, _, name = path.rpartition(".")
            prefix, parent = known[parent_path]
            is_parallel = name == "module" and isinstance(parent, _PARALLEL)
            is_wrapped = is_parallel or name in private.WRAPPED_MODULES
            known[path] = (prefix if is_wrapped else f"{prefix}{with_dots(name)}.", module)
        yield known[path]


def _tensors(module: nn.Module, path: str, persistent: set[int]) -> dict[str, Tensor]:
    """Those that a module holds itself, and that are in the state dict."""
    parameters = module.named_parameters(path, recurse=False, remove_duplicate=False)
    buffers = module.named_buffers(path, recurse=False, remove_duplicate=False)
    return dict([*parameters, *(item for item in buffers if id(item[1]) in persistent)])


def _prefixed(prefix: str, entry: Entry) -> Entry:
    return replace(
        entry,
        key=prefix + entry.key,
        torch_key=None if entry.torch_key is None else prefix + entry.torch_key,
        packed=None if entry.packed is None else _prefixed(prefix, entry.packed),
    )


def _obstacle(module: nn.Module, own: dict[str, Tensor]) -> str | None:
    if _has_lost_types(module):
        return "is scripted, traced or exported, which hides its layers' types; use the original"
    if isinstance(module, OptimizedModel):
        return "is optimized, which has folded Paddle's weights together; use the original"
    for name, tensor in own.items():
        if nn.parameter.is_lazy(tensor):
            return f"is lazy, so its {name} has no shape yet; run one batch through it first"
        if tensor.is_meta:
            return f"has its {name} on the meta device; give it memory first, with to_empty"
        if not is_dense(tensor):
            return f"has a {name} that is sharded, sparse or quantized; use a plain module"
    return norms.obstacle(module, own)


def _has_lost_types(module: nn.Module) -> bool:
    if isinstance(module, getattr(torch.jit, "ScriptModule", ())):
        return bool(module.state_dict())
    graph = getattr(module, "graph", None)
    return isinstance(graph, torch.fx.Graph) and any(
        user.meta.get("nn_module_stack")  # a tracer went inside the layer that reads this tensor
        for node in graph.find_nodes(op="get_attr")
        for user in node.users
    )


def _own_entries(module: nn.Module, own: dict[str, Tensor]) -> list[Entry]:
    """For the tensors that a module holds itself. Those with no rule keep names and layouts."""
    if isinstance(module, _BATCH_NORMS):
        own.pop("num_batches_tracked", None)  # Paddle keeps no count
    normed = norms.find(module)
    ruled = _ruled_entries(module, own | {norm.name: own[norm.weight] for norm in normed})
    for norm in normed:
        ruled = _with_norm(ruled, norm, own)
    taken = {entry.torch_key for entry in ruled}
    kept = [Entry(name, name, tensor) for name, tensor in own.items() if name not in taken]
    places = {name: place for place, name in enumerate([*own, None])}
    return sorted(kept + ruled, key=lambda entry: places[entry.torch_key])


def _with_norm(ruled: list[Entry], norm: norms.Norm, own: dict[str, Tensor]) -> list[Entry]:
    """Replaces the entry of a computed weight with those of the tensors that it comes from."""
    plain = Entry(norm.name, norm.name, own[norm.weight])
    weight = next((entry for entry in ruled if entry.torch_key == norm.name), plain)
    found = [entry for entry in ruled if entry is not weight]
    found.append(Entry(weight.key + norm.suffix, norm.weight, weight.view))
    for suffix, name in norm.vectors.items():
        vector = own[name].view(-1) if own[name].dim() else own[name]
        found.append(Entry(weight.key + suffix, name, vector, advice=norm.advice))
    return found


def _ruled_entries(module: nn.Module, own: dict[str, Tensor]) -> list[Entry]:
    def viewed(view: Callable[[Tensor], Tensor], *names: str) -> list[Entry]:
        return [Entry(name, name, view(own[name])) for name in names if name in own]

    def renamed(**keys: str) -> list[Entry]:
        return [Entry(key, name, own[name]) for name, key in keys.items() if name in own]

    match module:
        case nn.Linear():
            return viewed(torch.t, "weight")
        case nn.Bilinear():
            return viewed(lambda bias: bias[None], "bias")
        case nn.LayerNorm():
            return viewed(lambda tensor: tensor.view(-1), "weight", "bias")
        case _ if isinstance(module, _BATCH_NORMS):
            return renamed(running_mean="_mean", running_var="_variance")
        case nn.InstanceNorm1d() | nn.InstanceNorm2d() | nn.InstanceNorm3d():
            return renamed(weight="scale")
        case nn.PReLU():
            return renamed(weight="_weight")
        case nn.Embedding():
            return [replace(e, padding_row=module.padding_idx) for e in renamed(weight="weight")]
        case nn.MultiheadAttention():
            return _attention_entries(own)
        case nn.RNNCellBase():
            return _cell_entries(own, "", "")
        case nn.RNNBase():
            return _rnn_entries(module, own)
    return []


def _attention_entries(own: dict[str, Tensor]) -> list[Entry]:
    """Paddle has a Linear for each of query, key and value, which torch packs where it can.

    PaddleDetection's own attention layer packs them where torch does, and under torch's names.
    """
    found = []
    for index, letter in enumerate("qkv"):
        for kind in ("weight", "bias"):
            key, packed, apart = f"{letter}_proj.{kind}", f"in_proj_{kind}", f"{letter}_proj_{kind}"
            if packed in own:
                whole = Entry(packed, packed, own[packed].t()) if "in_proj_weight" in own else None
                found.append(Entry(key, packed, own[packed].chunk(3)[index].t(), packed=whole))
            elif apart in own:
                found.append(Entry(key, apart, own[apart].t()))
    return found


def _cell_entries(own: dict[str, Tensor], prefix: str, suffix: str) -> list[Entry]:
    """A cell of Paddle's always stores its biases, as zeros if it was asked for none."""
    gates = own[f"weight_ih{suffix}"]
    found = [
        Entry(prefix + name, name + suffix, own[name + suffix])
        if name + suffix in own
        else Entry(prefix + name, None, gates.new_zeros(len(gates)))
        for name in _CELL_TENSORS
    ]
    if (projection := f"weight_hr{suffix}") in own:
        found.append(Entry(f"{prefix}weight_ho", projection, own[projection].t()))
    return found


def _rnn_entries(module: nn.RNNBase, own: dict[str, Tensor]) -> list[Entry]:
    """Paddle stores each tensor twice: under its cell, and under a flat name like torch's."""
    cells = {"cell_fw": "", "cell_bw": "_reverse"} if module.bidirectional else {"cell": ""}
    by_cell: list[Entry] = []
    flat_keys: list[str] = []
    for layer in range(module.num_layers):
        for cell, direction in cells.items():
            suffix = f"_l{layer}{direction}"
            by_cell += _cell_entries(own, f"{layer}.{cell}.", suffix)
            flat_keys += [name + suffix for name in _CELL_TENSORS if name + suffix in own]
    # Paddle gives the flat names to the tensors in order. An LSTM's projection has no flat name of
    # its own, so it takes the next tensor's, and all later names are shifted too.
    flat = [replace(entry, key=key) for key, entry in zip(flat_keys, by_cell, strict=False)]
    return flat + by_cell
