"""The headers that llama.cpp's backend includes declare the operators that it calls."""

from pyacl import api
from support.toolkit import CXX, INCLUDE, WARNINGS, run

HEADERS = """
    abs add add_rms_norm addcdiv arange argmax argsort avgpool2d batch_matmul cast cat clamp
    constant_pad_nd convolution copy cos cumsum div elu embedding eq_tensor exp fill_scalar
    fused_infer_attention_score_v2 gather_v2 geglu gelu gelu_v2 ger group_norm grouped_matmul_v3
    gt_scalar hardsigmoid hardswish im2col index_copy index_fill_tensor index_select layer_norm
    leaky_relu log logical_not logsoftmax masked_fill_scalar matmul max_pool mean mm mul mv neg norm
    permute pow pow_tensor_tensor recurrent_gated_delta_rule reduce_sum reflection_pad1d relu repeat
    repeat_interleave rms_norm roll scatter sigmoid sign silu sin slice softmax
    softmax_cross_entropy_with_logits softplus sqrt sub sum swi_glu tanh threshold
    trans_matmul_weight triangular_solve tril triu upsample_nearest_2d weight_quant_batch_matmul_v2
    zero
"""
OPERATORS = """
    Abs Add AddRmsNorm Arange ArgMax Argsort AvgPool2d BatchMatMul Cast Cat Clamp ClampMin
    ConstantPadNd Convolution Cos Cumsum Div Elu EqTensor Exp FusedInferAttentionScoreV2 GatherV2
    GeGluV3 Gelu GeluV2 GroupNorm GtScalar Hardsigmoid Hardswish Im2col IndexSelect InplaceAdd
    InplaceAdds InplaceClampMax InplaceCopy InplaceCos InplaceDiv InplaceDivs InplaceExp
    InplaceFillScalar InplaceIndexCopy InplaceIndexFillTensor InplaceMul InplaceMuls
    InplacePowTensorTensor InplaceSin InplaceSub InplaceSubs InplaceThreshold InplaceTriu
    InplaceZero LayerNorm LeakyRelu Log Matmul MaxPool Mean Mm Mul Muls Mv Neg Norm Permute
    PowScalarTensor ReduceSum ReflectionPad1d Relu Repeat RepeatInterleaveIntWithDim RmsNorm Roll
    Sigmoid Sign Silu Sin Slice Softmax SoftmaxCrossEntropyWithLogits Softplus Sqrt Sub SwiGlu Tanh
    TransMatmulWeight TriangularSolve Tril Triu UpsampleNearest2d WeightQuantBatchMatmulV2
"""

# It declares this one itself, with a const output, so none of its headers may.
OWN_DECLARATION = """
extern "C" aclnnStatus aclnnRotaryPositionEmbeddingGetWorkspaceSize(const aclTensor *,
    const aclTensor *, const aclTensor *, int64_t, const aclTensor *, uint64_t *, aclOpExecutor **);
"""


def test_its_headers_declare_its_operators():
    text = "".join(f"#include <aclnnop/aclnn_{name}.h>\n" for name in HEADERS.split())
    text += "".join(f"auto *{name} = aclnn{name}GetWorkspaceSize;\n" for name in OPERATORS.split())
    command = [*CXX, "-xc++", *WARNINGS, "-fsyntax-only", f"-I{INCLUDE}", f"-I{INCLUDE}/aclnn", "-"]
    run(command, input=text + OWN_DECLARATION, activate=False)


def test_a_header_without_operators_promises_none():
    assert "GetWorkspaceSize" not in (INCLUDE / "aclnnop/aclnn_ger.h").read_text()
    assert not hasattr(api, "aclnnGer")
