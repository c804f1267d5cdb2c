/* Races and missing waits. */
#include "cases.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/uio.h>

enum { HALF = PAGE / 2 };

CASE(two_streams_share_a_workspace) {
    FINDS("stream-race 1");
    Scene s = begin();
    char *workspace = device_memory(PAGE);
    OK(shift(s.x, workspace, s.a));
    OK(shift(s.y, workspace + (BUG ? 0 : HALF), s.b));
    OK(aclrtSynchronizeDevice());
    OK(aclrtFree(workspace));
    end(s);
}

CASE(operators_race_on_registered_memory) {
    FINDS("stream-race 1");
    Scene s = begin();
    static float ordinary[COUNT];
    void *seen;
    OK(aclrtHostRegister(ordinary, BYTES, ACL_HOST_REGISTER_MAPPED, &seen));
    OK(negate(vector(s.x), vector(seen), NULL, s.a));
    OK(negate(vector(seen), vector(s.y), NULL, BUG ? s.b : s.a));
    end(s);
}

CASE(the_host_reads_what_an_operator_writes_to_registered_memory) {
    FINDS("missing-sync 1");
    Scene s = begin();
    void *seen;
    OK(aclrtHostRegister(s.host, PAGE, ACL_HOST_REGISTER_MAPPED, &seen));
    OK(negate(vector(s.x), vector(seen), NULL, s.a));
    wait_unless_buggy(s.a);
    load(s.host);
    end(s);
}

CASE(interleaved_views_do_not_race) {
    FINDS("stream-race 1");
    Scene s = begin();
    OK(negate(vector(s.x), strided(s.y, COUNT, 2, 0), NULL, s.a));
    OK(negate(vector(s.x), strided(s.y, COUNT, 2, 1 + BUG), NULL, s.b));
    end(s);
}

CASE(one_shared_column_among_many) {
    FINDS("stream-race 1");
    enum { ROWS = 3, COLUMNS = 300 };
    Scene s = begin();
    for (int column = 0; column < COLUMNS; column += 2) {
        OK(negate(strided(s.x, ROWS, 1, 0), strided(s.y, ROWS, COLUMNS, column), NULL, s.a));
    }
    for (int column = 1; column < COLUMNS; column += 2) {
        int64_t lower = COLUMNS + column + (BUG && column == 137);
        OK(negate(strided(s.x, 2, 1, 0), strided(s.y, 2, COLUMNS, lower), NULL, s.b));
    }
    end(s);
}

CASE(order_passes_through_a_third_stream) {
    FINDS("stream-race 1");
    Scene s = begin();
    aclrtStream third = new_stream();
    OK(aclrtMemsetAsync(s.x, 8, 0, 8, s.a));
    order(BUG ? third : s.a, BUG ? s.b : third);
    order(BUG ? s.a : third, BUG ? third : s.b);
    OK(aclrtMemsetAsync(s.x, 8, 0, 8, s.b));
    OK(aclrtDestroyStream(third));
    end(s);
}

CASE(two_devices_race) {
    FINDS("stream-race 1");
    setenv("PYACL_DEVICE_COUNT", "2", 1);
    Scene s = begin();
    OK(aclrtMemcpyAsync(s.host, 8, s.x, 8, D2H, s.a));
    OK(aclrtSetDevice(BUG));
    OK(aclrtSynchronizeDevice());
    OK(aclrtSetDevice(1));
    char *there = device_memory(8);
    OK(aclrtMemcpyAsync(there, 8, s.host, 8, H2D, NULL));
    OK(aclrtSynchronizeDevice());
    OK(aclrtFree(there));
    OK(aclrtSetDevice(0));
    end(s);
}

CASE(blocking_calls_do_not_wait_for_streams) {
    FINDS("missing-sync 2");
    Scene s = begin();
    OK(negate(vector(s.x), vector(s.y), NULL, s.a));
    peek(s.x);
    wait_unless_buggy(s.a);
    peek(s.y);
    OK(aclrtMemset(s.x, 8, 0, 8));
    end(s);
}

/* One page, with a half in flight. The bug is to touch that half. */

