/* ATB's C functions, with their arguments as the torch_npu wheel passes them. */
#include "exec/atb/capture.h"
#include "exec/atb/operation.h"

#define EXPORTED(name, ...)                                          \
    __attribute__((visibility("default"))) Status name(__VA_ARGS__); \
    Status name(__VA_ARGS__)

/* Defines the launch, and begins the definition of the call that plans. */
#define FUNCTION(name, ...)                                                                   \
    extern const Operator atb_operator_##name;                                                \
    EXPORTED(Atb##name, void *workspace, uint64_t workspaceSize, AtbOperation *operation,     \
             AtbContext *context) {                                                           \
        return atb_function_launch(&atb_operator_##name, workspace, workspaceSize, operation, \
                                   context);                                                  \
    }                                                                                         \
    EXPORTED(Atb##name##GetWorkspaceSize, __VA_ARGS__, uint64_t *workspaceSize,               \
             AtbOperation **operation, AtbContext *context)

#define PLAN(name, ...)                                                                          \
    atb_function_plan(&atb_operator_##name, (Argument[]){__VA_ARGS__}, workspaceSize, operation, \
                      context)

#define INT(value) {.integer = (value)}
#define FLOAT(value) {.real = (value)}

typedef const aclTensor *In;
typedef aclTensor *Out;

FUNCTION(PagedCacheLoad, In keyCache, In valueCache, In blockTable, In contextLens, Out key,
         Out value, In seqStarts, int8_t kvCacheCfg, bool isCumsum, bool hasSeqStarts) {
    return PLAN(PagedCacheLoad, {keyCache}, {valueCache}, {blockTable}, {contextLens}, {key},
                {value}, {seqStarts}, INT(kvCacheCfg), INT(isCumsum), INT(hasSeqStarts));
}

FUNCTION(FusedAddTopkDiv, In x, In addNum, In mappingNum, In mappingTable, int64_t groupNum,
         int64_t groupTopk, int64_t n, int64_t k, int activationType, bool isNorm, float scale,
         bool enableExpertMapping, Out y, Out indices) {
    return PLAN(FusedAddTopkDiv, {x}, {addNum}, {mappingNum}, {mappingTable}, INT(groupNum),
                INT(groupTopk), INT(n), INT(k), INT(activationType), INT(isNorm), FLOAT(scale),
                INT(enableExpertMapping), {y}, {indices});
}

FUNCTION(SelfAttentionPrefixEncoder, In query, In key, In value, In blockTable, In mask, In seqLen,
         In contextLens, In slopes, int maskType, int64_t headNum, int64_t kvHeadNum, float qkScale,
         Out out) {
    return PLAN(SelfAttentionPrefixEncoder, {query}, {key}, {value}, {blockTable}, {mask}, {seqLen},
                {contextLens}, {slopes}, INT(maskType), INT(headNum), INT(kvHeadNum),
                FLOAT(qkScale), {out});
}

FUNCTION(MLA, In qNope, In qRope, In ctkv, In kRope, In blockTable, In contextLens, In mask,
         In qSeqLen, In qkDescale, In pvDescale, int64_t headNum, float qkScale, int64_t kvHeadNum,
         int maskType, int calcType, int cacheMode, Out out, Out lse) {
    return PLAN(MLA, {qNope}, {qRope}, {ctkv}, {kRope}, {blockTable}, {contextLens}, {mask},
                {qSeqLen}, {qkDescale}, {pvDescale}, INT(headNum), FLOAT(qkScale), INT(kvHeadNum),
                INT(maskType), INT(calcType), INT(cacheMode), {out}, {lse});
}

FUNCTION(RingMLA, In qNope, In qRope, In kNope, In kRope, In value, In mask, In seqLen, In prevOut,
         In prevLse, int64_t headNum, int64_t kvHeadNum, float qkScale, int kernelType,
         int maskType, int inputLayout, int calcType, Out out, Out lse) {
    return PLAN(RingMLA, {qNope}, {qRope}, {kNope}, {kRope}, {value}, {mask}, {seqLen}, {prevOut},
                {prevLse}, INT(headNum), INT(kvHeadNum), FLOAT(qkScale), INT(kernelType),
                INT(maskType), INT(inputLayout), INT(calcType), {out}, {lse},
                INT(atb_has_two_rows(seqLen)));
}
