"""Every public attribute of Paddle's tensors and parameters, by what the rewrite does with it.

The names are those of `dir()` in Paddle 2.6.2 and 3.3.1, and a live test keeps them complete. A
method counts as different from torch's until it is listed as the same, so an oversight costs a
helper and never a wrong result.
"""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# torch's attribute of this name means the same, so the source stays as it is.
SAME = words("""
    T abs acos acosh asin asinh atan atanh bfloat16 bmm bool byte cdouble ceil cfloat char clone
    contiguous cos cosh cpu detach device dim double dtype element_size erf exp expm1 float floor
    get_device grad half int is_contiguous is_cuda is_floating_point is_leaf isfinite isinf
    isnan itemsize log log10 log1p log2 logical_not long mT narrow ndim ndimension neg new_empty
    new_full new_ones new_zeros permute reciprocal register_hook repeat requires_grad_
    rsqrt short sigmoid sin sinh softmax sqrt square stride t tan tanh tolist type_as
""")

# Settings that our parameters keep as plain attributes.
SETTINGS = words("""
    need_clip optimize_attr persistable regularizer
""")

# Properties that `as_paddle` provides.
PROPERTIES = words("""
    data name place requires_grad shape size stop_gradient trainable
""")

# Properties that tell of Paddle's insides. Other objects often have these names.
INTERNALS = words("""
    block dist_attr do_model_average from_tensor grad_ grad_fn inplace_version is_distributed layout
    num_shard offset placements process_mesh strides type
""")

# Methods that torch lacks, or has with other arguments or another meaning.
METHODS = words("""
    abs_ acos_ acosh_ add add_ add_n addmm addmm_ all allclose amax amin angle any argmax argmin
    argsort as_complex as_real as_strided asin_ asinh_ astype atan2 atan_ atanh_ atleast_1d
    atleast_2d atleast_3d backward bincount bitwise_and bitwise_and_ bitwise_not bitwise_not_
    bitwise_or bitwise_or_ bitwise_xor bitwise_xor_ broadcast_shape broadcast_tensors broadcast_to
    bucketize cast cast_ cauchy_ cdist ceil_ cholesky cholesky_solve chunk clear_grad clear_gradient
    clip clip_ coalesce cols combinations concat cond conj copy_ corrcoef cos_ cosh_ count_nonzero
    cov create_parameter create_tensor cross crows cuda cummax cummin cumprod cumprod_ cumsum
    cumsum_ cumulative_trapezoid data_ptr deg2rad detach_ diag diag_embed diagflat diagonal
    diagonal_scatter diff digamma digamma_ dist divide divide_ dot eig eigvals eigvalsh equal equal_
    equal_all erfinv erfinv_ exp_ expand expand_as exponential_ fill_ fill_diagonal_
    fill_diagonal_tensor fill_diagonal_tensor_ flatten flatten_ flip floor_ floor_divide
    floor_divide_ floor_mod floor_mod_ fmax fmin frac frac_ frexp gather gather_nd gcd gcd_
    geometric_ get_map_tensor get_selected_rows get_strides get_tensor gradient greater_equal
    greater_equal_ greater_than greater_than_ heaviside histogram householder_product hypot hypot_
    i0 i0_ i0e i1 i1e imag increment index_add index_add_ index_fill index_fill_ index_put
    index_put_ index_sample index_select indices initialize inner inverse is_complex is_dense
    is_dist is_empty is_integer is_same_shape is_selected_rows is_sparse is_sparse_coo is_sparse_csr
    is_tensor isclose istft item kron kthvalue lcm lcm_ ldexp ldexp_ lerp lerp_ less_equal
    less_equal_ less_than less_than_ lgamma lgamma_ log10_ log1p_ log2_ log_ logaddexp logcumsumexp
    logical_and logical_and_ logical_not_ logical_or logical_or_ logical_xor logical_xor_ logit
    logit_ logsumexp lstsq lu lu_unpack masked_fill masked_fill_ masked_select matmul matrix_power
    max maximum mean median min minimum mm mod mod_ mode moveaxis multi_dot multigammaln
    multigammaln_ multinomial multiplex multiply multiply_ mv nan_to_num nan_to_num_ nanmean
    nanmedian nanquantile nansum neg_ nextafter nnz nonzero norm normal_ not_equal not_equal_ numel
    numpy outer pca_lowrank pin_memory pinv polar polygamma polygamma_ pow pow_ prod put_along_axis
    put_along_axis_ qr quantile rad2deg rank real reciprocal_ reconstruct_from_ remainder remainder_
    renorm renorm_ repeat_interleave reshape reshape_ retain_grads reverse roll rot90 round round_
    rows rsqrt_ scale scale_ scatter scatter_ scatter_nd scatter_nd_add select_scatter set_init_func
    set_string_list set_value set_vocab sgn shard_index sigmoid_ sign sin_ sinh_ slice solve sort
    split sqrt_ squeeze squeeze_ stack stanh std stft strided_slice subtract subtract_ sum t_ take
    take_along_axis tan_ tanh_ tensordot tile to to_dense to_sparse_coo to_sparse_csr top_p_sampling
    topk trace transpose transpose_ trapezoid tril tril_ triu triu_ trunc trunc_ unbind unflatten
    unfold uniform_ unique unique_consecutive unsqueeze unsqueeze_ unstack value values vander var
    view view_as vsplit where where_ zero_
""")

METHODS_SINCE_3 = words("""
    apply apply_ argwhere baddbmm baddbmm_ bernoulli_ bitwise_invert bitwise_invert_
    bitwise_left_shift bitwise_left_shift_ bitwise_right_shift bitwise_right_shift_ block_diag
    broadcast_shapes cholesky_inverse clamp clamp_ complex128 complex64 copysign copysign_ dense_dim
    div div_ dsplit eq float16 float32 float64 gammainc gammainc_ gammaincc gammaincc_ gammaln
    gammaln_ ge greater gt histogram_bin_edges histogramdd hsplit int16 int32 int64 int8
    is_coalesced isin isneginf isposinf isreal le less less_ log_normal_ lt masked_scatter
    masked_scatter_ matrix_transpose msort mul mul_ ne negative ormqr random_ ravel reduce_as
    resize_ scatter_add scatter_add_ scatter_reduce set_ set_tensor signbit sinc sinc_ slice_scatter
    slogdet sparse_dim split_with_sizes square_ sub sub_ svd_lowrank swapaxes swapdims
    take_along_dim tensor_split true_divide uint8 view_as_complex view_as_real
""")


def differs(name: str) -> bool:
    """Whether Paddle has this attribute, and torch's cannot stand for it."""
    return name in METHODS or name in METHODS_SINCE_3 or name in PROPERTIES or name in INTERNALS
