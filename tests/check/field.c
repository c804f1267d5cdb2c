/* Reductions of public bug reports, about which hardware says nothing. A finding must name the
 * lines that are marked "here". */
#include "cases.h"

CASE(read_a_download_without_waiting) {
    FINDS("missing-sync 1");
    Scene s = begin();
    OK(aclrtMemcpyAsync(s.host, BYTES, s.x, BYTES, D2H, s.a)); /* here */
    wait_unless_buggy(s.a);
    IS(0, load(s.host)); /* here */
    end(s);
}

CASE(refill_the_source_of_an_upload) {
    FINDS("missing-sync 3");
    Scene s = begin();
    for (int step = 0; step < 4; step++) {
        *(volatile int *)s.host = step;                            /* here */
        OK(aclrtMemcpyAsync(s.x, BYTES, s.host, BYTES, H2D, s.a)); /* here */
        wait_unless_buggy(s.a);
    }
    end(s);
}

CASE(free_the_source_of_an_upload) {
    FINDS("use-after-free 1");
    Scene s = begin();
    char *source = pinned_zeros(BYTES);
    OK(aclrtMemcpyAsync(s.x, BYTES, source, BYTES, H2D, s.a)); /* here */
    wait_unless_buggy(s.a);
    OK(aclrtFreeHost(source)); /* here */
    end(s);
}

CASE(synchronise_the_wrong_stream) {
    FINDS("stream-race 1");
    Scene s = begin();
    OK(aclrtMemsetAsync(s.x, BYTES, 1, BYTES, s.a)); /* here */
    OK(aclrtSynchronizeStream(BUG ? s.b : s.a));
    OK(negate(vector(s.x), vector(s.y), NULL, s.b)); /* here */
    end(s);
}

CASE(unmap_under_an_operator) {
    FINDS("use-after-free 1");
    Scene s = begin();
    Mapping mapping = map_piece();
    OK(negate(vector(mapping.address), vector(s.y), NULL, s.a)); /* here */
    wait_unless_buggy(s.a);
    OK(aclrtUnmapMem(mapping.address)); /* here */
    release_unmapped(mapping);
    end(s);
}

CASE(launch_with_a_freed_workspace) {
    FINDS("use-after-free 1");
    Scene s = begin();
    void *workspace = device_memory(PAGE);
    if (BUG) {
        OK(aclrtFree(workspace));               /* here */
        CHECK(shift(s.x, workspace, s.a) != 0); /* here */
    } else {
        OK(shift(s.x, workspace, s.a));
        OK(aclrtSynchronizeStream(s.a));
        OK(aclrtFree(workspace));
    }
    end(s);
}

CASE(synchronise_a_destroyed_stream) {
    FINDS("stale-handle 1");
    Scene s = begin();
    aclrtStream stream = new_stream();
    wait_unless_buggy(stream);
    OK(aclrtDestroyStream(stream)); /* here */
    if (BUG) {
        CHECK(aclrtSynchronizeStream(stream) != 0); /* here */
    }
    end(s);
}

CASE(never_destroy_tensor_lists) {
    FINDS("leak 20");
    Scene s = begin();
    for (int call = 0; call < 20; call++) {
        const aclTensor *members[] = {vector(s.x), vector(s.y)};
        aclTensorList *list = aclCreateTensorList(members, 2); /* here */
        if (!BUG) {
            OK(aclDestroyTensorList(list));
        }
    }
    end(s);
}

CASE(destroy_a_list_and_then_its_members) {
    FINDS("stale-handle 2");
    Scene s = begin();
    const aclTensor *members[] = {vector(s.x), vector(s.y)};
    OK(aclDestroyTensorList(aclCreateTensorList(members, 2))); /* here */
    for (volatile int i = 0; BUG && i < 2; i++) {
        aclDestroyTensor(members[i]); /* here */
    }
    end(s);
}

CASE(collect_handles_before_they_are_made) {
    FINDS("leak 3, leak 3");
    Scene s = begin();
    struct {
        void *buffer;
        aclTensor *tensor;
    } made[3] = {0}, collected[3];
    memcpy(collected, made, sizeof made);
    for (volatile int i = 0; i < 3; i++) {
        made[i].buffer = device_memory(BYTES);   /* here */
        made[i].tensor = vector(made[i].buffer); /* here */
    }
    if (!BUG) {
        memcpy(collected, made, sizeof made);
    }
    for (int i = 0; i < 3; i++) {
        aclDestroyTensor(collected[i].tensor);
        aclrtFree(collected[i].buffer);
    }
    end(s);
}
