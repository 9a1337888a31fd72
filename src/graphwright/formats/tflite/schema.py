"""The tables of the TFLite schema that we read. A test holds them against the published one.

A table lists its fields in the order of their slots, as `name:type` or `name:type=default`. A dash
is a deprecated slot, and `[type]` a vector. Any other default is 0.
"""

TABLES = {
    "Model": """
        version:u32 operator_codes:[OperatorCode] subgraphs:[SubGraph] description:string
        buffers:[Buffer] metadata_buffer:[i32] metadata:[Metadata] signature_defs:[SignatureDef]
        external_buffer_groups:[ExternalBufferGroup] external_buffers:[ExternalBuffer]
    """,
    "OperatorCode": "deprecated_builtin_code:i8 custom_code:string version:i32=1 builtin_code:i32",
    "SubGraph": """
        tensors:[Tensor] inputs:[i32] outputs:[i32] operators:[Operator] name:string
        debug_metadata_index:i32=-1
    """,
    "Operator": """
        opcode_index:u32 inputs:[i32] outputs:[i32] builtin_options_type:u8 builtin_options:union
        custom_options:[u8] custom_options_format:i8 mutating_variable_inputs:[bool]
        intermediates:[i32] large_custom_options_offset:u64 large_custom_options_size:u64
        builtin_options2_type:u8 builtin_options2:union debug_metadata_index:i32=-1
    """,
    "Tensor": """
        shape:[i32] type:i8 buffer:u32 name:string quantization:QuantizationParameters
        is_variable:bool sparsity:SparsityParameters shape_signature:[i32] has_rank:bool
        variant_tensors:[VariantSubType] external_buffer:u32
    """,
    "Buffer": "data:[u8] offset:u64 size:u64",
    "SignatureDef": """
        inputs:[TensorMap] outputs:[TensorMap] signature_key:string - subgraph_index:u32
    """,
    "TensorMap": "name:string tensor_index:u32",
    "QuantizationParameters": """
        min:[f32] max:[f32] scale:[f32] zero_point:[i64] details_type:u8 details:union
        quantized_dimension:i32
    """,
    "BlockwiseQuantization": "scales:i32 zero_points:i32 block_size:i32 block_shape:[i32]",
    "SparsityParameters": "traversal_order:[i32] block_map:[i32] dim_metadata:[DimensionMetadata]",
    "DimensionMetadata": """
        format:i8 dense_size:i32 array_segments_type:u8 array_segments:union array_indices_type:u8
        array_indices:union
    """,
    "Int32Vector": "values:[i32]",
    "Uint16Vector": "values:[u16]",
    "Uint8Vector": "values:[u8]",
    "Conv2DOptions": """
        padding:Padding stride_w:i32 stride_h:i32 fused_activation_function:ActivationFunctionType
        dilation_w_factor:i32=1 dilation_h_factor:i32=1 quantized_bias_type:i8
    """,
    "DepthwiseConv2DOptions": """
        padding:Padding stride_w:i32 stride_h:i32 depth_multiplier:i32
        fused_activation_function:ActivationFunctionType dilation_w_factor:i32=1
        dilation_h_factor:i32=1
    """,
    "Pool2DOptions": """
        padding:Padding stride_w:i32 stride_h:i32 filter_width:i32 filter_height:i32
        fused_activation_function:ActivationFunctionType
    """,
    "SVDFOptions": """
        rank:i32 fused_activation_function:ActivationFunctionType asymmetric_quantize_inputs:bool
    """,
    "RNNOptions": """
        fused_activation_function:ActivationFunctionType asymmetric_quantize_inputs:bool
    """,
    "FullyConnectedOptions": """
        fused_activation_function:ActivationFunctionType weights_format:i8 keep_num_dims:bool
        asymmetric_quantize_inputs:bool quantized_bias_type:i8 quant_spec:[u8]
    """,
    "SoftmaxOptions": "beta:f32",
    "ConcatenationOptions": "axis:i32 fused_activation_function:ActivationFunctionType",
    "AddOptions": "fused_activation_function:ActivationFunctionType pot_scale_int16:bool=1",
    "L2NormOptions": "fused_activation_function:ActivationFunctionType",
    "LocalResponseNormalizationOptions": "radius:i32 bias:f32 alpha:f32 beta:f32",
    "LSTMOptions": """
        fused_activation_function:ActivationFunctionType cell_clip:f32 proj_clip:f32
        kernel_type:LSTMKernelType asymmetric_quantize_inputs:bool
    """,
    "ResizeBilinearOptions": "- - align_corners:bool half_pixel_centers:bool",
    "ReshapeOptions": "new_shape:[i32]",
    "SpaceToDepthOptions": "block_size:i32",
    "EmbeddingLookupSparseOptions": "combiner:CombinerType",
    "MulOptions": "fused_activation_function:ActivationFunctionType",
    "GatherOptions": "axis:i32 batch_dims:i32",
    "ReducerOptions": "keep_dims:bool",
    "SubOptions": "fused_activation_function:ActivationFunctionType pot_scale_int16:bool=1",
    "DivOptions": "fused_activation_function:ActivationFunctionType",
    "SqueezeOptions": "squeeze_dims:[i32]",
    "SequenceRNNOptions": """
        time_major:bool fused_activation_function:ActivationFunctionType
        asymmetric_quantize_inputs:bool
    """,
    "StridedSliceOptions": """
        begin_mask:i32 end_mask:i32 ellipsis_mask:i32 new_axis_mask:i32 shrink_axis_mask:i32
        offset:bool
    """,
    "SplitOptions": "num_splits:i32",
    "CastOptions": "in_data_type:i8 out_data_type:i8",
    "ArgMaxOptions": "output_type:i8",
    "TransposeConvOptions": """
        padding:Padding stride_w:i32 stride_h:i32 fused_activation_function:ActivationFunctionType
        quantized_bias_type:i8
    """,
    "SparseToDenseOptions": "validate_indices:bool",
    "ShapeOptions": "out_type:i8",
    "ArgMinOptions": "output_type:i8",
    "FakeQuantOptions": "min:f32 max:f32 num_bits:i32 narrow_range:bool",
    "PackOptions": "values_count:i32 axis:i32",
    "OneHotOptions": "axis:i32",
    "UnpackOptions": "num:i32 axis:i32",
    "BidirectionalSequenceLSTMOptions": """
        fused_activation_function:ActivationFunctionType cell_clip:f32 proj_clip:f32
        merge_outputs:bool time_major:bool=1 asymmetric_quantize_inputs:bool
    """,
    "BidirectionalSequenceRNNOptions": """
        time_major:bool fused_activation_function:ActivationFunctionType merge_outputs:bool
        asymmetric_quantize_inputs:bool
    """,
    "UnidirectionalSequenceLSTMOptions": """
        fused_activation_function:ActivationFunctionType cell_clip:f32 proj_clip:f32 time_major:bool
        asymmetric_quantize_inputs:bool diagonal_recurrent_tensors:bool
    """,
    "ResizeNearestNeighborOptions": "align_corners:bool half_pixel_centers:bool",
    "LeakyReluOptions": "alpha:f32",
    "MirrorPadOptions": "mode:MirrorPadMode",
    "SplitVOptions": "num_splits:i32",
    "UniqueOptions": "idx_out_type:i8=2",
    "ReverseSequenceOptions": "seq_dim:i32 batch_dim:i32",
    "IfOptions": "then_subgraph_index:i32 else_subgraph_index:i32",
    "WhileOptions": "cond_subgraph_index:i32 body_subgraph_index:i32",
    "DepthToSpaceOptions": "block_size:i32",
    "BatchMatMulOptions": "adj_x:bool adj_y:bool asymmetric_quantize_inputs:bool",
    "CumsumOptions": "exclusive:bool reverse:bool",
    "CallOnceOptions": "init_subgraph_index:i32",
    "Conv3DOptions": """
        padding:Padding stride_d:i32 stride_w:i32 stride_h:i32
        fused_activation_function:ActivationFunctionType dilation_d_factor:i32=1
        dilation_w_factor:i32=1 dilation_h_factor:i32=1
    """,
    "VarHandleOptions": "container:string shared_name:string",
    "RandomOptions": "seed:i64 seed2:i64",
    "BucketizeOptions": "boundaries:[f32]",
    "GeluOptions": "approximate:bool",
    "StablehloScatterOptions": """
        indices_are_sorted:bool update_window_dims:[i64] inserted_window_dims:[i64]
        scatter_dims_to_operand_dims:[i64] index_vector_dim:i64 unique_indices:bool
        update_computation_subgraph_index:i32
    """,
    "StablehloPadOptions": "edge_padding_low:[i64] edge_padding_high:[i64] interior_padding:[i64]",
    "StablehloReduceWindowOptions": """
        window_dimensions:[i64] window_strides:[i64] base_dilations:[i64] window_dilations:[i64]
        padding:[i64] body_subgraph_index:i32
    """,
    "StablehloGatherOptions": """
        offset_dims:[i64] collapsed_slice_dims:[i64] start_index_map:[i64] index_vector_dim:i64
        slice_sizes:[i64] indices_are_sorted:bool
    """,
    "ReduceWindowOptions": "reduce_function:ReduceWindowFunction",
    "StableHLOCompositeOptions": """
        name:string decomposition_subgraph_index:i32 composite_attributes:[u8]
        composite_attributes_format:i8 version:i32
    """,
    "StablehloCaseOptions": "branch_subgraph_indices:[i32]",
}
