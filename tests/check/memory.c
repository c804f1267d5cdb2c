/* Bounds, lifetimes and values of memory, and handles. */
#include "cases.h"

#include "acl/acl_op_compiler.h"
#include "aclnnop/aclnn_addmm.h"
#include "pyacl/custom_op.h"

/* out-of-bounds */

CASE(views_leave_their_allocation) {
    FINDS("out-of-bounds 3");
    Scene s = begin();
    IS(BUG, !!negate(strided(s.x, COUNT, 1, 3 * COUNT + BUG), vector(s.y), NULL, s.a));
    IS(BUG, !!negate(vector(s.x), strided(s.y, COUNT, 4 + BUG, 0), NULL, s.a));
    IS(BUG, !!negate(vector(s.x + PAGE - (BUG ? 0 : BYTES)), vector(s.y), NULL, s.a));
    end(s);
}

CASE(copies_leave_their_allocation) {
    FINDS("out-of-bounds 4");
    Scene s = begin();
    IS(BUG, !!aclrtMemcpy(s.x + BUG, PAGE, s.host, PAGE, H2D));
    IS(BUG, !!aclrtMemcpyAsync(s.x, PAGE, s.host + BUG, PAGE, H2D, s.a));
    IS(BUG, !!aclrtMemcpy2dAsync(s.y, 64, s.x, 8, 8, 64 + BUG, D2D, s.a));
    IS(BUG, !!aclrtMemsetAsync(s.x + BUG, PAGE, 0, PAGE, s.a));
    end(s);
}

CASE(counts_pass_the_declared_size) {
    FINDS("out-of-bounds 3");
    Scene s = begin();
    char ordinary[8];
    IS(BUG, !!aclrtMemset(s.x, PAGE, 0, PAGE + BUG));
    IS(BUG, !!aclrtMemcpy(s.x, 8, s.y, 8 + BUG, D2D));
    IS(BUG, !!aclrtMemcpy(ordinary, 8, s.y, 8 + BUG, D2H));
    end(s);
}

CASE(a_workspace_is_smaller_than_it_claims) {
    FINDS("out-of-bounds 1");
    Scene s = begin();
    IS(BUG, !!shift(s.x, s.y + (BUG ? PAGE - 512 : 0), s.a));
    end(s);
}

CASE(a_copy_reaches_a_piece_that_was_never_mapped) {
    FINDS("out-of-bounds 1");
    Scene s = begin();
    Mapping mapping = map_piece();
    IS(BUG, !!aclrtMemset(mapping.address, PIECE + 1, 0, PIECE + BUG));
    OK(aclrtUnmapMem(mapping.address));
    release_unmapped(mapping);
    end(s);
}

CASE(as_strided_leaves_its_storage) {
    FINDS("out-of-bounds 1");
    Scene s = begin();
    int64_t count = COUNT, one = 1, values[] = {COUNT, 1, BUG}; /* size, stride and offset */
    aclTensorDesc *descs[5];
    aclDataBuffer *buffers[5];
    for (int i = 0; i < 5; i++) {
        if (i == 0 || i == 4) {
            descs[i] = aclCreateTensorDesc(ACL_FLOAT, 1, &count, ACL_FORMAT_ND);
            buffers[i] = aclCreateDataBuffer(i == 0 ? s.x : s.y, BYTES);
        } else {
            descs[i] = aclCreateTensorDesc(ACL_INT64, 1, &one, ACL_FORMAT_ND);
            OK(aclSetTensorPlaceMent(descs[i], ACL_MEMTYPE_HOST));
            buffers[i] = aclCreateDataBuffer(&values[i - 1], sizeof *values);
        }
    }
    IS(BUG, !!aclopExecuteV2("AsStrided", 4, descs, buffers, 1, descs + 4, buffers + 4, NULL, s.a));
    for (int i = 0; i < 5; i++) {
        aclDestroyTensorDesc(descs[i]);
        OK(aclDestroyDataBuffer(buffers[i]));
    }
    end(s);
}

static aclError touch(pyaclCall *call) {
    volatile float *x = pyaclGetArgument(call, "x")->data;
    int64_t at = pyaclGetArgument(call, "at")->integer;
    if (pyaclGetArgument(call, "writes")->integer) {
        x[at] = 1;
    } else {
        (void)x[at];
    }
    return ACL_SUCCESS;
}
PYACL_OPERATOR(Touch, NULL, touch, PYACL_INOUT(x, "float32"), PYACL_INT(at), PYACL_BOOL(writes))

static void touch_element(int64_t count, int64_t at, bool writes, aclrtStream stream) {
    void *data = device_zeros(count * sizeof(float));
    aclTensor *x = strided(data, count, 1, 0);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    OK(aclnnTouchGetWorkspaceSize(x, at, writes, &size, &executor));
    OK(aclnnTouch(NULL, size, executor, stream));
    OK(aclrtSynchronizeStream(stream));
    OK(aclDestroyTensor(x));
    OK(aclrtFree(data));
}