static char *half_to_touch(Scene s, bool downloads) {
    OK(downloads ? aclrtMemcpyAsync(s.host + HALF, HALF, s.x, HALF, D2H, s.a)
                 : aclrtMemcpyAsync(s.x, HALF, s.host + HALF, HALF, H2D, s.a));
    return s.host + (BUG ? HALF : 0);
}

CASE(stores_reach_the_half_in_flight) {
    FINDS("missing-sync 1");
    Scene s = begin();
    half_to_touch(s, false);
    for (int i = HALF - 64; i < HALF + BUG; i++) {
        ((volatile char *)s.host)[i] = 1;
    }
    IS(0, load(s.host + PAGE - 1));
    end(s);
}

CASE(one_store_spans_two_busy_pages) {
    FINDS("missing-sync 1");
    Scene s = begin();
    size_t page = (size_t)getpagesize();
    char *both = pinned_zeros(2 * page);
    OK(aclrtMemcpyAsync(both, 8, s.x, 8, D2H, s.a));
    OK(aclrtMemcpyAsync(both + 2 * page - 8, 8, s.x, 8, D2H, s.a));
    typedef volatile int64_t __attribute__((aligned(1))) Word;
    *(Word *)(both + page - 4) = 0x0102030405060708;
    IS(0x0102030405060708, *(Word *)(both + page - 4));
    load(both + 2 * page - (BUG ? 8 : 9));
    OK(aclrtSynchronizeStream(s.a));
    OK(aclrtFreeHost(both));
    end(s);
}

CASE(an_atomic_counter_shares_a_busy_page) {
    FINDS("missing-sync 1");
    Scene s = begin();
    for (int i = 0; i < 3; i++) {
        half_to_touch(s, true);
        IS(i, __atomic_fetch_add((int *)s.host, 1, __ATOMIC_SEQ_CST));
    }
    load(half_to_touch(s, true));
    end(s);
}

CASE(memset_and_memcpy_on_half_a_page) {
    FINDS("missing-sync 3");
    Scene s = begin();
    static char ordinary[HALF];
    volatile size_t size = HALF;
    memset(half_to_touch(s, false), 1, size);
    memcpy(half_to_touch(s, false), ordinary, size);
    memcpy(ordinary, half_to_touch(s, true), size);
    IS(BUG, load(ordinary));
    end(s);
}

CASE(files_are_read_into_half_a_page) {
    FINDS("missing-sync 4");
    Scene s = begin();
    FILE *file = fopen("/dev/zero", "r");
    setvbuf(file, NULL, _IONBF, 0);
    memset(s.host, 1, PAGE);
    IS(HALF, read(fileno(file), half_to_touch(s, false), HALF));
    IS(0, load(s.host + (BUG ? HALF : 0)));
    IS(HALF, pread(fileno(file), half_to_touch(s, false), HALF, 0));
    IS(HALF, fread(half_to_touch(s, false), 1, HALF, file));
    IS(HALF, readv(fileno(file), &(struct iovec){half_to_touch(s, false), HALF}, 1));
    fclose(file);
    end(s);
}

CASE(files_are_written_from_half_a_page) {
    FINDS("missing-sync 3");
    Scene s = begin();
    FILE *file = tmpfile();
    setvbuf(file, NULL, _IONBF, 0);
    IS(HALF, write(fileno(file), half_to_touch(s, true), HALF));
    IS(HALF, fwrite(half_to_touch(s, true), 1, HALF, file));
    IS(HALF, writev(fileno(file), &(struct iovec){half_to_touch(s, true), HALF}, 1));
    fclose(file);
    end(s);
}

CASE(a_file_is_read_into_device_memory) {
    FINDS("host-access 1");
    Scene s = begin();
    IS(PAGE, read(open("/dev/zero", O_RDONLY), BUG ? s.x : s.host, PAGE));
    end(s);
}

CASE(a_download_to_ordinary_memory_is_passed_on) {
    FINDS("missing-sync 2");
    Scene s = begin();
    char ordinary[8];
    OK(aclrtMemcpyAsync(ordinary, 8, s.x, 8, D2H, s.a));
    wait_unless_buggy(s.a);
    IS(8, write(open("/dev/null", O_WRONLY), ordinary, 8));
    OK(aclrtMemcpy(s.y, 8, ordinary, 8, H2D));
    end(s);
}

