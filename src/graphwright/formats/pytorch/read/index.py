"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "activations": """
        _prelu_kernel celu elu gelu glu hardshrink hardsigmoid hardswish hardtanh leaky_relu
        log_sigmoid log_sigmoid_forward mish prelu relu relu6 rrelu rrelu_with_noise
        rrelu_with_noise_functional selu silu softplus softshrink threshold
    """,
    "arithmetic": """
        _neg_view abs absolute add addcdiv addcmul div divide float_power floor_divide fmax fmin
        fmod gcd lcm lerp max.other maximum min.other minimum mul multiply neg negative pow
        remainder rsub square sub subtract true_divide
    """,
    "attention": """
        _scaled_dot_product_attention_math _scaled_dot_product_cudnn_attention
        _scaled_dot_product_efficient_attention _scaled_dot_product_flash_attention
        _scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_fused_attention_overrideable
        scaled_dot_product_attention
    """,
    "class_losses": """
        cross_entropy_loss multi_margin_loss multilabel_margin_loss multilabel_margin_loss_forward
        nll_loss nll_loss2d nll_loss2d_forward nll_loss_forward nll_loss_nd
    """,
    "complex": """
        _conj _conj_copy _conj_physical angle complex conj conj_physical imag isreal polar real
        view_as_complex view_as_complex_copy view_as_real view_as_real_copy
    """,
    "control": """
        higher_order::cond higher_order::map_impl higher_order::scan higher_order::while_loop
    """,
    "convolution": """
        _convolution _convolution_mode col2im conv1d conv2d conv3d conv_tbc conv_transpose1d
        conv_transpose2d conv_transpose3d convolution convolution_overrideable im2col
    """,
    "copies": """
        _lazy_clone _to_copy alias alias_copy clone contiguous copy data detach detach_copy lift
        lift_fresh lift_fresh_copy pin_memory positive prims::copy_strided requires_grad
        resolve_conj resolve_neg to to_dense type_as view.dtype view_copy.dtype
    """,
    "creation": """
        arange empty empty_like empty_permuted empty_strided eye fill full full_like linspace
        logspace new_empty new_empty_strided new_full new_ones new_zeros ones ones_like
        scalar_tensor zero zeros zeros_like
    """,
    "cumulative": """
        _logcumsumexp cummax cummin cumprod cumsum cumulative_trapezoid diff logcumsumexp trapezoid
        trapz
    """,
    "distances": """
        _cdist_forward _euclidean_dist _pdist_forward cdist cosine_similarity dist pairwise_distance
        pdist
    """,
    "dropout": """
        alpha_dropout dropout feature_alpha_dropout feature_dropout native_dropout
    """,
    "einsum": """
        _trilinear bilinear einsum
    """,
    "extremes": """
        amax amin aminmax argmax argmin max median min nanmedian
    """,
    "foreach": """
        _foreach_abs _foreach_acos _foreach_add _foreach_addcdiv _foreach_addcmul _foreach_asin
        _foreach_atan _foreach_ceil _foreach_clamp_max _foreach_clamp_min _foreach_clone
        _foreach_copy _foreach_cos _foreach_cosh _foreach_div _foreach_erf _foreach_erfc
        _foreach_exp _foreach_expm1 _foreach_floor _foreach_frac _foreach_lerp _foreach_lgamma
        _foreach_log _foreach_log10 _foreach_log1p _foreach_log2 _foreach_max _foreach_maximum
        _foreach_minimum _foreach_mm _foreach_mul _foreach_neg _foreach_norm _foreach_pow
        _foreach_reciprocal _foreach_round _foreach_rsqrt _foreach_sigmoid _foreach_sign
        _foreach_sin _foreach_sinh _foreach_sqrt _foreach_sub _foreach_tan _foreach_tanh
        _foreach_trunc _foreach_zero
    """,
    "fourier": """
        _fft_c2c _fft_c2r _fft_r2c fft_fft fft_fft2 fft_fftfreq fft_fftn fft_fftshift fft_hfft
        fft_hfft2 fft_hfftn fft_ifft fft_ifft2 fft_ifftn fft_ifftshift fft_ihfft fft_ihfft2
        fft_ihfftn fft_irfft fft_irfft2 fft_irfftn fft_rfft fft_rfft2 fft_rfftfreq fft_rfftn
    """,
    "functions": """
        acos acosh arccos arccosh arcsin arcsinh arctan arctan2 arctanh asin asinh atan atan2 atanh
        ceil copysign cos cosh deg2rad erf exp exp2 expm1 fix floor frac hypot ldexp log log10 log1p
        log2 logaddexp logaddexp2 logit rad2deg reciprocal round rsqrt sgn sigmoid sign signbit sin
        sinc sinh special_entr special_erf special_exp2 special_expit special_expm1 special_log1p
        special_logit special_round special_sinc special_xlog1py special_xlogy sqrt tan tanh trunc
        xlogy
    """,
    "gathers": """
        _embedding_bag _embedding_bag_forward_only embedding embedding_bag embedding_renorm gather
        index_select masked_select one_hot take take_along_dim
    """,
    "grids": """
        _grid_sampler_2d_cpu_fallback affine_grid_generator channel_shuffle grid_sampler
        grid_sampler_2d grid_sampler_3d native_channel_shuffle pixel_shuffle pixel_unshuffle
    """,
    "joins": """
        cat column_stack concat concatenate dstack flip fliplr flipud hstack repeat
        repeat_interleave repeat_interleave.Tensor roll rot90 row_stack stack tile vstack
    """,
    "linalg": """
        _linalg_det _linalg_slogdet _linalg_solve_ex cholesky_inverse cholesky_solve det inverse
        linalg_det linalg_inv linalg_inv_ex linalg_matrix_power linalg_slogdet linalg_solve
        linalg_solve_ex linalg_solve_triangular linalg_tensorinv linalg_tensorsolve linalg_vander
        logdet matrix_power slogdet triangular_solve vander
    """,
    "logic": """
        __and__ __lshift__ __or__ __rshift__ __xor__ bitwise_and bitwise_left_shift bitwise_not
        bitwise_or bitwise_right_shift bitwise_xor eq ge greater greater_equal gt isclose isfinite
        isin isinf isnan isneginf isposinf le less less_equal logical_and logical_not logical_or
        logical_xor lt ne not_equal
    """,
    "losses": """
        binary_cross_entropy binary_cross_entropy_with_logits cosine_embedding_loss
        hinge_embedding_loss huber_loss kl_div l1_loss margin_ranking_loss mse_loss poisson_nll_loss
        smooth_l1_loss soft_margin_loss triplet_margin_loss
    """,
    "magnitudes": """
        frobenius_norm linalg_matrix_norm linalg_norm linalg_vector_norm norm renorm std std_mean
        var var_mean
    """,
    "normalization": """
        _batch_norm_impl_index _batch_norm_no_update _batch_norm_with_update
        _batch_norm_with_update_functional _fused_rms_norm _native_batch_norm_legit
        _native_batch_norm_legit_functional _native_batch_norm_legit_no_training _weight_norm
        _weight_norm_interface batch_norm group_norm instance_norm layer_norm native_batch_norm
        native_group_norm native_layer_norm norm_except_dim rms_norm
    """,
    "numbers": """
        _local_scalar_dense is_nonzero item numel python::_sym_sqrt python::abs python::add
        python::and_ python::ceil python::eq python::floor python::floordiv python::ge python::gt
        python::le python::lshift python::lt python::mod python::mul python::ne python::neg
        python::or_ python::pos python::pow python::round python::rshift python::sub
        python::sym_float python::sym_int python::sym_ite python::sym_max python::sym_min
        python::sym_not python::sym_sqrt python::sym_sum python::truediv python::trunc size
        sym_numel sym_size sym_storage_offset sym_stride
    """,
    "padding": """
        _pad_circular constant_pad_nd pad pad_sequence reflection_pad1d reflection_pad2d
        reflection_pad3d replication_pad1d replication_pad2d replication_pad3d
    """,
    "pooling": """
        _adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d
        adaptive_avg_pool3d adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d avg_pool1d
        avg_pool2d avg_pool3d fractional_max_pool2d fractional_max_pool3d max_pool1d
        max_pool1d_with_indices max_pool2d max_pool2d_with_indices max_pool3d
        max_pool3d_with_indices max_unpool2d max_unpool3d
    """,
    "products": """
        _grouped_mm _int_mm addbmm addmm addmv addr baddbmm bmm chain_matmul cross dot ger inner
        kron linalg_cross linalg_matmul linalg_multi_dot linalg_vecdot linear matmul mm mv outer
        tensordot transformers::grouped_mm_fallback vdot
    """,
    "quantization": """
        _fake_quantize_per_tensor_affine_cachemask_tensor_qparams fake_quantize_per_channel_affine
        fake_quantize_per_channel_affine_cachemask fake_quantize_per_tensor_affine
        fake_quantize_per_tensor_affine_cachemask quantized_decomposed::convert_element_type
        quantized_decomposed::dequantize_per_channel
        quantized_decomposed::dequantize_per_channel_group
        quantized_decomposed::dequantize_per_tensor quantized_decomposed::dequantize_per_token
        quantized_decomposed::fake_quant_per_channel quantized_decomposed::quantize_per_channel
        quantized_decomposed::quantize_per_channel_group quantized_decomposed::quantize_per_tensor
        quantized_decomposed::quantize_per_token
    """,
    "quantization_levels": """
        quantized_decomposed::_choose_qparams_per_token_asymmetric_impl
        quantized_decomposed::choose_qparams quantized_decomposed::choose_qparams_per_token
        quantized_decomposed::choose_qparams_per_token_asymmetric
        quantized_decomposed::choose_qparams_symmetric
    """,
    "random": """
        bernoulli cauchy exponential geometric log_normal multinomial normal normal.default
        normal_functional rand rand_like randint randint_like randn randn_like randperm uniform
    """,
    "recurrent": """
        gru.input gru_cell lstm.input lstm_cell rnn_relu.input rnn_relu_cell rnn_tanh.input
        rnn_tanh_cell
    """,
    "reductions": """
        _is_all_true _is_any_true all any count_nonzero logsumexp mean nanmean nansum prod
        special_logsumexp sum sum_to_size
    """,
    "reshapes": """
        _unsafe_view adjoint atleast_1d atleast_2d atleast_3d flatten mH mT matrix_H moveaxis
        movedim numpy_T permute permute_copy ravel reshape reshape_as squeeze squeeze_copy swapaxes
        swapdims t t_copy transpose transpose_copy unflatten unsqueeze unsqueeze_copy view view_as
        view_copy
    """,
    "scatters": """
        index_add index_copy index_fill index_reduce masked_scatter put scatter scatter_add
        scatter_reduce
    """,
    "searching": """
        argwhere bincount bucketize histc nonzero nonzero_numpy nonzero_static searchsorted
        where.default
    """,
    "selection": """
        clamp clamp_max clamp_min clip heaviside masked_fill nan_to_num where
    """,
    "slices": """
        chunk dsplit hsplit narrow narrow_copy select select_copy select_scatter slice slice_copy
        slice_scatter split split_copy split_with_sizes split_with_sizes_copy tensor_split unbind
        unbind_copy unsafe_chunk unsafe_split unsafe_split_with_sizes vsplit
    """,
    "softmax": """
        _log_softmax _safe_softmax _softmax log_softmax softmax special_log_softmax special_softmax
    """,
    "sorting": """
        _unique _unique2 argsort kthvalue msort sort topk unique_consecutive unique_dim
        unique_dim_consecutive
    """,
    "special": """
        digamma erfc erfinv i0 lgamma mvlgamma special_digamma special_erfc special_erfcx
        special_erfinv special_gammaln special_i0 special_i0e special_i1 special_i1e
        special_log_ndtr special_modified_bessel_i0 special_modified_bessel_i1 special_multigammaln
        special_ndtr special_ndtri special_psi
    """,
    "spectrograms": """
        bartlett_window blackman_window hamming_window hann_window istft kaiser_window stft
    """,
    "strided": """
        _reshape_alias as_strided as_strided_copy as_strided_scatter broadcast_tensors broadcast_to
        diagonal diagonal_copy diagonal_scatter expand expand_as expand_copy fill_diagonal
        linalg_diagonal meshgrid resize resize_as unfold unfold_copy
    """,
    "subscripts": """
        _index_put_impl _unsafe_index _unsafe_index_put _unsafe_masked_index
        _unsafe_masked_index_put_accumulate index index_put
    """,
    "transformer": """
        _native_multi_head_attention _transformer_encoder_layer_fwd
    """,
    "triangles": """
        block_diag cartesian_prod combinations diag diag_embed diagflat trace tril tril_indices triu
        triu_indices
    """,
    "upsampling": """
        _upsample_bicubic2d_aa _upsample_bilinear2d_aa _upsample_lanczos2d_aa
        _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d
        upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d
        upsample_nearest2d upsample_nearest3d upsample_trilinear3d
    """,
    "vision": """
        torchvision::deform_conv2d torchvision::nms torchvision::ps_roi_align
        torchvision::ps_roi_pool torchvision::roi_align torchvision::roi_pool
    """,
}