CASE(a_kernel_writes_outside_its_tensor) {
    FINDS("out-of-bounds 3");
    Scene s = begin();
    touch_element(100, 99 + BUG, true, s.a);
    touch_element(16384, 16383 + BUG, true, s.a);
    touch_element(100, -BUG, true, s.a);
    end(s);
}

CASE(a_kernel_reads_outside_its_tensor) {
    FINDS("out-of-bounds 2");
    Scene s = begin();
    touch_element(16384, 16383 + BUG, false, s.a);
    touch_element(100, -BUG, false, s.a);
    end(s);
}

CASE(host_code_runs_off_pinned_memory) {
    FINDS("out-of-bounds 1");
    Scene s = begin();
    load(s.host - BUG);
    end(s);
}

/* use-after-free and invalid-free */

CASE(freed_device_memory_is_used) {
    FINDS("use-after-free 4");
    Scene s = begin();
    char *freed = device_zeros(BYTES);
    OK(aclrtFree(freed));
    char *next = device_zeros(BYTES), *used = BUG ? freed : next;
    IS(BUG, !!aclrtMemcpy(s.host, BYTES, used, BYTES, D2H));
    IS(BUG, !!aclrtMemset(used, BYTES, 0, BYTES));
    IS(BUG, !!negate(vector(used), vector(s.y), NULL, s.a));
    load(BUG ? freed : s.host);
    OK(aclrtSynchronizeStream(s.a));
    OK(aclrtFree(next));
    end(s);
}

CASE(freed_pinned_memory_is_used) {
    FINDS("use-after-free 2");
    Scene s = begin();
    char *freed = pinned_zeros(BYTES), *used = BUG ? freed : s.host;
    OK(aclrtFreeHost(freed));
    load(used);
    OK(aclrtMemcpyAsync(s.x, BYTES, used, BYTES, H2D, s.a));
    end(s);
}

CASE(unmapped_memory_is_used) {
    FINDS("use-after-free 2");
    Scene s = begin();
    Mapping mapping = map_piece();
    OK(aclrtUnmapMem(mapping.address));
    IS(BUG, !!negate(vector(BUG ? mapping.address : s.x), vector(s.y), NULL, s.a));
    load(BUG ? mapping.address : s.host);
    release_unmapped(mapping);
    end(s);
}

CASE(memory_is_used_after_a_reset) {
    FINDS("leak 1, use-after-free 1");
    OK(aclInit(NULL));
    OK(aclrtSetDevice(0));
    char *old = device_zeros(BYTES);
    OK(BUG ? 0 : aclrtFree(old));
    OK(aclrtResetDevice(0));
    OK(aclrtSetDevice(0));
    CHECK(!BUG || aclrtMemset(old, BYTES, 0, BYTES) != 0);
}

CASE(wrong_frees) {
    FINDS("invalid-free 6");
    Scene s = begin();
    char *freed = device_zeros(BYTES), ordinary[8];
    OK(aclrtFree(freed));
    if (BUG) {
        CHECK(aclrtFree(freed) && aclrtFree(s.x + 64) && aclrtFree(s.host) && aclrtFree(ordinary));
        CHECK(aclrtFreeHost(s.x) && aclrtUnmapMem(s.x));
    }
    end(s);
}

/* uninitialized-read */

CASE(the_last_byte_was_never_written) {
    FINDS("uninitialized-read 1");
    Scene s = begin();
    char *fresh = device_memory(BYTES);
    OK(aclrtMemcpy(fresh, BYTES, s.host, BYTES - BUG, H2D));
    OK(negate(vector(fresh), vector(s.y), NULL, s.a));
    OK(aclrtSynchronizeStream(s.a));
    OK(aclrtFree(fresh));
    end(s);
}

CASE(one_unwritten_byte_is_found_anywhere_in_a_large_tensor) {
    FINDS("uninitialized-read 5");
    Scene s = begin();
    enum { LARGE = 2100 * PAGE };
    static const int pages[] = {1, 1024, 1025, 2049, 2099};
    char *out = device_memory(LARGE);
    for (int i = 0; i < 5; i++) {
        char *large = device_memory(LARGE);
        size_t hole = (size_t)pages[i] * PAGE, rest = hole + BUG;
        OK(aclrtMemset(large, hole, 0, hole));
        OK(aclrtMemset(large + rest, LARGE - rest, 0, LARGE - rest));
        OK(negate(strided(large, LARGE / 4, 1, 0), strided(out, LARGE / 4, 1, 0), NULL, s.a));
        OK(aclrtSynchronizeStream(s.a));
        OK(aclrtFree(large));
    }
    OK(aclrtFree(out));
    end(s);
}

