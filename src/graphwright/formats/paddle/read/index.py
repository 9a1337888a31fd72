"""The module that registers each op. `make generated` writes this file."""

OPS = {
    "activations": """
        brelu celu dropout elu gelu hard_shrink hard_sigmoid hard_swish hardshrink hardsigmoid
        hardswish hardtanh leaky_relu log_softmax logsigmoid maxout mish prelu relu relu6 rrelu selu
        sigmoid silu soft_relu softmax softplus softshrink softsign stanh swiglu swish tanh_shrink
        thresholded_relu
    """,
    "anchors": """
        anchor_generator box_clip box_coder density_prior_box prior_box yolo_box
    """,
    "arrays": """
        array_length array_pop array_read array_to_tensor array_write create_array lod_array_length
        read_from_array slice_array slice_array_dense tensor_array_to_tensor write_to_array
    """,
    "binary": """
        add add_n allclose atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift
        bitwise_xor copysign divide elementwise_add elementwise_div elementwise_floordiv
        elementwise_fmax elementwise_fmin elementwise_heaviside elementwise_max elementwise_min
        elementwise_mod elementwise_mul elementwise_pow elementwise_sub equal equal_all floor_divide
        fmax fmin grad_add greater_equal greater_than heaviside isclose lerp less_equal less_than
        logical_and logical_or logical_xor masked_fill maximum minimum minus multiply not_equal
        remainder subtract where
    """,
    "control": """
        if select_input while
    """,
    "convolution": """
        conv2d conv2d_transpose conv3d conv3d_transpose deformable_conv deformable_conv_v1
        depthwise_conv2d depthwise_conv2d_bias depthwise_conv2d_transpose depthwise_conv3d_bias fold
        unfold
    """,
    "images": """
        affine_grid channel_shuffle grid_sample grid_sampler pixel_shuffle pixel_unshuffle
        shuffle_channel temporal_shift
    """,
    "indexing": """
        embedding gather gather_nd gather_tree index_add index_put index_sample index_select
        legacy_one_hot lookup_table lookup_table_v2 masked_select multiplex nonzero one_hot
        one_hot_v2 put_along_axis repeat_interleave repeat_interleave_with_tensor_index scatter
        scatter_nd_add take_along_axis where_index
    """,
    "losses": """
        bce_loss cross_entropy_with_softmax huber_loss label_smooth log_loss
        sigmoid_cross_entropy_with_logits softmax_with_cross_entropy
    """,
    "nms": """
        matrix_nms multiclass_nms multiclass_nms2 multiclass_nms3 nms
    """,
    "normalization": """
        affine_channel batch_norm data_norm group_norm instance_norm layer_norm lrn norm rms_norm
        spectral_norm sync_batch_norm
    """,
    "pooling": """
        lp_pool2d max_pool2d_with_index max_pool3d_with_index pool2d pool3d unpool unpool3d
    """,
    "products": """
        addmm baddbmm bilinear bilinear_tensor_product bmm cos_sim cross det determinant diag
        diag_embed diag_v2 diagonal dot einsum fc inverse kron legacy_diag legacy_matmul linear_v2
        matmul matmul_v2 matmul_with_flatten matrix_power mul mv trace tril tril_triu triu
    """,
    "quantization": """
        dequantize_abs_max dequantize_linear fake_channel_wise_dequantize_max_abs
        fake_channel_wise_quantize_abs_max fake_channel_wise_quantize_dequantize_abs_max
        fake_dequantize_max_abs fake_quantize_abs_max fake_quantize_dequantize_abs_max
        fake_quantize_dequantize_moving_average_abs_max fake_quantize_moving_average_abs_max
        fake_quantize_range_abs_max moving_average_abs_max_scale quantize_linear
    """,
    "recurrent": """
        rnn
    """,
    "reductions": """
        all amax amin any clip_by_norm cumprod cumsum dist frobenius_norm logcumsumexp logsumexp max
        mean mean_all min nansum p_norm prod reduce_all reduce_amax reduce_amin reduce_any
        reduce_max reduce_mean reduce_min reduce_prod reduce_sum squared_l2_norm std sum var
        variance
    """,
    "regions": """
        collect_fpn_proposals distribute_fpn_proposals generate_proposals generate_proposals_v2
        legacy_generate_proposals psroi_pool roi_align roi_pool
    """,
    "resize": """
        bicubic_interp bicubic_interp_v2 bilinear_interp bilinear_interp_v2 interp_antialias
        legacy_bicubic_interp legacy_bilinear_interp legacy_linear_interp legacy_nearest_interp
        legacy_trilinear_interp linear_interp linear_interp_v2 nearest_interp nearest_interp_v2
        trilinear_interp trilinear_interp_v2
    """,
    "shape": """
        assign broadcast_tensors concat depend expand expand_as expand_as_v2 expand_v2 flatten
        flatten2 flatten_contiguous_range flip is_empty legacy_expand legacy_expand_as memcpy
        memcpy_d2h memcpy_h2d meshgrid numel print reshape reshape2 reverse roll shape shape64
        share_data size split split_with_num squeeze squeeze2 stack tile transpose transpose2 unbind
        unsqueeze unsqueeze2 unstack view_shape
    """,
    "signal": """
        as_complex as_real complex conj fft_c2c fft_c2r fft_r2c frame imag overlap_add real
    """,
    "slicing": """
        crop crop_tensor pad pad2d pad3d partial_concat partial_sum set_value set_value_with_tensor
        slice strided_slice
    """,
    "sorting": """
        arg_max arg_min argmax argmin argsort bincount cummax cummin kthvalue max_with_index median
        min_with_index mode searchsorted top_k top_k_v2 topk unique unique_consecutive
    """,
    "tagging": """
        viterbi_decode
    """,
    "unary": """
        abs acos acosh asin asinh atan atanh bitwise_not cast ceil clip cos cosh digamma erf erfinv
        exp expm1 floor gammaln increment isfinite isfinite_v2 isinf isinf_v2 isnan isnan_v2 lgamma
        log log10 log1p log2 logical_not logit pow reciprocal rint round rsqrt scale sign sin sinh
        sqrt square tan tanh trunc
    """,
    "values": """
        arange assign_value bernoulli empty empty_like eye fill fill_any fill_any_like fill_constant
        fill_constant_batch_size_like fill_zeros_like full full_batch_size_like full_int_array
        full_like full_with_tensor gaussian gaussian_random linspace logspace multinomial ones
        ones_like randint range sequence_mask tril_indices triu_indices uniform uniform_random zeros
        zeros_like
    """,
}