CASE(a_library_that_is_loaded_late_reads_a_file) {
    FINDS("missing-sync 1");
    Scene s = begin();
    /* Its __basic_file<char>::xsgetn is what an ifstream reads with. */
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
    long (*get)(FILE **, char *, long) = dlsym(library, "_ZNSt12__basic_fileIcE6xsgetnEPcl");
    FILE *file = fopen("/dev/zero", "r");
    CHECK(get != NULL);
    IS(HALF, get(&file, half_to_touch(s, false), HALF));
    fclose(file);
    end(s);
}

/* Callbacks and threads */

static void read_first_byte(void *host) {
    load(host);
}

CASE(only_a_blocking_callback_holds_back_later_work) {
    FINDS("missing-sync 1");
    Scene s = begin();
    OK(aclrtSubscribeReport((uint64_t)pthread_self(), s.a));
    OK(aclrtMemcpyAsync(s.host, 8, s.x, 8, D2H, s.a));
    OK(aclrtLaunchCallback(read_first_byte, s.host, ACL_CALLBACK_NO_BLOCK, s.a));
    OK(aclrtProcessReport(-1));
    OK(aclrtLaunchCallback(read_first_byte, s.host,
                           BUG ? ACL_CALLBACK_NO_BLOCK : ACL_CALLBACK_BLOCK, s.a));
    OK(aclrtMemcpyAsync(s.host, 8, s.x, 8, D2H, s.a));
    OK(aclrtProcessReport(-1));
    end(s);
}

CASE(a_callback_reads_what_another_stream_downloads) {
    FINDS("missing-sync 1");
    Scene s = begin();
    OK(aclrtSubscribeReport((uint64_t)pthread_self(), s.a));
    OK(aclrtMemcpyAsync(s.host, 8, s.x, 8, D2H, BUG ? s.b : s.a));
    OK(aclrtLaunchCallback(read_first_byte, s.host, ACL_CALLBACK_BLOCK, s.a));
    OK(aclrtProcessReport(-1));
    end(s);
}

static void *work_on_own_bytes(void *host) {
    OK(aclrtSetDevice(0));
    aclrtStream stream = new_stream();
    char *device = device_memory(64);
    for (char step = 0; step < 100; step++) {
        *(volatile char *)host = step;
        OK(aclrtMemcpyAsync(device, 64, host, 64, H2D, stream));
        OK(aclrtMemcpyAsync((char *)host + 64, 64, device, 64, D2H, stream));
        OK(aclrtSynchronizeStream(stream));
        IS(step, load((char *)host + 64));
    }
    OK(aclrtFree(device) || aclrtDestroyStream(stream));
    return NULL;
}

static void *read_on_thread(void *host) {
    load(host);
    return NULL;
}

CASE(threads_share_a_pinned_page) {
    FINDS("missing-sync 1");
    Scene s = begin();
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++) {
        OK(pthread_create(&threads[i], NULL, work_on_own_bytes, s.host + 128 * i));
    }
    for (int i = 0; i < 4; i++) {
        OK(pthread_join(threads[i], NULL));
    }
    OK(pthread_create(threads, NULL, read_on_thread, half_to_touch(s, true)));
    OK(pthread_join(threads[0], NULL));
    end(s);
}

/* No view repeats, so all stay pending. A cost that grew with their number would take minutes. */
CASE(a_long_run_that_never_waits) {
    FINDS("stream-race 1");
    Scene s = begin();
    enum { STEPS = 30000 };
    char *source = pinned_zeros(STEPS + 64), *to[] = {device_memory(PIECE), device_memory(PIECE)};
    for (size_t step = 1; step <= STEPS; step++) {
        OK(aclrtMemcpyAsync(to[step % 2], step, source, step, H2D, step % 2 ? s.b : s.a));
    }
    OK(aclrtMemsetAsync(to[0], 1, 0, 1, BUG ? s.b : s.a));
    OK(aclrtSynchronizeDevice());
    OK(aclrtFree(to[0]) || aclrtFree(to[1]) || aclrtFreeHost(source));
    end(s);
}