CASE(padding_may_be_copied_but_not_computed_from) {
    FINDS("uninitialized-read 1");
    Scene s = begin();
    char *padded = device_memory(PAGE);
    OK(negate(vector(s.x), strided(padded, COUNT, 4, 0), NULL, s.a));
    OK(aclrtMemcpyAsync(s.host, PAGE, padded, PAGE, D2H, s.a));
    OK(aclrtMemcpyAsync(s.y, PAGE, padded, PAGE, D2D, s.a));
    OK(negate(strided(s.y, COUNT, 4, BUG), vector(s.x), NULL, s.a));
    OK(aclrtSynchronizeStream(s.a));
    OK(aclrtFree(padded));
    end(s);
}

CASE(an_addend_is_read_unless_beta_is_zero) {
    FINDS("uninitialized-read 1");
    Scene s = begin();
    void *fresh = device_memory(BYTES), *workspace = device_memory(PIECE);
    void *data[] = {fresh, s.x, s.y};
    aclTensor *t[3];
    for (int i = 0; i < 3; i++) {
        int64_t dims[] = {4, 4}, strides[] = {4, 1};
        t[i] = aclCreateTensor(dims, 2, ACL_FLOAT, strides, 0, ACL_FORMAT_ND, dims, 2, data[i]);
    }
    aclScalar *beta = aclCreateScalar(&(float){BUG}, ACL_FLOAT);
    uint64_t size = 0;
    aclOpExecutor *executor = NULL;
    OK(aclnnAddmmGetWorkspaceSize(t[0], t[1], t[1], beta, beta, t[2], 0, &size, &executor));
    OK(aclnnAddmm(workspace, size, executor, s.a));
    OK(aclrtSynchronizeStream(s.a));
    OK(aclDestroyTensor(t[0]) || aclDestroyTensor(t[1]) || aclDestroyTensor(t[2]));
    OK(aclDestroyScalar(beta) || aclrtFree(fresh) || aclrtFree(workspace));
    end(s);
}

/* host-access */

CASE(host_code_dereferences_device_memory) {
    FINDS("host-access 3");
    Scene s = begin();
    Mapping mapping = map_piece();
    IS(0, load(BUG ? s.x : s.host));
    IS(0, load(BUG ? mapping.address : s.host));
    *(volatile char *)(BUG ? s.y : s.host) = 7;
    IS(BUG ? 7 : 0, peek(s.y));
    OK(aclrtUnmapMem(mapping.address));
    release_unmapped(mapping);
    end(s);
}

/* Pools */

CASE(a_pool_marks_its_blocks) {
    FINDS("out-of-bounds 1, uninitialized-read 1, use-after-free 1");
    Scene s = begin();
    char *pool = device_zeros(PAGE); /* never freed */
    OK(pyaclMarkPoolBlock(pool, BYTES, true));
    OK(aclrtMemset(pool, PAGE, 0, BYTES + BUG));
    OK(pyaclMarkPoolBlock(pool, BYTES, false));
    OK(aclrtMemset(BUG ? pool : s.x, BYTES, 0, BYTES));
    OK(pyaclMarkPoolBlock(pool, BYTES, true));
    OK(aclrtMemset(BUG ? s.x : pool, BYTES, 0, BYTES));
    OK(negate(vector(pool), vector(s.y), NULL, s.a));
    end(s);
}

/* stale-handle and leak */

CASE(destroyed_and_wrong_kinds_of_handles) {
    FINDS("stale-handle 3");
    Scene s = begin();
    aclrtEvent event = NULL;
    OK(aclrtCreateEvent(&event));
    IS(BUG, !!aclrtSynchronizeStream(BUG ? event : s.a));
    OK(aclrtDestroyEvent(event));
    CHECK(!BUG || (aclrtRecordEvent(event, s.a) && aclrtDestroyEvent(event)));
    end(s);
}

CASE(every_kind_of_object_leaks) {
    FINDS("leak 5");
    Scene s = begin();
    aclrtStream stream = new_stream();
    aclrtEvent event = NULL;
    OK(aclrtCreateEvent(&event));
    char *pinned = pinned_zeros(8);
    aclScalar *scalar = aclCreateScalar(&(float){1}, ACL_FLOAT);
    aclTensor *x = vector(s.x);
    aclOpExecutor *executor = NULL;
    OK(aclnnNegGetWorkspaceSize(x, x, &(uint64_t){0}, &executor));
    OK(aclDestroyTensor(x));
    if (!BUG) {
        OK(aclrtDestroyStream(stream) || aclrtDestroyEvent(event) || aclrtFreeHost(pinned));
        OK(aclDestroyScalar(scalar) || aclDestroyAclOpExecutor(executor));
    }
    end(s);
}

CASE(a_hundred_thousand_allocations) {
    FINDS("leak 1");
    Scene s = begin();
    static void *made[100000];
    for (size_t i = 0; i < sizeof made / sizeof *made; i++) {
        made[i] = device_memory(64);
    }
    for (size_t i = BUG; i < sizeof made / sizeof *made; i++) {
        OK(aclrtFree(made[i]));
    }
    end(s);
}
