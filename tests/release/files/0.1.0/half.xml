<?xml version="1.0"?>
<net name="g" version="11">
	<layers>
		<layer id="0" name="x" type="Parameter" version="opset1">
			<data shape="?,2,?" element_type="f32" />
			<output>
				<port id="0" precision="FP32" names="x"><dim>-1</dim><dim>2</dim><dim>-1</dim></port>
			</output>
		</layer>
		<layer id="1" name="kernel_compressed" type="Const" version="opset1">
			<data element_type="f16" shape="16,2,3" offset="0" size="192" />
			<output>
				<port id="0" precision="FP16"><dim>16</dim><dim>2</dim><dim>3</dim></port>
			</output>
		</layer>
		<layer id="2" name="kernel" type="Convert" version="opset1">
			<data destination_type="f32" />
			<input>
				<port id="0" precision="FP16"><dim>16</dim><dim>2</dim><dim>3</dim></port>
			</input>
			<output>
				<port id="1" precision="FP32" names="kernel"><dim>16</dim><dim>2</dim><dim>3</dim></port>
			</output>
			<rt_info><attribute name="decompression" version="0" /></rt_info>
		</layer>
		<layer id="3" name="c" type="Convolution" version="opset1">
			<data strides="1" dilations="1" pads_begin="1" pads_end="1" auto_pad="explicit" />
			<input>
				<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>-1</dim></port>
				<port id="1" precision="FP32"><dim>16</dim><dim>2</dim><dim>3</dim></port>
			</input>
			<output>
				<port id="2" precision="FP32" names="c"><dim>-1</dim><dim>16</dim><dim>-1</dim></port>
			</output>
		</layer>
		<layer id="4" name="hidden" type="ReLU" version="opset1">
			<input>
				<port id="0" precision="FP32"><dim>-1</dim><dim>16</dim><dim>-1</dim></port>
			</input>
			<output>
				<port id="1" precision="FP32" names="hidden"><dim>-1</dim><dim>16</dim><dim>-1</dim></port>
			</output>
		</layer>
		<layer id="5" name="trips" type="ShapeOf" version="opset1">
			<input>
				<port id="0" precision="FP32"><dim>-1</dim><dim>2</dim><dim>-1</dim></port>
			</input>
			<output>
				<port id="1" precision="I64"><dim>3</dim></port>
			</output>
		</layer>
		<layer id="6" name="constant" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="192" size="8" />
			<output>
				<port id="0" precision="I64"></port>
			</output>
		</layer>
		<layer id="7" name="constant_1" type="Const" version="opset1">
			<data element_type="i64" shape="" offset="200" size="8" />
			<output>
				<port id="0" precision="I64"></port>
			</output>
		</layer>
		<layer id="8" name="trips_1" type="Gather" version="opset8">
			<data batch_dims="0" />
			<input>
				<port id="0" precision="I64"><dim>3</dim></port>
				<port id="1" precision="I64"></port>
				<port id="2" precision="I64"></port>
			</input>
			<output>
				<port id="3" precision="I64" names="trips"></port>
			</output>
		</layer>
		<layer id="9" name="constant_2" type="Const" version="opset1">
			<data element_type="boolean" shape="" offset="208" size="1" />
			<output>
				<port id="0" precision="BOOL"></port>
			</output>
		</layer>
		<layer id="10" name="w_compressed" type="Const" version="opset1">
			<data element_type="f16" shape="16,20" offset="212" size="640" />
			<output>
				<port id="0" precision="FP16"><dim>16</dim><dim>20</dim></port>
			</output>
		</layer>
		<layer id="11" name="w" type="Convert" version="opset1">
			<data destination_type="f32" />
			<input>
				<port id="0" precision="FP16"><dim>16</dim><dim>20</dim></port>
			</input>
			<output>
				<port id="1" precision="FP32" names="w"><dim>16</dim><dim>20</dim></port>
			</output>
			<rt_info><attribute name="decompression" version="0" /></rt_info>
		</layer>
		<layer id="12" name="y" type="MatMul" version="opset1">
			<data transpose_a="true" transpose_b="false" />
			<input>
				<port id="0" precision="FP32"><dim>-1</dim><dim>16</dim><dim>-1</dim></port>
				<port id="1" precision="FP32"><dim>16</dim><dim>20</dim></port>
			</input>
			<output>
				<port id="2" precision="FP32" names="y"><dim>-1</dim><dim>-1</dim><dim>20</dim></port>
			</output>
		</layer>
		<layer id="13" name="state" type="Loop" version="opset5">
			<input>
				<port id="0" precision="I64"></port>
				<port id="1" precision="BOOL"></port>
				<port id="2" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>20</dim></port>
				<port id="3" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>20</dim></port>
			</input>
			<output>
				<port id="4" precision="FP32" names="state"><dim>-1</dim><dim>-1</dim><dim>20</dim></port>
			</output>
			<body>
				<layers>
					<layer id="0" name="input" type="Parameter" version="opset1">
						<data shape="" element_type="i64" />
						<output>
							<port id="0" precision="I64"></port>
						</output>
					</layer>
					<layer id="1" name="input_1" type="Parameter" version="opset1">
						<data shape="?,1..,20" element_type="f32" />
						<output>
							<port id="0" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>20</dim></port>
						</output>
					</layer>
					<layer id="2" name="input_2" type="Parameter" version="opset1">
						<data shape="?,1..,20" element_type="f32" />
						<output>
							<port id="0" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>20</dim></port>
						</output>
					</layer>
					<layer id="3" name="sum" type="Add" version="opset1">
						<data auto_broadcast="numpy" />
						<input>
							<port id="0" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>20</dim></port>
							<port id="1" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>20</dim></port>
						</input>
						<output>
							<port id="2" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>20</dim></port>
						</output>
					</layer>
					<layer id="4" name="next" type="Tanh" version="opset1">
						<input>
							<port id="0" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>20</dim></port>
						</input>
						<output>
							<port id="1" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>20</dim></port>
						</output>
					</layer>
					<layer id="5" name="constant_3" type="Const" version="opset1">
						<data element_type="boolean" shape="" offset="208" size="1" />
						<output>
							<port id="0" precision="BOOL"></port>
						</output>
					</layer>
					<layer id="6" name="/sink_port_0" type="Result" version="opset1">
						<input>
							<port id="0" precision="BOOL"></port>
						</input>
					</layer>
					<layer id="7" name="/sink_port_0_1" type="Result" version="opset1">
						<input>
							<port id="0" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>20</dim></port>
						</input>
					</layer>
				</layers>
				<edges>
					<edge from-layer="1" from-port="0" to-layer="3" to-port="0" />
					<edge from-layer="2" from-port="0" to-layer="3" to-port="1" />
					<edge from-layer="3" from-port="2" to-layer="4" to-port="0" />
					<edge from-layer="5" from-port="0" to-layer="6" to-port="0" />
					<edge from-layer="4" from-port="1" to-layer="7" to-port="0" />
				</edges>
			</body>
			<port_map>
				<input external_port_id="2" internal_layer_id="1" />
				<input external_port_id="3" internal_layer_id="2" />
				<input external_port_id="-1" internal_layer_id="0" purpose="current_iteration" />
				<output external_port_id="4" internal_layer_id="7" />
				<output external_port_id="-1" internal_layer_id="6" purpose="execution_condition" />
			</port_map>
			<back_edges>
				<edge from-layer="7" to-layer="1" />
			</back_edges>
		</layer>
		<layer id="14" name="y/sink_port_0" type="Result" version="opset1">
			<input>
				<port id="0" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>20</dim></port>
			</input>
		</layer>
		<layer id="15" name="state/sink_port_0" type="Result" version="opset1">
			<input>
				<port id="0" precision="FP32"><dim>-1</dim><dim>-1</dim><dim>20</dim></port>
			</input>
		</layer>
	</layers>
	<edges>
		<edge from-layer="1" from-port="0" to-layer="2" to-port="0" />
		<edge from-layer="0" from-port="0" to-layer="3" to-port="0" />
		<edge from-layer="2" from-port="1" to-layer="3" to-port="1" />
		<edge from-layer="3" from-port="2" to-layer="4" to-port="0" />
		<edge from-layer="0" from-port="0" to-layer="5" to-port="0" />
		<edge from-layer="5" from-port="1" to-layer="8" to-port="0" />
		<edge from-layer="6" from-port="0" to-layer="8" to-port="1" />
		<edge from-layer="7" from-port="0" to-layer="8" to-port="2" />
		<edge from-layer="10" from-port="0" to-layer="11" to-port="0" />
		<edge from-layer="4" from-port="1" to-layer="12" to-port="0" />
		<edge from-layer="11" from-port="1" to-layer="12" to-port="1" />
		<edge from-layer="8" from-port="3" to-layer="13" to-port="0" />
		<edge from-layer="9" from-port="0" to-layer="13" to-port="1" />
		<edge from-layer="12" from-port="2" to-layer="13" to-port="2" />
		<edge from-layer="12" from-port="2" to-layer="13" to-port="3" />
		<edge from-layer="12" from-port="2" to-layer="14" to-port="0" />
		<edge from-layer="13" from-port="4" to-layer="15" to-port="0" />
	</edges>
	<rt_info>
		<graphwright>
			<version value="0.1.0" />
			<dim_names value="{&quot;x&quot;: [&quot;batch size&quot;, null, &quot;t&quot;]}" />
			<metadata value="{&quot;purpose&quot;: &quot;a fixture&quot;}" />
		</graphwright>
	</rt_info>
</net>
