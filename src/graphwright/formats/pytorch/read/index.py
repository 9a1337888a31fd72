"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "control": """
        higher_order::cond higher_order::map_impl higher_order::scan higher_order::while_loop
    """,
    "copies": """
        _lazy_clone _to_copy alias alias_copy clone contiguous copy data detach detach_copy lift
        lift_fresh lift_fresh_copy pin_memory positive requires_grad resolve_conj resolve_neg to
        to_dense type_as view.dtype view_copy.dtype
    """,
    "numbers": """
        _local_scalar_dense is_nonzero item numel python::_sym_sqrt python::abs python::add
        python::and_ python::ceil python::eq python::floor python::floordiv python::ge python::gt
        python::le python::lshift python::lt python::mod python::mul python::ne python::neg
        python::or_ python::pos python::pow python::round python::rshift python::sub
        python::sym_float python::sym_int python::sym_ite python::sym_max python::sym_min
        python::sym_not python::sym_sqrt python::sym_sum python::truediv python::trunc size
        sym_numel sym_size sym_stride
    """,
    "reshapes": """
        _unsafe_view adjoint atleast_1d atleast_2d atleast_3d flatten mH mT matrix_H moveaxis
        movedim numpy_T permute permute_copy ravel reshape reshape_as squeeze squeeze_copy swapaxes
        swapdims t t_copy transpose transpose_copy unflatten unsqueeze unsqueeze_copy view view_as
        view_copy
    """,
    "slices": """
        chunk dsplit hsplit narrow narrow_copy select select_copy select_scatter slice slice_copy
        slice_scatter split split_copy split_with_sizes split_with_sizes_copy tensor_split unbind
        unbind_copy unsafe_chunk unsafe_split unsafe_split_with_sizes vsplit
    """,
    "strided": """
        _reshape_alias as_strided as_strided_copy as_strided_scatter broadcast_tensors broadcast_to
        diagonal diagonal_copy diagonal_scatter expand expand_as expand_copy linalg_diagonal
        meshgrid unfold unfold_copy
    """,
}
